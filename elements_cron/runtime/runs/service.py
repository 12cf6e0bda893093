"""The life of a ticker or a worker: a loop that sleeps between steps, and an orderly end."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable
from contextlib import suppress
from datetime import timedelta
from typing import ClassVar, Literal
from uuid import uuid4

import asyncpg

from elements_cron.errors import SetupError, Unavailable
from elements_cron.runtime.clock import Alarm
from elements_cron.runtime.runs.leases import Lease
from elements_cron.runtime.runs.workload import Workload
from elements_cron.runtime.runtime import Runtime
from elements_cron.store import processes
from elements_cron.store.connections.link import Link
from elements_cron.store.leases import Claimant

log = logging.getLogger("elements_cron")

_FAREWELL_TIMEOUT = 0.5
_PRUNE_EVERY = 3600.0


class Service:
    role: ClassVar[str]
    topic: ClassVar[Literal["cron", "jobs"]]

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.id = uuid4()
        self.id_text = str(self.id)
        self.link = Link(runtime.database, self.role, runtime.settings.lease)
        self.workload = Workload(runtime)
        self.alarm = Alarm()
        self.stopping = False
        self.loop: asyncio.Task[None] | None = None
        self._pruning: asyncio.Task[None] | None = None
        runtime.keeper.start()

    @property
    def alive(self) -> bool:
        return self.loop is not None and not self.loop.done()

    async def join(self) -> None:
        """Makes this process known. `step` does so too, if Postgres was away."""
        raise NotImplementedError

    async def step(self) -> float:
        """Does what is due, and returns the monotonic time at which to come back."""
        raise NotImplementedError

    def hear(self, payload: str) -> None:
        raise NotImplementedError

    async def prune(self) -> None:
        raise NotImplementedError

    def shortest_retention(self) -> timedelta:
        return self.runtime.settings.retention

    def stop_claiming(self) -> None:
        self.stopping = True
        self.alarm.ring()

    def claimant(self, lease: Lease) -> Claimant:
        return Claimant(lease.token, self.runtime.name, self.runtime.settings.lease)

    def poll_seconds(self) -> float:
        return self.link.poll_interval(self.runtime.settings.poll_interval)

    def reap_time(self, expiry: float) -> float:
        """When to look at a lease that ends at `expiry`. Never at once, so that one that can't be reaped is no spin."""
        pause = self.runtime.settings.lease.total_seconds() / 20
        return max(expiry, time.monotonic() + max(self.link.grace_left(), pause))

    async def start(self) -> None:
        self.link.listen(self.topic, self.hear)
        try:
            with suppress(Unavailable):
                await self.join()
        except asyncpg.InsufficientPrivilegeError as error:
            raise SetupError(
                f"The database role may not use the schema {self.runtime.database.schema}: {error}. "
                "Grant it USAGE on the schema, and ALL on the schema's tables and sequences."
            ) from None
        self.loop = self.workload.spawn(self._loop())
        self._pruning = self.workload.spawn(self._prune_forever())

    async def stop(self) -> None:
        if self._pruning:
            self._pruning.cancel()
        self.stop_claiming()
        # A claim that is on its way is waited for, or its ticks would be lost. One that can't be sent is not.
        if self.loop and self.link.outage:
            self.loop.cancel()
        await self.workload.drain(time.monotonic() + self.runtime.settings.drain_timeout.total_seconds())
        await self.leave()
        self.link.close()

    async def leave(self) -> None:
        await self.farewell(processes.leave(self.link, self.id, self.topic))

    async def farewell(self, statement: Awaitable[None]) -> None:
        """One quick try, since a shutdown must not wait for Postgres."""
        with suppress(OSError, SetupError, asyncpg.PostgresError):
            async with asyncio.timeout(_FAREWELL_TIMEOUT):
                await statement

    async def _loop(self) -> None:
        while not self.stopping:
            wake_at = await self.step()
            if wake_at > time.monotonic():
                await self.alarm.sleep_until(wake_at)
            else:
                await asyncio.sleep(0)  # What was just claimed starts first.

    async def _prune_forever(self) -> None:
        period = min(_PRUNE_EVERY, max(self.shortest_retention().total_seconds(), 1.0))
        while True:
            try:
                await self.prune()
            except (Unavailable, SetupError):
                pass  # The main loop reports outages.
            except asyncpg.PostgresError as error:
                log.warning("Old history could not be pruned: %s", error)
            await asyncio.sleep(period * random.uniform(0.5, 1))
