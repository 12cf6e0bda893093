"""A long, steady load, to see whether anything creeps. Run it with `make soak`."""
