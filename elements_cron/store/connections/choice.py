"""Which database the settings name: the user's own, or the embedded one."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from elements_cron.errors import SetupError
from elements_cron.settings import EMBEDDED, Settings
from elements_cron.store.connections.password import PasswordSource
from elements_cron.store.connections.url import DatabaseUrl

log = logging.getLogger("elements_cron")


def given_url(settings: Settings) -> DatabaseUrl:
    if settings.database_url is None:
        # Replicas that each fell back to a database of their own would each run every tick.
        raise SetupError(
            "There is no database. Set DATABASE_URL to your Postgres, or, on one machine only, "
            "pass dev=True (or set ELEMENTS_DEV=1) for an embedded one."
        )
    return DatabaseUrl.parse(settings.database_url)


@asynccontextmanager
async def database_url(settings: Settings) -> AsyncIterator[DatabaseUrl]:
    """Keeps the embedded database running meanwhile, if that is the one."""
    if settings.database_url != EMBEDDED:
        given = given_url(settings)
        for warning in given.warnings:
            log.warning(warning)
        if given.ignored:
            log.info("These parameters of the database URL are not honoured: %s.", ", ".join(given.ignored))
        function = settings.database_password
        yield replace(given, password=PasswordSource(function).get) if function else given
        return
    from elements_cron.store.embedded import EmbeddedDatabase  # Needs fcntl, which Windows lacks.

    embedded = EmbeddedDatabase(Path.cwd())
    url = await asyncio.to_thread(embedded.open)
    try:
        yield DatabaseUrl.parse(url, is_whole=True)
    finally:
        await asyncio.to_thread(embedded.close)
