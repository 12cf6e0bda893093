"""Installing the schema, and upgrading what an earlier release stored."""

from elements_cron.store.migrations.migrator import Migrator, StillUpgrading, version
from elements_cron.store.migrations.scripts import script
from elements_cron.store.migrations.sources import IS_CURRENT, LATEST, in_schema

__all__ = ["IS_CURRENT", "LATEST", "Migrator", "StillUpgrading", "in_schema", "script", "version"]
