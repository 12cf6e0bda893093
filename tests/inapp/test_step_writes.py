"""Steps that write on a dependency's session. No write may be lost or doubled while the job succeeds."""

from contextlib import suppress
from typing import Annotated

import asyncpg
import psycopg
import pytest
from fastapi import Depends
from sqlalchemy import NullPool, create_engine, text
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, sessionmaker

from elements_cron import Cron, Job, JobFailed, RetryLater


class Base(DeclarativeBase): ...


class Entry(Base):
    __tablename__ = "ledger"
    id: Mapped[int] = mapped_column(primary_key=True)


@pytest.fixture
async def cron(database_url, db):
    await db.execute("create table ledger (id serial primary key); insert into ledger default values")
    return Cron(database_url=database_url)


@pytest.fixture
def ways(database_url):
    """For each library, a dependency that commits at its end, and a step that writes on it."""
    url, insert = database_url.replace("postgresql", "postgresql+psycopg"), "insert into ledger default values"

    async def async_session():
        async with async_sessionmaker(create_async_engine(url, poolclass=NullPool))() as session:
            yield session
            await session.commit()

    def session():
        with sessionmaker(create_engine(url, poolclass=NullPool)).begin() as session:
            yield session

    def with_psycopg():
        with psycopg.connect(database_url) as connection:
            yield connection

    async def with_asyncpg():
        connection = await asyncpg.connect(database_url)
        async with connection.transaction():
            yield connection
        await connection.close()

    async def execute(db):
        await db.execute(insert if isinstance(db, asyncpg.Connection) else text(insert))

    return {
        "AsyncSession": (async_session, execute),
        "Session, unflushed": (session, lambda db: db.add(Entry())),
        "psycopg": (with_psycopg, lambda db: db.execute(insert).close()),
        "asyncpg": (with_asyncpg, execute),
    }


@pytest.mark.parametrize("way", ["AsyncSession", "Session, unflushed", "psycopg", "asyncpg"])
async def test_a_step_that_leaves_its_writes_uncommitted_is_not_saved(cron, clock, db, ways, way):
    opens, write = ways[way]

    def repository(db: Annotated[object, Depends(opens)]):
        return lambda: write(db)

    class Writes(Job, name="writes: uncommitted"):
        async def run(self, write: Annotated[object, Depends(repository)]):
            await self.step(write)

    job_id = await Writes().schedule()
    for _ in range(2):
        with pytest.raises(JobFailed, match=r"uncommitted.*atomic"):
            await clock.advance()
        await cron.jobs.retry(job_id)
    assert await db.fetchval("select count(*) from ledger") == 1


@pytest.mark.parametrize("error", [OSError(), RetryLater(1)], ids=type)
async def test_a_step_that_is_tried_again_leaves_nothing_of_its_first_try(cron, clock, db, ways, error):
    (opens, write), errors = ways["AsyncSession"], [error]

    async def record(db):
        await write(db)
        if errors:
            raise errors.pop()
        await db.commit()

    class Records(Job, name="writes: retried"):
        async def run(self, db: Annotated[object, Depends(opens)]):
            await self.step(record, db)

    job_id = await Records().schedule()
    for _ in range(2):
        with suppress(OSError):
            await clock.advance("1m")
    assert ((await cron.jobs.get(job_id)).state, await db.fetchval("select count(*) from ledger")) == ("succeeded", 2)


async def test_reads_row_locks_and_runs_own_writes_are_no_reason_to_refuse(cron, clock, db, ways):
    opens, write = ways["AsyncSession"]

    async def lock(db):
        await db.execute(text("select 1 from ledger for update"))

    class Careful(Job, name="writes: careful"):
        async def run(self, db: Annotated[object, Depends(opens)]):
            await self.step(lock, db)
            await write(db)
            await self.step(abs, -1)

    await Careful().schedule()
    await clock.advance()
    assert await db.fetchval("select count(*) from ledger") == 2
