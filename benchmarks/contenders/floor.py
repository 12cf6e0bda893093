"""The least that any durable scheduler must do for a tick: wake up once, and commit one write before each task."""

import asyncio
import time

import asyncpg

from benchmarks.probe import PLAN, ready, stamp


async def install() -> None:
    connection = await asyncpg.connect(PLAN.url)
    await connection.execute("create table ticks (tick float8)")
    await connection.close()


async def replica() -> None:
    connection = await asyncpg.connect(PLAN.url)
    write = await connection.prepare("insert into ticks values ($1)")
    ready()
    while True:
        tick = PLAN.tick_before(time.time()) + PLAN.period
        while (seconds := tick - time.time()) > 0:
            await asyncio.sleep(seconds)
        for _ in range(PLAN.tasks):
            await write.fetch(tick)
            stamp()
