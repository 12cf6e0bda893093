"""A real PgBouncer, set up as hosts set it up."""

import asyncio
from contextlib import ExitStack
from datetime import timedelta

import asyncpg
import pytest

from elements_cron import App, Cron, Job, sql, transaction
from elements_cron.errors import Unavailable
from elements_cron.runtime import scope
from elements_cron.store.connections.database import Database
from elements_cron.store.connections.pool import Pool
from elements_cron.store.connections.url import DatabaseUrl
from tests.support.apps import serving, until_job
from tests.support.pgbouncer import PgBouncer
from tests.support.processes import require_program
from tests.support.proxy import Proxy
from tests.support.waiting import eventually

LEASE = 3


class LongTransaction(Job):
    async def run(self):
        async with transaction():
            await sql("select pg_advisory_xact_lock_shared(7)")


@pytest.fixture
def pgbouncer(database_url):
    require_program("pgbouncer")
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(PgBouncer(database_url, settings=settings)).url


async def test_a_slow_query_is_left_alone_when_the_pooler_changes_its_name(pgbouncer):
    async def slow_query(url):
        async with Cron(database_url=url, lease=0.2).connect():
            return await sql("select pg_sleep(3)")

    url = pgbouncer(application_name_add_host=1)
    with Proxy(url, hides_names=True) as renaming:
        assert all(await asyncio.gather(slow_query(url), slow_query(renaming.url)))


async def test_renewals_get_through_a_pool_that_the_jobs_transactions_fill(pgbouncer, db):
    app = App(database_url=pgbouncer(default_pool_size=5), worker=True, lease=LEASE)
    await db.execute("select pg_advisory_lock(7)")
    async with serving(app):
        async with transaction():
            ids = [await LongTransaction().schedule() for _ in range(8)]
        await eventually(lambda: db.fetchval("select count(*) >= 4 from pg_locks where objid = 7 and not granted"))
        outlived = """
            select min(expires_at) > max(started_at) + $1 * interval '2s'
            from elements.jobs join elements.job_leases using (token)
        """
        await eventually(lambda: db.fetchval(outlived, LEASE))
        kept = "select 1 from pg_stat_activity where datname = current_database() and state = 'idle in transaction'"
        await eventually(lambda: db.fetch(f"{kept} and backend_xmin is null and backend_xid is null"))
        await db.execute("select pg_advisory_unlock(7)")
        for job_id in ids:
            assert (await until_job(db, job_id, "succeeded"))["attempts"] == 1
        await eventually(lambda: db.fetchval(f"select not exists ({kept})"))
    assert not await db.fetch("select 1 from elements.job_errors")


async def test_the_only_backend_is_not_kept_from_the_jobs(pgbouncer, db):
    async with serving(App(database_url=pgbouncer(default_pool_size=1), worker=True)):
        async with transaction():
            ids = [await LongTransaction().schedule() for _ in range(12)]
        for job_id in ids:
            assert (await until_job(db, job_id, "succeeded"))["attempts"] == 1


async def test_a_pool_that_others_fill_is_named_as_the_cause(pgbouncer, caplog):
    url = pgbouncer(default_pool_size=1)
    app = App(database_url=url, lease=LEASE)
    async with serving(app):
        other = await asyncpg.connect(url)
        await other.execute("begin")
        queued = asyncio.create_task(sql("select 1"))
        await eventually(lambda: "default_pool_size" in caplog.text)
        assert "default_pool_size" in scope.current().runtime.database.troubles()[0]
        await other.execute("commit")
        assert await queued
        await other.close()


async def test_a_connection_that_closes_before_it_is_lent_is_an_outage(database_url):
    async def lose_the_pooler(pool):
        await asyncio.to_thread(pooler.close)
        await eventually(lambda: pool._pool.get_size() == 0)

    require_program("pgbouncer")
    with ExitStack() as pooler:
        url = DatabaseUrl.parse(pooler.enter_context(PgBouncer(database_url)).url)
        pool = Pool(Database(url, "elements", migrate=None), 1, timedelta(seconds=LEASE), lose_the_pooler)
        await pool.open()
        with pytest.raises(Unavailable, match="not answering"):
            await pool.fetch("select 1")
    assert pool.in_use == 0
