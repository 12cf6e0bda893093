"""Awa's Python worker, on the queue storage that a fresh install gets."""

import asyncio
from dataclasses import dataclass

from awa import AsyncClient, Job

from benchmarks.probe import PLAN, ready, stamp

_QUEUE = "default"
# Its notes on benchmarks ask for at least four connections a queue, and twenty more.
_POOL = 24
# By default it truncates finished jobs within seconds, before they can be counted.
_ROTATION_MS = 600_000
_CLAIMERS = {"one claimer": 1, "two claimers": 2, "four claimers": 4}


@dataclass
class Empty:
    pass


async def install() -> None:
    client = AsyncClient(PLAN.url)
    await client.migrate()
    await client.install_queue_storage()  # Its first worker would, but the backlog comes before that.
    await client.close()


async def fill() -> None:
    client = AsyncClient(PLAN.url)
    await client.enqueue_many_copy([Empty() for _ in range(PLAN.jobs)], queue=_QUEUE)
    await client.close()


async def worker() -> None:
    client = AsyncClient(PLAN.url, max_connections=_POOL)
    client.task(Empty, queue=_QUEUE)(_job)
    queue = {"name": _QUEUE, "max_workers": PLAN.concurrency, "claimers": _CLAIMERS[PLAN.variant]}
    await client.start([queue], queue_storage_queue_rotate_interval_ms=_ROTATION_MS)
    ready()
    await asyncio.Event().wait()


async def _job(job: Job) -> None:
    stamp()
