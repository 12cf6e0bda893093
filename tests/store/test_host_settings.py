"""Defaults and limits that the database's host chose."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

import asyncpg
import pytest

from elements_cron import App, Cron, Job, sql, transaction
from elements_cron.runtime import scope
from elements_cron.store.connections.database import Database
from elements_cron.store.connections.link import Link
from elements_cron.store.connections.pool import Pool, ReportPool
from elements_cron.store.connections.url import DatabaseUrl
from tests.support.apps import QUICK, serving, until_job, until_runs
from tests.support.waiting import eventually

STRICT = {"default_transaction_isolation": "serializable", "statement_timeout": "500ms", "lock_timeout": "10ms"}


class Chore(Job, backoff=0):
    async def run(self):
        await self.step(int)


async def set_defaults(db, **settings):
    for name, value in settings.items():
        await db.execute(f"alter database {await db.fetchval('select current_database()')} set {name} = '{value}'")


@pytest.fixture(params=["database_url", "pgbouncer_url"])
def url(request):
    return request.getfixturevalue(request.param)


async def test_our_statements_have_their_own_settings_and_the_users_keep_the_hosts(url, db):
    await set_defaults(db, **STRICT)
    database, lease = Database(DatabaseUrl.parse(url), "elements", migrate=None), timedelta(seconds=30)
    link, pool = Link(database, "ticker", lease), Pool(database, 1, lease)
    await pool.open()
    slow = "select current_setting('transaction_isolation'), current_setting('lock_timeout') from pg_sleep(0.6)"
    assert await asyncio.gather(link.fetch(slow), pool.fetch(slow)) == [[("read committed", "0")]] * 2
    async with pool.connection() as users:
        for _ in range(3):  # PgBouncer picks another backend each time.
            assert {name: await users.fetchval(f"show {name}") for name in STRICT} == STRICT
    link.close()
    assert not database.links
    pool.close()


async def test_reports_are_never_compiled_and_the_users_queries_may_be(url, db):
    await set_defaults(db, jit="on")
    database, lease = Database(DatabaseUrl.parse(url), "elements", migrate=None), timedelta(seconds=30)
    for pool, jit in ((ReportPool(database, 1, lease), "off"), (Pool(database, 1, lease), "on")):
        await pool.open()
        assert [await pool.fetch("show jit") for _ in range(3)] == [[(jit,)]] * 3
        pool.close()


async def test_a_limit_that_comes_later_is_met_too(database_url, db):
    pool = Pool(Database(DatabaseUrl.parse(database_url), "elements", migrate=None), 1, timedelta(seconds=30))
    await pool.open()
    await pool.fetch("set statement_timeout = '50ms'")
    assert await pool.fetch("select 1 from pg_sleep(0.2)")
    pool.close()


async def test_racing_for_one_key_under_serializable_raises_nothing(url, db, caplog):
    await set_defaults(db, default_transaction_isolation="serializable")
    async with serving(App(database_url=url, worker=True)), serving(App(database_url=url, worker=True)):
        ids = await asyncio.gather(*(Chore().schedule(key=str(number % 3)) for number in range(40)))
        for job_id in set(ids):
            await until_job(db, job_id, "succeeded")
    assert not await db.fetch("select 1 from elements.job_errors")
    assert not [record for record in caplog.records if record.levelname in ("WARNING", "ERROR")]


@pytest.mark.parametrize("by", ["idle_session_timeout", "something in between"])
async def test_a_dead_workers_job_is_taken_back_though_idle_connections_are_closed(proxy, db, by):
    if by == "idle_session_timeout":
        if db.get_server_version().major < 14:
            pytest.skip("idle_session_timeout came with Postgres 14")
        await set_defaults(db, idle_session_timeout="300ms")
    async with Cron(database_url=proxy.url).connect():
        job_id = await Chore().schedule()
    await db.execute(
        "update elements.jobs set phase = 'running', state = 'running', attempts = 1, token = gen_random_uuid(), "
        "worker = 'dead', started_at = now();"
        "insert into elements.job_leases select token, gen_random_uuid(), now() + '1s' from elements.jobs"
    )

    async def is_taken_back():
        if by == "something in between":
            await db.execute(
                "select pg_terminate_backend(pid) from pg_stat_activity where datname = current_database() "
                "and state = 'idle' and state_change between now() - interval '0.5s' and now() - interval '0.3s'"
            )
        return await db.fetch("select 1 from elements.job_errors where job_id = $1 and status = 'lost'", job_id)

    async with serving(App(database_url=proxy.url, worker=True, **QUICK)):
        await eventually(is_taken_back)


async def test_a_connection_is_not_lent_when_idle_session_timeout_is_near(database_url, db):
    if db.get_server_version().major < 14:
        pytest.skip("idle_session_timeout came with Postgres 14")
    await set_defaults(db, idle_session_timeout="1s")
    async with Cron(database_url=database_url).connect():
        ((pid, timeout),) = await sql("select pg_backend_pid(), current_setting('idle_session_timeout')")
        await asyncio.sleep(0.55)
        assert await sql("select 1 where pg_backend_pid() <> $1", pid)
    assert timeout == "1s"


async def test_leases_are_renewed_when_no_more_connections_are_let_in(cluster, database_url, db, caplog):
    role = f"limited_{await db.fetchval('select current_database()')}"
    await db.execute(f"create role {role} login password '{cluster.password}'")
    await db.execute(f"create schema elements authorization {role}")
    app, began = App(database_url=database_url.replace("postgres:", f"{role}:"), **QUICK), asyncio.Event()

    @app.cron("every year")
    async def slow():
        began.set()
        await asyncio.sleep(QUICK["lease"] * 1.2)

    async with serving(app):
        await app.cron.run_now("slow")
        await db.execute(f"alter role {role} connection limit 0")
        await began.wait()
        await eventually(lambda: "Raise max_connections" in " ".join(scope.current().runtime.database.troubles()))
        await until_runs(db, "slow")
    assert "Raise max_connections" in caplog.text


async def test_a_day_of_delay_is_24_hours_in_any_time_zone(database_url, db):
    await set_defaults(db, timezone="Europe/Berlin")
    delays = [timedelta(days=days) for days in (100, 190, 280)]  # Whatever the date, one spans one clock change.
    own = await asyncpg.connect(database_url)
    async with Cron(database_url=database_url).connect():
        for delay in delays:
            ids = [await Chore().schedule(delay=delay), await Chore().schedule(delay=delay, connection=own)]
            async with transaction():
                ids.append(await Chore().schedule(delay=delay))
            for (run_at,) in await db.fetch("select run_at from elements.jobs where id = any($1)", ids):
                assert abs(run_at - datetime.now(UTC) - delay) < timedelta(minutes=10)
    await own.close()


@pytest.mark.parametrize("slow", ["process", "statement"])
async def test_an_atomic_tick_runs_again_if_its_process_used_up_the_statement_timeout(url, db, slow):
    await set_defaults(db, statement_timeout="300ms")
    app, tries = App(database_url=url), []

    @app.cron("every day", atomic=True)
    async def bill():
        tries.append(first := not tries)
        if first and slow == "process":  # Between the preparing of the statement and its execution.
            asyncio.get_running_loop().call_soon(time.sleep, 0.6)
        await sql("select pg_sleep($1)", 5 if slow == "statement" else 0)

    async with serving(app):
        await app.cron.run_now("bill")
        ended = "select array_agg(status order by id) from elements.cron_runs having bool_or(status = any($1))"
        statuses = await eventually(lambda: db.fetchval(ended, ["succeeded", "failed"]))
    assert statuses == (["interrupted", "succeeded"] if slow == "process" else ["failed"])
