"""Warning of jobs that are due and that no worker knows."""

import asyncio
import logging
import time
from contextlib import suppress

import asyncpg

from elements_cron.errors import SetupError, Unavailable
from elements_cron.runtime.clock import AT_ONCE, NOT_UNTIL_WOKEN
from elements_cron.runtime.runs.service import Service
from elements_cron.store.ticks import tasks

log = logging.getLogger("elements_cron")

# In multiples of a search's own length, so that searching takes at most a hundredth of one backend's time.
_REST = 99


class UnservedWarnings:
    def __init__(self, ticker: Service) -> None:
        self._ticker = ticker
        self._warned_of: set[str] = set()
        self._search_at = AT_ONCE
        self._search: asyncio.Task[None] | None = None

    def notice(self, names: list[str] | None) -> None:
        """None means that the survey left them out. They are then searched for where no tick waits for it."""
        if names is not None:
            for name in set(names) - self._warned_of:
                log.warning("Job %r is due, and no live worker knows it. Start one: elements worker index:app", name)
            self._warned_of = set(names)
        elif self._search_at <= time.monotonic() and not self._ticker.stopping:
            self._search_at, self._search = NOT_UNTIL_WOKEN, self._ticker.workload.spawn(self._search_aside())

    def stop(self) -> None:
        if self._search:
            self._search.cancel()

    async def _search_aside(self) -> None:
        runtime, began = self._ticker.runtime, time.monotonic()
        with suppress(Unavailable, SetupError, asyncpg.PostgresError):  # The ticker's loop reports outages.
            self.notice(await tasks.unserved_jobs(runtime.reports, runtime.settings.lease))
        self._search_at = time.monotonic() + (time.monotonic() - began) * _REST
