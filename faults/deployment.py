"""Three replicas and two workers on a Postgres of their own, directly or through PgBouncer."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import dataclass, field
from pathlib import Path

from faults import database
from faults.ledger import Ledger
from faults.roster import REPLICAS, WORKERS
from faults.slot import Slot
from tests.support.pgbouncer import PgBouncer
from tests.support.processes import Processes
from tests.support.proxy import Proxy

ROUTES = ("direct", "pgbouncer")


@dataclass
class Deployment:
    servers: database.Servers
    pgbouncer: PgBouncer | None
    ledger: Ledger
    processes: Processes
    slots: list[Slot]
    release: int = 0
    deploying: asyncio.Lock = field(default_factory=asyncio.Lock)
    postgres_taken: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def execute(self, statement: str) -> str:
        """Goes straight to Postgres, past every proxy."""
        return str(await asyncio.to_thread(self.servers.primary.execute, statement))

    async def promote(self) -> None:
        """New connections go to the new primary, as when a host moves its address. Open ones stay where they are."""
        await asyncio.to_thread(self.servers.promote)
        for way in [self.pgbouncer] if self.pgbouncer else [slot.proxy for slot in self.slots]:
            way.point_at(self.servers.app_url)
        self.healed()

    def healed(self) -> None:
        for slot in self.slots:
            slot.healed()


@asynccontextmanager
async def deployed(route: str, folder: Path, *, standby: bool) -> AsyncIterator[Deployment]:
    with ExitStack() as stack:
        servers = await asyncio.to_thread(stack.enter_context, database.running(folder, standby=standby))
        ledger = stack.enter_context(closing(Ledger(folder / "ledger.jsonl", time.time() - time.monotonic())))
        url, pgbouncer = servers.app_url, None
        if route == "pgbouncer":
            pgbouncer = stack.enter_context(PgBouncer(url, settings={"application_name_add_host": 1}))
            stack.callback(lambda: (folder / "pgbouncer.log").write_text(pgbouncer.log))
            stack.callback(asyncio.create_task(_supervise(pgbouncer, ledger)).cancel)
            url = pgbouncer.url
        proxies = {name: stack.enter_context(Proxy(url)) for name in REPLICAS + WORKERS}
        processes = stack.enter_context(Processes(folder))
        slots = [Slot(name, processes, proxy, ledger) for name, proxy in proxies.items()]
        await asyncio.gather(*(slot.start() for slot in slots))
        await asyncio.to_thread(servers.watch_leases)
        await asyncio.gather(*(slot.recovery() for slot in slots))
        yield Deployment(servers, pgbouncer, ledger, processes, slots)


async def _supervise(pgbouncer: PgBouncer, ledger: Ledger) -> None:
    """Version 1.18 can exit when a client is killed in the middle of a cancel request. The report says so."""
    while True:
        await asyncio.sleep(0.5)
        if pgbouncer.has_exited:
            ledger.write("pgbouncer exited")
            pgbouncer.start()
