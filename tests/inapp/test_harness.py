"""A test that holds one transaction open, to roll it back at its end."""

import pytest
from sqlalchemy import NullPool
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from elements_cron import Cron, Job
from elements_cron.testing import harness
from tests.support.waiting import eventually


class Unseen(Job, name="harness: unseen"):
    async def run(self): ...


async def until_dropped(db):
    query = "select not exists (select from pg_namespace where nspname ~ '_test_')"
    await eventually(lambda: db.fetchval(query))


@pytest.mark.parametrize("mode", ["create_savepoint", "conditional_savepoint"])
async def test_advancing_says_at_once_why_a_joined_sessions_job_cannot_run(database_url, db, mode):
    engine = create_async_engine(database_url.replace("postgresql", "postgresql+psycopg"), poolclass=NullPool)
    async with engine.connect() as connection:
        await connection.begin()
        session = AsyncSession(bind=connection, join_transaction_mode=mode)
        async with harness(Cron(database_url=database_url)) as clock:
            await Unseen().schedule(connection=session)
            await session.commit()
            with pytest.raises(RuntimeError, match="Let this test commit"):
                await clock.advance()
    await until_dropped(db)


async def test_any_other_transaction_is_named_on_leaving_unless_no_job_was_to_run(database_url, db):
    cron = Cron(database_url=database_url)
    async with db.transaction(), harness(cron):
        job_id = await Unseen().schedule(connection=db)
        assert await cron.jobs.get(job_id, connection=db)
    async with db.transaction():
        with pytest.raises(RuntimeError, match="Let this test commit"):
            async with harness(cron) as clock:
                await Unseen().schedule(connection=db)
                await clock.advance()
    await until_dropped(db)
