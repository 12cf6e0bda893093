"""Enqueueing inside a transaction: ours, or one on the user's own connection."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress

import asyncpg
import pytest
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from elements_cron import Cron, Job, transaction


class Receipt(Job, name="transactions: receipt"):
    text: str = "50% :off $1"

    async def run(self): ...


@pytest.fixture
async def cron(database_url):
    cron = Cron(database_url=database_url)
    async with cron.connect():
        yield cron


@asynccontextmanager
async def ours(url):
    async with transaction():
        yield None


@asynccontextmanager
async def asyncpg_with_codecs(url):
    connection = await asyncpg.connect(url)
    try:
        for kind in ("json", "jsonb"):
            await connection.set_type_codec(kind, encoder=json.dumps, decoder=json.loads, schema="pg_catalog")
        async with connection.transaction():
            yield connection
    finally:
        await connection.close()


@asynccontextmanager
async def asyncpg_pooled(url):
    async with asyncpg.create_pool(url, min_size=0) as pool, pool.acquire() as connection, connection.transaction():
        yield connection


@asynccontextmanager
async def sqlalchemy_session(url):
    engine = create_async_engine(url.replace("postgresql:", "postgresql+asyncpg:"))
    try:
        async with AsyncSession(engine) as session:
            yield session
            await session.commit()
    finally:
        await engine.dispose()


@pytest.mark.parametrize("begin", [ours, asyncpg_with_codecs, asyncpg_pooled, sqlalchemy_session])
async def test_everything_commits_or_rolls_back_with_the_user_s_transaction(cron, database_url, db, begin):
    for commit in (False, True):
        with suppress(ZeroDivisionError):
            async with begin(database_url) as connection:
                single = await Receipt().schedule(delay=5, idempotency_key="once", connection=connection)
                many = await Job.schedule_many([Receipt(text="a"), Receipt(text="b")], connection=connection)
                for repeat in ("hourly", "every day at 8am"):
                    await Receipt().schedule(repeat=repeat, key="rep", connection=connection)
                [timer] = await cron.jobs.list(Receipt, key="rep", state="waiting", connection=connection)
                assert (timer.fields, timer.run_at.hour) == ({"text": "50% :off $1"}, 8)
                assert await cron.jobs.cancel(timer.id, connection=connection)
                await cron.jobs.retry(timer.id, connection=connection)
                assert await db.fetch("select 1 from elements.jobs") == []
                if not commit:
                    raise ZeroDivisionError
    stored = await db.fetch("select id, fields ->> 'text' from elements.jobs order by id")
    assert list(map(tuple, stored)) == [
        (single, "50% :off $1"),
        (many[0], "a"),
        (many[1], "b"),
        (timer.id, "50% :off $1"),
    ]


@pytest.mark.parametrize(
    "options", [{"key": "k"}, {"idempotency_key": "k"}, {"key": "k", "replace": True}, {"key": "k", "repeat": "daily"}]
)
async def test_twenty_concurrent_enqueues_of_one_key_give_one_job(cron, db, options):
    async def enqueue(number):
        with suppress(ZeroDivisionError):
            async with transaction():
                job_id = await Receipt(text=str(number)).schedule(**options)
                if number % 5 == 0:
                    raise ZeroDivisionError
                return job_id

    ids = set(await asyncio.gather(*map(enqueue, range(20)))) - {None}
    assert list(ids) == [row["id"] for row in await db.fetch("select id from elements.jobs")]
    assert len(ids) == 1
