"""The link that renews leases, which must get through when connections or a pooler's backends have run out."""

import asyncio
import logging
import time
from concurrent.futures import Future
from contextlib import suppress
from datetime import timedelta
from typing import Any

import asyncpg

from elements_cron.errors import SetupError, Unavailable
from elements_cron.store.connections.database import Database
from elements_cron.store.connections.failures import Full
from elements_cron.store.connections.link import Link
from elements_cron.store.connections.pool import LABEL_PATTERN, Pool
from elements_cron.store.session import fetch

log = logging.getLogger("elements_cron")

# A pooler's backend is reserved for renewals only for every so many that are busy, so reserved ones can't fill it.
_COMPANY = 2
_REVIEW_EVERY = 1.0
# A pooler takes a moment to open more backends. Past that, the pool's statements are waiting for the kept one.
_STALLED_REVIEWS = 3
_PAUSE_AFTER_STALL = 300.0

_IS_CROWDED = f"""
    select 1 from pg_stat_activity
    where starts_with(application_name, $name) and datname = current_database() and usename = session_user
      and client_addr is not distinct from inet_client_addr() and xact_start is not null
    having count(*) filter (where application_name ~ '{LABEL_PATTERN}') >= {_COMPANY} * (1 + count(*) filter (
        where application_name !~ '{LABEL_PATTERN}' and state = 'idle in transaction'))
"""


class LeaseLink(Link):
    def __init__(self, database: Database, lease: timedelta) -> None:
        super().__init__(database, "lease keeper", lease)
        self._refusal: str | None = None
        self._warned = False
        self._reserving: Future[None] | None = None
        self._review: asyncio.Task[None] | None = None
        self._paused_until = 0.0

    @property
    def trouble(self) -> str | None:
        return self.outage or self._refusal

    async def fetch(self, template: str, *args: object) -> list[Any]:
        """When it is refused a connection it borrows another link's, which works unless that loop is blocked."""
        try:
            rows = await super().fetch(template, *args)
        except (Full, SetupError) as error:
            loans = (link.lend(template, args) for link in self.database.links.copy())
            if not (loan := next(filter(None, loans), None)):
                raise
            loan.add_done_callback(lambda done: done.cancelled() or done.exception())
            # Never cancelled, since that would close the one connection that is left.
            if not (await asyncio.wait([loan], timeout=self._timeout))[0] or loan.cancelled() or loan.exception():
                raise
            if not self._warned:
                log.warning("The lease keeper is sharing another connection. %s", error)
            self._refusal, self._warned = str(error), True
            return loan.result()
        self._refusal, self._warned = None, False
        return rows

    def rest(self) -> None:
        """Closes the connection while there is nothing to renew, unless it holds a pooler's backend in reserve."""
        self._refusal = None
        if not self._keeps_backend:
            self.close()

    async def reserve(self, pool: Pool, own_loop: asyncio.AbstractEventLoop) -> None:
        """Takes one of the pooler's backends before `pool`'s transactions can take them all. Called on its loop."""
        if not self._keeps_backend:
            if pool.in_use <= _COMPANY or time.monotonic() < self._paused_until:
                return
            self._keeps_backend = True
            self._reserving = asyncio.run_coroutine_threadsafe(self._take_backend(pool), own_loop)
        if self._reserving and not self._reserving.done():
            await asyncio.wait([asyncio.wrap_future(self._reserving)], timeout=_REVIEW_EVERY)

    async def _take_backend(self, pool: Pool) -> None:
        await self._is_crowded()
        self._review = asyncio.create_task(self._keep_backend(pool))

    async def _keep_backend(self, pool: Pool) -> None:
        stalled = 0
        while stalled < _STALLED_REVIEWS:
            returned = pool.returned
            await asyncio.sleep(_REVIEW_EVERY)
            if pool.in_use and await self._is_crowded():
                stalled = 0
            elif pool.in_use and pool.returned == returned:
                stalled += 1
            else:
                break
        if stalled == _STALLED_REVIEWS and pool.in_use > _COMPANY:
            self._paused_until = time.monotonic() + _PAUSE_AFTER_STALL
        self._keeps_backend = False
        await self._is_crowded()

    async def _is_crowded(self) -> bool:
        """Whether the pool has enough transactions open. Asking takes or frees a backend, as `_keeps_backend` says."""
        with suppress(Unavailable, SetupError, asyncpg.PostgresError):  # Renewals report these.
            return bool(await fetch(self, _IS_CROWDED, name=self.database.url.application_name))
        return False
