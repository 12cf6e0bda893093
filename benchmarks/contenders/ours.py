"""elements_cron, with default settings. Its replica is `benchmarks.apps.replica` under uvicorn."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import asyncpg

from benchmarks.apps.with_job import Empty, app
from benchmarks.probe import PLAN
from elements_cron import Job, sql


async def install() -> None:
    async with app.cron.connect():
        await sql("select from elements.jobs")


async def fill() -> None:
    async with app.cron.connect():
        await Job.schedule_many(Empty() for _ in range(PLAN.jobs))


@asynccontextmanager
async def producer() -> AsyncIterator[Callable[[], Awaitable[object]]]:
    async with app.cron.connect():
        kept = await asyncpg.connect(PLAN.url) if PLAN.variant == "kept connection" else None
        yield lambda: Empty().schedule(connection=kept)


def worker() -> None:
    from elements_cron.cli.worker import worker

    worker(["benchmarks.apps.with_job:app", "--concurrency", str(PLAN.concurrency)])
