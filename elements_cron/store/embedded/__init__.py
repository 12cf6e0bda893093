"""A real Postgres for one project on one machine, started by the app itself."""
