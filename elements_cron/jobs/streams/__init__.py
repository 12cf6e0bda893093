"""A job's stream of events: writing it, reading it, and serving it to a browser."""
