"""From clauses to values: which clauses go together, and the days and times that they come to."""
