"""elements_cron, with default settings. Its replica is `benchmarks.apps.replica` under uvicorn."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import asyncpg

from benchmarks import probe
from benchmarks.apps.with_job import Work, app
from benchmarks.plan import CLIENTS
from benchmarks.probe import PLAN
from elements_cron import Job, sql

_BATCH = 20_000


async def install() -> None:
    async with app.cron.connect():
        await sql("select 1 from elements.jobs")


async def fill() -> None:
    """The variant tells the tenants of one call from those of another."""
    jobs = [Work(tenant=f"{PLAN.variant} {n % PLAN.tenants}") if PLAN.tenants else Work() for n in range(PLAN.jobs)]
    async with app.cron.connect():
        for start in range(0, len(jobs), _BATCH):
            await Job.schedule_many(jobs[start : start + _BATCH])


@asynccontextmanager
async def producer() -> AsyncIterator[Callable[[], Awaitable[object]]]:
    async with app.cron.connect():
        kept = await asyncpg.connect(PLAN.url) if PLAN.variant == "kept connection" else None
        send = await _sender()
        yield lambda: send(kept)


async def commit() -> None:
    """Clients that each commit a row of the app's own, with or without sending. Stamps every commit."""

    async def client(connection: asyncpg.Connection) -> None:
        while next(numbers) < PLAN.jobs:
            async with connection.transaction():
                await connection.execute("insert into orders values ($1)", 1)
                if PLAN.variant != "alone":
                    await send(connection)
            probe.stamp()

    async with app.cron.connect():
        numbers, send = itertools.count(), await _sender()
        await asyncio.gather(*map(client, [await asyncpg.connect(PLAN.url) for _ in range(CLIENTS)]))
    probe.save()


async def follow() -> None:
    """Readers of one job's stream. The first stamps each event."""

    async def read(is_first: bool) -> int:
        count = 0
        async for event in app.cron.jobs.stream(job_id):
            count += event.kind == "data"
            if is_first and event.kind == "data":
                probe.stamp()
        return count

    async with app.cron.connect():
        job_id = await Work().schedule(delay=0.5)  # By then the readers are idle.
        counts = await asyncio.gather(*(read(not number) for number in range(PLAN.readers)))
    if set(counts) != {PLAN.jobs}:
        raise AssertionError(f"The readers got {min(counts)} to {max(counts)} of {PLAN.jobs} events.")
    probe.save()


def worker() -> None:
    from elements_cron.cli.worker import worker

    worker(["benchmarks.apps.with_job:app", *(["--concurrency", str(PLAN.concurrency)] if PLAN.concurrency else [])])


async def _sender() -> Callable[[asyncpg.Connection | None], Awaitable[object]]:
    """Enqueues a job, or where jobs wait for a signal, signals the next of them."""
    if PLAN.job != "waiter":
        return lambda connection: Work().schedule(connection=connection)
    waiting = iter(await sql("select id from elements.jobs where state = 'waiting' order by id"))
    return lambda connection: app.cron.jobs.signal(next(waiting)["id"], "go", connection=connection)
