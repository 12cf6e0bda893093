"""Each measure takes the stage, checks that the work was done, and returns its figures."""
