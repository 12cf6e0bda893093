"""A real Postgres for one project on one machine, started by the app itself."""

from elements_cron.store.embedded.database import EmbeddedDatabase, exists

__all__ = ["EmbeddedDatabase", "exists"]
