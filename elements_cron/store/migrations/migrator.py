"""Migrating as a process starts, without holding up its web server for long."""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress

import asyncpg

from elements_cron.errors import SetupError, Unavailable
from elements_cron.store.migrations import scripts
from elements_cron.store.migrations.sources import LATEST, in_schema

log = logging.getLogger("elements_cron")

# How long start-up waits for an upgrade. A supervisor such as gunicorn gives a process 30 s to start.
START_UP_PATIENCE = 20.0
_LATER_PATIENCE = 2.0
# How often to ask what holds the upgrade up. Asking also keeps idle_session_timeout from closing the connection.
_LOOK_EVERY = 0.25
# Only so that a connection which has gone silent is given up in the end.
_LONGEST_TRY = 3600.0
_TRY_AGAIN = (asyncpg.LockNotAvailableError, asyncpg.TransactionRollbackError)
_CHANGED_BY_HAND = (asyncpg.IntegrityConstraintViolationError, asyncpg.DependentObjectsStillExistError)

_OLDEST_TRANSACTION = """
    select pid from pg_stat_activity
    where datname = current_database() and backend_type = 'client backend' and xact_start < now() - interval '1 second'
      and query !~ '[$]migration[$]'
    order by xact_start limit 1
"""


class StillUpgrading(Unavailable):
    """The upgrade goes on in the background. Until it ends, the process behaves as in an outage."""


async def version(connection: asyncpg.Connection, schema: str) -> int:
    """The last migration applied, or 0."""
    if not await connection.fetchval("select to_regclass($1)::text", in_schema("{schema}.migrations", schema)):
        return 0
    return await connection.fetchval(in_schema("select max(version) from {schema}.migrations", schema)) or 0


async def migrate(connection: asyncpg.Connection, schema: str) -> None:
    """Tries for as long as it takes. Any number of processes may do so at once, and any may die at any point."""
    while True:
        try:
            await connection.execute(scripts.migration(schema), timeout=_LONGEST_TRY)
            return
        except _TRY_AGAIN:
            continue  # The script has paused already.
        except _CHANGED_BY_HAND as error:
            raise SetupError(
                f'The schema "{schema}" can\'t be upgraded, and is as it was. Something was changed or added by hand '
                f"that stands in the way, such as a view of a column that is to go. Take that away.\n{error}"
            ) from None


class Migrator:
    """`connect` opens a connection without looking at the schema."""

    def __init__(self, schema: str, connect: Callable[[], Awaitable[asyncpg.Connection]]) -> None:
        self._schema = schema
        self._connect = connect
        self._starting = threading.Lock()
        self._outcome: Future[None] | None = None
        self._patient_until: float | None = None
        self._last_report = ""

    async def migrate(self, connection: asyncpg.Connection, found: int) -> None:
        """Brings the schema from the version `found` to the latest, or raises `StillUpgrading`."""
        if not found:
            await migrate(connection, self._schema)
            return
        self._patient_until = self._patient_until or time.monotonic() + START_UP_PATIENCE
        give_up_at = max(self._patient_until, time.monotonic() + _LATER_PATIENCE)
        outcome = self._under_way()
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.wrap_future(outcome), _LOOK_EVERY)
            if outcome.done():
                outcome.result()
                return
            report = await self._report(connection)
            if time.monotonic() >= give_up_at:
                raise StillUpgrading(report)

    def _under_way(self) -> Future[None]:
        """On a thread, since a long upgrade must outlast the callers, who come from several event loops."""
        with self._starting:
            if self._outcome is None or self._outcome.done():
                self._outcome = Future()
                self._outcome.set_running_or_notify_cancel()
                upgrading = self._upgrade(self._outcome)
                threading.Thread(
                    target=asyncio.run, args=[upgrading], name="elements_cron upgrade", daemon=True
                ).start()
            return self._outcome

    async def _upgrade(self, outcome: Future[None]) -> None:
        try:
            connection = await self._connect()
            try:
                await migrate(connection, self._schema)
            finally:
                connection.terminate()
        except Exception as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(None)

    async def _report(self, connection: asyncpg.Connection) -> str:
        report = f'The schema "{self._schema}" is being upgraded to version {LATEST}.'
        if pid := await connection.fetchval(_OLDEST_TRANSACTION, timeout=_LONGEST_TRY):
            report += f" That may have to wait until the transaction of Postgres backend {pid} has ended."
        if report != self._last_report:
            self._last_report = report
            log.log(logging.WARNING if pid else logging.INFO, report)
        return report
