"""Reps, their deals and their follow-ups, and the work that happens around them on a clock."""
