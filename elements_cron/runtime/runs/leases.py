"""Keeping claims alive from a thread, so that code which blocks the event loop is not mistaken for death."""

from __future__ import annotations

import asyncio
import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import get_args
from uuid import UUID, uuid4

from elements_cron.runtime.clock import Alarm
from elements_cron.runtime.runs.ending import LEASE_LOST, Ending
from elements_cron.runtime.runs.watchdog import Watchdog
from elements_cron.store import leases, processes
from elements_cron.store.connections.database import Database
from elements_cron.store.connections.lease_link import LeaseLink
from elements_cron.store.connections.pool import Pool

log = logging.getLogger("elements_cron")

_RENEWALS_PER_LEASE = 3
# An owner gives up a little before others may take over.
_TRUSTED_SHARE = 0.9
_LONGEST_REPRIEVE = 2.0


class Lease:
    """The token of one claim statement. It is renewed even before the reply is read, in case the loop blocks then."""

    def __init__(self, keeper: Keeper, table: leases.Table) -> None:
        self.keeper = keeper
        self.table = table
        self.token = uuid4()
        self.text = str(self.token)
        self.holds: dict[int, Hold] = {}
        self.renewed_rows: set[int] | None = None
        self.opened_at = time.monotonic()
        self.deadline = self.opened_at + keeper.trusted_seconds
        self._claiming = True

    def __enter__(self) -> Lease:
        self.keeper.leases[self.token] = self
        return self

    def __exit__(self, *_: object) -> None:
        self._claiming = False
        self.forget_if_empty()

    def hold(self, row_id: int) -> Hold:
        hold = self.holds[row_id] = Hold(self, row_id)
        return hold

    def forget_if_empty(self) -> None:
        if not self.holds and not self._claiming:
            self.keeper.leases.pop(self.token, None)


class Hold:
    """One claimed row. `stop` is set while the user's code runs under it."""

    __slots__ = ("gone", "lease", "row_id", "stop")

    def __init__(self, lease: Lease, row_id: int) -> None:
        self.lease = lease
        self.row_id = row_id
        self.stop: Callable[[Ending], None] | None = None
        self.gone = False

    async def confirmed(self) -> bool:
        """Whether the row is still ours. After a freeze or an outage, that has to be asked first."""
        while not self.gone and time.monotonic() >= self.lease.deadline:
            self.lease.keeper.renew_now()
            await asyncio.sleep(0.05)
        rows = self.lease.renewed_rows
        return not self.gone and (rows is None or self.row_id in rows)

    def release(self) -> None:
        self.lease.holds.pop(self.row_id, None)
        self.lease.forget_if_empty()

    def lose(self) -> None:
        if self.stop:
            self.stop(LEASE_LOST)


class Keeper:
    """Its thread has a loop and a connection of its own, which is open only while there is work."""

    def __init__(self, database: Database, lease: timedelta, watchdog: Watchdog) -> None:
        self._watchdog = watchdog
        self.leases: dict[UUID, Lease] = {}
        self.worker_id: UUID | None = None
        self.trusted_seconds = lease.total_seconds() * _TRUSTED_SHARE
        self._lease = lease
        self._period = lease.total_seconds() / _RENEWALS_PER_LEASE
        self._link = LeaseLink(database, lease)
        self._app_loop = asyncio.get_running_loop()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._alarm = Alarm()
        self._stopping = asyncio.Event()
        self._hurried = False

    def start(self) -> None:
        if self._loop is None:
            self._loop = loop = asyncio.new_event_loop()
            threading.Thread(target=self._serve, args=(loop,), name="elements_cron leases", daemon=True).start()

    def stop(self) -> None:
        if self._loop:
            self._loop.call_soon_threadsafe(self._stopping.set)
            self._loop = None

    def overdue(self) -> bool:
        """Whether a claim held here may have expired. Until it is renewed, reaping would take our own work for dead."""
        now = time.monotonic()
        late = [lease for lease in self.leases.copy().values() if lease.deadline <= now]
        return any(not hold.gone for lease in late for hold in lease.holds.copy().values())

    def renew_now(self) -> None:
        if self._loop and self.leases:
            self._hurried = True
            self._loop.call_soon_threadsafe(self._alarm.ring)

    async def make_way(self, pool: Pool) -> None:
        """Sees to it that the app's own transactions leave renewals a way through a pooler."""
        if self._loop and self.leases:
            await self._link.reserve(pool, self._loop)

    def _serve(self, loop: asyncio.AbstractEventLoop) -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(self._keep())

    async def _keep(self) -> None:
        async with asyncio.TaskGroup() as group:
            duties = [group.create_task(self._renew_forever()), group.create_task(self._watch_deadlines())]
            await self._stopping.wait()
            for duty in duties:
                duty.cancel()
        self._link.close()

    async def _renew_forever(self) -> None:
        due = time.monotonic() + self._period
        while True:
            while time.monotonic() < due and not self._hurried:
                await self._alarm.sleep_until(due)
            due = time.monotonic() + self._period
            try:
                await self._link.persist(self._renew)
            except Exception:  # Without this thread, work would run on after its lease had ended.
                log.exception("elements_cron met a fault of its own while renewing leases, and will try again.")

    async def _renew(self, _repeated: bool) -> None:
        hurried, self._hurried = self._hurried, False
        # Most claims end within moments, and one so young can wait for the next round.
        old_enough = math.inf if hurried else time.monotonic() - self._period / 10
        held = [lease for lease in self.leases.copy().values() if lease.opened_at < old_enough]
        for table in get_args(leases.Table):
            if in_table := [lease for lease in held if lease.table == table]:
                await self._renew_table(table, in_table)
        if worker_id := self.worker_id:
            await processes.stay_alive(self._link, worker_id, self._lease)
        elif not held:
            self._link.rest()
        await self._watchdog.look(self._link)

    async def _renew_table(self, table: leases.Table, held: list[Lease]) -> None:
        # Copied first: a row claimed while the statement runs is missing from its answer, and yet is not lost.
        known = [(lease, lease.holds.copy()) for lease in held]
        asked_at = time.monotonic()
        renewed = await leases.renew(self._link, table, [lease.token for lease in held], self._lease)
        for lease, holds in known:
            rows = renewed.get(lease.token, set())
            for row_id in holds.keys() - rows:
                holds[row_id].gone = True
                self._tell(holds[row_id])
            if rows:
                lease.renewed_rows, lease.deadline = rows, asked_at + self.trusted_seconds

    async def _watch_deadlines(self) -> None:
        wake_at = time.monotonic()
        while True:
            if (stood_still := time.monotonic() - wake_at) > self._period / 2:
                await self._reprieve(stood_still)
            now = time.monotonic()
            wake_at = now + self._period
            for lease in self.leases.copy().values():
                if lease.deadline > now:
                    wake_at = min(wake_at, lease.deadline)
                else:
                    for hold in lease.holds.copy().values():
                        self._tell(hold)
            await asyncio.sleep(wake_at - now)

    async def _reprieve(self, stood_still: float) -> None:
        """After a freeze, tries to renew before stopping any work. Claims that nobody has taken over are still good."""
        if self.overdue():
            log.warning(
                "This process stood still for at least %.1f s, too long to renew its leases. It was frozen, or a "
                "call held the GIL. Put such a call in a job with process=True, or raise the setting lease.",
                stood_still,
            )
            self._hurried = True
            self._alarm.ring()
            await asyncio.sleep(min(self._period, _LONGEST_REPRIEVE))

    def _tell(self, hold: Hold) -> None:
        if hold.stop:
            with suppress(RuntimeError):  # The app's loop has closed.
                self._app_loop.call_soon_threadsafe(hold.lose)
