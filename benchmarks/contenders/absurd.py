"""Absurd's async worker, as the guide to its Python SDK shows it."""

from functools import partial

from absurd_sdk import AsyncAbsurd, AsyncTaskContext
from psycopg import AsyncConnection

from benchmarks.probe import PLAN, ready, stamp


async def install() -> None:
    # The SDK has no schema, and `absurdctl init` would need psql on PATH to apply this one.
    from absurdctl import BUNDLED_SCHEMA_SQL

    async with await AsyncConnection.connect(PLAN.url, autocommit=True) as connection:
        await connection.execute(BUNDLED_SCHEMA_SQL)
        await _client(connection).create_queue()


async def fill() -> None:
    async with await AsyncConnection.connect(PLAN.url) as connection:
        client = _client(connection)
        for _ in range(PLAN.jobs):
            await client.spawn(PLAN.job, None)


async def worker() -> None:
    client = _client(PLAN.url)
    ready()
    await client.start_worker(concurrency=PLAN.concurrency)


def _client(database: AsyncConnection | str) -> AsyncAbsurd:
    client = AsyncAbsurd(database)
    client.register_task("empty")(_empty)
    client.register_task("steps")(_steps)
    return client


async def _empty(params: None, context: AsyncTaskContext) -> None:
    stamp()


async def _step(number: int) -> int:
    return number


async def _steps(params: None, context: AsyncTaskContext) -> None:
    stamp()
    for number in range(3):
        await context.step(f"step {number}", partial(_step, number))
