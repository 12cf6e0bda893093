"""Steps: their options, which saved entry belongs to which call, and running one that has none."""
