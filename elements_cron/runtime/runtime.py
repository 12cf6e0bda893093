"""Everything that exists while an app is connected."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid5

from elements_cron.errors import Unavailable
from elements_cron.runtime.clock import Clock
from elements_cron.runtime.containment.exits import contained_exits
from elements_cron.runtime.containment.forks import reset_in_children
from elements_cron.runtime.runs.finished import Announcer, Hook
from elements_cron.runtime.runs.leases import Keeper
from elements_cron.runtime.runs.watchdog import Watchdog
from elements_cron.runtime.telemetry import Telemetry
from elements_cron.settings import Settings
from elements_cron.store.connections.database import Database
from elements_cron.store.connections.pool import Pool, ReportPool

# A generator function, async or plain, that takes the run.
Around = Callable[[Any], Any]

_KEYS = UUID("6f1c0a52-7d0b-4c0e-9a57-3b8e5d2f41c9")

OPEN_RUNTIMES: list["Runtime"] = []
reset_in_children(OPEN_RUNTIMES)


class State(dict[str, Any]):
    """The lifespan's state, by key or, like `request.state`, by attribute."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"The lifespan's state has no {name!r}. Yield it from the app's lifespan.")
        return self[name]


class Runtime:
    """`pool` serves the user's code. `reports` serves the admin page and upkeep, and must not wait for it."""

    def __init__(self, settings: Settings, database: Database, hooks: list[Hook]) -> None:
        self.settings = settings
        self.database = database
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self.loop = asyncio.get_running_loop()
        self.contained_exits = contained_exits()
        self.clock = Clock()
        self.state = State()
        self.reorders_sets = False  # Set by the harness, to expose a replay that depends on the order of a set.
        self.watchdog = Watchdog(self.name, settings.lease)
        self.keeper = Keeper(database, settings.lease, self.watchdog)
        self.pool = Pool(database, settings.pool_size, settings.lease, self.keeper.make_way)
        self.reports = ReportPool(database, 2, settings.lease)
        self.announcer = Announcer(hooks)
        self.telemetry = Telemetry()
        self.app: object = None
        self.arounds: list[Around] = []
        self.on_given: Callable[[object], None] | None = None  # The harness is told of each `connection=`.
        self.closing = AsyncExitStack()

    def idempotency_key(self, subject: str, instant: datetime) -> str:
        """A UUID, so that it fits any header whatever the name holds. Stored elsewhere, so never change it."""
        install = self.settings.schema + self.database.salt
        return str(uuid5(_KEYS, f"{install}\n{subject}\n{instant.astimezone(UTC).isoformat()}"))

    @asynccontextmanager
    async def opened(self) -> AsyncIterator["Runtime"]:
        """Raises `SetupError` for a database that will never work. An outage is no reason not to serve."""
        with suppress(Unavailable):
            await (await self.database.connect()).close(timeout=1)
        async with self.closing as stack:
            for pool in (self.pool, self.reports):
                await pool.open()
                stack.callback(pool.close)
            stack.callback(self.keeper.stop)
            OPEN_RUNTIMES.append(self)
            stack.callback(OPEN_RUNTIMES.remove, self)
            yield self
