"""A worker beside a transaction that holds an old snapshot, and so keeps every dead row."""

from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import asyncpg
import pytest

from elements_cron import App, Job, Limit, transaction
from elements_cron.jobs.working.worker import Worker
from tests.jobs.test_cost import EXCHANGE, FILL, Claims, Counted, pages_of
from tests.support.apps import QUICK, serving, until_job
from tests.support.waiting import eventually

FROM_CURSOR = EXCHANGE.replace("upkeep => $7", "upkeep => true, cursor => $7")
FINISH = "update elements.jobs set phase = 'succeeded', state = 'succeeded', finished_at = now() where name = $1"
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


class Plain(Job, name="old snapshot: plain", backoff=0):
    async def run(self): ...


class Limited(Job, name="old snapshot: limited", limits=[Limit(concurrency=2)]):
    async def run(self): ...


class Revised(Job, name="old snapshot: revised", version=2):
    async def run(self): ...


@asynccontextmanager
async def old_snapshot(url):
    connection = await asyncpg.connect(url)
    try:
        await connection.execute("begin isolation level repeatable read; select 1")
        yield connection
    finally:
        await connection.close()


@pytest.fixture
async def cluttered(database_url, db):
    """A worker that has begun to claim from its cursor, and the old snapshot's connection."""
    settings = QUICK | {"worker": False, "ticker": False, "poll_interval": "1h", "only": "old snapshot: *"}
    async with serving(App(database_url=database_url, **settings)) as app, old_snapshot(database_url) as holder:
        await db.execute(FILL, "old snapshot: plain", "pending", "-1 hour", 3000)
        await db.execute(FINISH, "old snapshot: plain")
        await (worker := Worker(app.cron._lifecycle.connected())).start()
        try:
            await eventually(lambda: worker._cursor.instant)
            yield worker, holder
        finally:
            await worker.stop()


async def test_a_claim_from_the_cursor_reads_no_more_as_the_dead_rows_pile_up(database_url, db):
    async def pages(cursor):
        arguments = claims.worker_id, claims.worker_id, None, None, 20, None, cursor
        return min([await pages_of(db, FROM_CURSOR, *arguments) for _ in range(2)])

    async with App(database_url=database_url).cron.connect(), old_snapshot(database_url):
        claims, cursor = await Claims.of(db, Counted), datetime.now(UTC) - timedelta(minutes=1)
        fresh = await pages(cursor)
        await db.execute(FILL, "counted", "pending", "-1 hour", 20_000)
        await claims.take(20_000)
        await db.execute(FINISH, "counted")
        assert await pages(cursor) <= fresh + 10 < await pages(None) / 10


@pytest.mark.parametrize("job_class", [Plain, Limited, Revised])
async def test_jobs_run_whether_they_are_ahead_of_the_cursor_or_behind_it(cluttered, db, job_class):
    worker, _ = cluttered
    await until_job(db, await job_class().schedule(), "succeeded")
    await until_job(db, await job_class().schedule(at=LONG_AGO), "succeeded")
    async with transaction():
        late = await job_class().schedule()
        enqueued_at = await db.fetchval("select clock_timestamp()")

        def is_behind():
            worker.hear("old snapshot: plain")
            return worker._cursor.instant and worker._cursor.instant > enqueued_at

        await eventually(is_behind)
    await until_job(db, late, "succeeded")
    await eventually(lambda: db.fetchval("select count(*) = 0 from elements.job_leases"))


async def test_a_dead_workers_job_is_taken_over(cluttered, db):
    async with db.transaction():
        job_id = await Plain().schedule(connection=db)
        await db.execute("""
            update elements.jobs set phase = 'running', state = 'running', token = gen_random_uuid(), attempts = 1
            where state = 'pending';
            insert into elements.job_leases select token, token, now() + '0.5 s' from elements.jobs where attempts = 1
        """)
    await until_job(db, job_id, "succeeded")
    assert await db.fetchval("select status from elements.job_errors") == "lost"


async def test_the_cursor_goes_with_the_snapshot(cluttered):
    worker, holder = cluttered
    await holder.execute("rollback")
    await eventually(lambda: worker.hear("old snapshot: plain") or not worker._cursor.instant)
