"""Keeps claims quick while some transaction holds an old snapshot, as `pg_dump` does.

Postgres must then keep the index entry of every job that has run since, and a claim would read past them all. So once
there are many, claims start from a cursor that follows the present. A job can turn up behind it: one that was handed
back, or committed late. The worker looks for those, and for expired leases and jobs, on another connection, where the
long read holds up no claim.
"""

import asyncio
import time
from datetime import datetime, timedelta

import asyncpg

from elements_cron.errors import SetupError, Unavailable
from elements_cron.jobs.working.pace import Pace
from elements_cron.runtime.clock import AT_ONCE
from elements_cron.runtime.runs.service import Service
from elements_cron.store.jobs import attempts
from elements_cron.store.jobs.attempts import Exchange, Request

_MANY_ENTRIES = 2000
# A job whose transaction commits within this time is not behind the cursor.
_LAG = timedelta(seconds=0.5)
# Reading that far back at every claim is slow too. So after one has, claims for this long go only this far back.
_NEAR = timedelta(seconds=0.05)
# In multiples of a look's own length, so that looking takes at most a tenth of one backend's time.
_REST = 9
# In seconds, just under the shortest timeout of a `Link`. A claim that fails sooner has not timed out.
_SLOW = 1.9


class Cursor:
    def __init__(self, worker: Service, pace: Pace) -> None:
        self.instant: datetime | None = None
        self._near: datetime | None = None
        self._near_until = AT_ONCE
        self._worker = worker
        self._pace = pace
        self._owes_a_look = asyncio.Event()

    def current(self) -> datetime | None:
        return self._near if time.monotonic() < self._near_until else self.instant

    def move(self, request: Request, reply: Exchange) -> None:
        if request.cursor != self.instant:  # It started close by, or a look behind has moved the cursor meanwhile.
            self._pace.claim_at = min(self._pace.claim_at, self._near_until)
        elif reply.clear_until and (request.cursor or reply.entries_read >= _MANY_ENTRIES):
            self.instant = max(reply.clear_until - _LAG, request.cursor or reply.clear_until - _LAG)
            self._near, self._near_until = reply.clear_until - _NEAR, time.monotonic() + _NEAR.total_seconds()
        if request.cursor:
            self._owes_a_look.set()

    def after_failure(self, seconds: float) -> None:
        """A claim may have timed out for all that it had to read, as its repeat would. If not, a look behind tells."""
        if seconds >= _SLOW:
            self.instant, self._near_until = self._worker.runtime.clock.now() - _LAG, AT_ONCE

    async def keep_looking_behind(self) -> None:
        while await self._owes_a_look.wait():
            self._owes_a_look.clear()
            began = time.monotonic()
            try:
                await self._look_behind()
            except (Unavailable, SetupError, asyncpg.PostgresError):
                self._move_back(None)  # The exchanges then see everything for themselves, and report any outage.
            await asyncio.sleep((time.monotonic() - began) * _REST)

    async def _look_behind(self) -> None:
        worker = self._worker
        found = await attempts.look_behind(worker.runtime.reports, worker.id)
        if found.entries_read < _MANY_ENTRIES or (found.next_expiry and found.next_expiry < found.now):
            self._move_back(None)
        elif found.first_due and self.instant and found.first_due < self.instant:
            self._move_back(found.first_due)
        if found.next_expiry:
            self._pace.expect_expiry(found.next_expiry)
            worker.alarm.ring()

    def _move_back(self, instant: datetime | None) -> None:
        self.instant = instant
        self._near_until = self._pace.claim_at = AT_ONCE
        if not instant:
            self._pace.look_at = AT_ONCE
        self._worker.alarm.ring()
