"""The scheduler's own connection, apart from the app's pool so that a busy app can't starve it."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeVar

import asyncpg

from elements_cron.errors import SetupError, Unavailable
from elements_cron.store.connections import failures
from elements_cron.store.connections.connection import Connection
from elements_cron.store.connections.database import Database
from elements_cron.store.connections.failures import OUTAGES
from elements_cron.store.connections.statements import bind

log = logging.getLogger("elements_cron")
T = TypeVar("T")

_DEAF_POLL = 1.0
_LONGEST_BACKOFF = 5.0


class Link:
    """One connection to the primary that reopens itself. Statements go one at a time, and each has a deadline."""

    def __init__(self, database: Database, role: str, lease: timedelta) -> None:
        self.database = database
        self.outage: str | None = None
        self._role = role
        self._lease = lease.total_seconds()
        self._timeout = max(self._lease / 3, 2.0)
        self._connection: Connection | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._lock = asyncio.Lock()
        self._statements = 0
        self._listener: tuple[str, Callable[[str], None]] | None = None
        self._back_at: float | None = None
        self._was_away = False
        self._keeps_backend = False
        self._reported: set[str] = set()

    @property
    def trouble(self) -> str | None:
        return self.outage

    def listen(self, topic: str, hear: Callable[[str], None]) -> None:
        """`hear` gets each payload, and "" whenever something may have gone unheard."""
        self._listener = (f"{self.database.schema}_{topic}", hear)

    def poll_interval(self, wanted: timedelta) -> float:
        # Through PgBouncer, LISTEN succeeds and then hears nothing.
        return min(wanted.total_seconds(), _DEAF_POLL) if self.database.pooled else wanted.total_seconds()

    def grace_left(self) -> float:
        """Seconds until this process may reap. Others cut off by the same outage get a lease to come back."""
        if self._was_away:
            return self._lease
        return 0.0 if self._back_at is None else max(0.0, self._back_at + self._lease - time.monotonic())

    async def fetch(self, template: str, *args: object) -> list[Any]:
        """One try. Raises `Unavailable` when it is unknown whether the statement took effect."""
        self._statements += 1
        try:
            rows = await self._fetch(*bind(template, self.database.schema, args))
        finally:
            self._statements -= 1
        if self._statements:  # The next one is sent first, so that Postgres works while the caller does.
            await asyncio.sleep(0)
        return rows

    async def _fetch(self, query: str, values: list[object]) -> list[Any]:
        async with self._lock:
            self.database.links.add(self)
            was_open = self._connection
            try:
                connection = was_open or await self._connect()
                async with asyncio.timeout(self._timeout):
                    return await connection.run(query, values, self._timeout, stay=self._keeps_backend)
            except BaseException as error:
                self._drop(was_open)
                self._hang_up()
                if isinstance(error, OUTAGES):
                    self._was_away = True
                    raise self.database.unavailable(error) from None
                raise

    async def persist(
        self, attempt: Callable[[bool], Awaitable[T]], *, giving_up_on: tuple[type[Exception], ...] = ()
    ) -> T:
        """Calls `attempt` until Postgres answers. Its argument says whether this is a repeat."""
        delay = 0.0
        while True:
            try:
                result = await attempt(delay > 0)
            except giving_up_on:
                raise
            except asyncpg.TransactionRollbackError:
                pass  # A deadlock, or a stricter default isolation, which the next connection will notice.
            except (Unavailable, SetupError, asyncpg.PostgresError) as error:
                self._report(error)
            else:
                if self.outage:
                    self.outage = None
                    self._reported.clear()
                    log.info("The %s has reached Postgres again.", self._role)
                return result
            await asyncio.sleep(delay * random.uniform(0.5, 1))
            delay = min(max(delay * 2, 0.05), _LONGEST_BACKOFF, self._lease / 6)

    def close(self) -> None:
        """Closes the connection. The next statement opens another."""
        self.database.links.discard(self)
        self._hang_up()

    def follow_primary(self) -> None:
        """Leaves a server that another has replaced, which an idle connection would never find out."""

        def leave() -> None:
            if (connection := self._connection) and connection.primary != self.database.primary:
                self._was_away = True
                self._drop(connection)

        if self._loop:
            with suppress(RuntimeError):  # That loop has closed.
                self._loop.call_soon_threadsafe(leave)

    def lend(self, template: str, args: tuple[object, ...]) -> asyncio.Future[list[Any]] | None:
        """Runs the statement of a link that has no connection, if this one has."""
        if not (self._connection and self._loop):
            return None
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self.fetch(template, *args), self._loop))

    async def _connect(self) -> Connection:
        self._loop = asyncio.get_running_loop()
        self._connection = connection = await self.database.connect()
        if connection.server.read_only:
            raise failures.read_only(self.database.url)
        connection.add_termination_listener(self._drop)
        async with asyncio.timeout(self._timeout):
            await connection.take_over_session()
            if self._listener:
                channel, hear = self._listener
                if not self.database.pooled:
                    await connection.add_listener(channel, lambda _, __, ___, payload: hear(str(payload)))
                hear("")
        if self._was_away:
            self._was_away, self._back_at = False, time.monotonic()
        return connection

    def _hang_up(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.terminate()  # Closing politely would wait forever on a black-holed connection.

    def _drop(self, connection: object) -> None:
        # A closed connection is no outage. Hosts close idle ones, and waiting a lease after each would put reaping off
        # for ever.
        if connection and connection is self._connection:
            self._hang_up()
            if self._listener:
                self._listener[1]("")

    def _report(self, error: Exception) -> None:
        """One line for an outage, however long, and one for each cause that comes to light meanwhile."""
        away = isinstance(error, Unavailable)
        has_cause = isinstance(error, failures.Obstructed) or not away
        if self.outage is None or (has_cause and str(error) not in self._reported):
            log.log(logging.WARNING if away else logging.ERROR, "The %s keeps trying. %s", self._role, error)
            self._reported.add(str(error))
        self.outage = str(error)
