"""What one call leaves on its session reaches no other. Each pool has one backend, so every call meets the same."""

import asyncio
from contextlib import ExitStack, suppress

import asyncpg
import pytest

from elements_cron import App, Cron, sql, transaction
from elements_cron.store import migrations
from elements_cron.testing import harness
from tests.support.pgbouncer import PgBouncer
from tests.support.processes import require_program

LEAVING = [
    "set app.tenant = 'a'",
    "select set_config('search_path', 'tenant_a', false)",
    "set timezone = 'Asia/Tokyo'",
    "set application_name = 'tenant_a'",
    "create temporary table scratch (id int)",
    "select pg_advisory_lock(1)",
    "listen tenant_a",
    "declare kept cursor with hold for select 1",
    'prepare "Of tenant A" as select 1',
    "select nextval('public.numbers')",
    "set role pg_monitor",
    "set session authorization pg_monitor",
]
SESSION = """
    select coalesce(current_setting('app.tenant', true), '') as tenant, current_setting('search_path') as path,
           current_setting('timezone') as zone, current_user, session_user, to_regclass('pg_temp.scratch') as scratch,
           current_setting('application_name') = 'tenant_a' as renamed,
           array(select objid from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()) as locks,
           array(select pg_listening_channels()) as channels, array(select name from pg_cursors where is_holdable),
           array(select name from pg_prepared_statements where from_sql) as prepared, pg_backend_pid()
"""


@pytest.fixture(params=["direct", "pgbouncer"])
def url(request, database_url):
    with ExitStack() as stack:
        if request.param == "pgbouncer":
            require_program("pgbouncer")
            database_url = stack.enter_context(PgBouncer(database_url, settings={"default_pool_size": 1})).url
        yield database_url


async def test_nothing_outlasts_a_call_or_a_transaction(url, db):
    await db.execute("create sequence numbers")
    async with Cron(database_url=f"{url}?timezone=Europe/Rome", pool_size=1).connect():
        clean, name = await sql(SESSION), await sql("show application_name")
        assert clean[0]["zone"] == "Europe/Rome"
        for statement in LEAVING:
            await sql(statement)
            assert await sql(SESSION) == clean, statement
        for commit in (True, False):
            with suppress(ZeroDivisionError):
                async with transaction() as connection:
                    await connection.execute(";".join(LEAVING))
                    assert (await sql(SESSION))[0]["tenant"] == "a"
                    if not commit:
                        raise ZeroDivisionError
            assert await sql(SESSION) == clean
            with pytest.raises(asyncpg.ObjectNotInPrerequisiteStateError):
                await sql("select lastval()")
        assert await sql("show application_name") == name


async def test_nothing_outlasts_a_call_that_fails_is_cancelled_or_cannot_commit(url, db):
    await db.execute("create table once (id int unique initially deferred)")
    async with Cron(database_url=url, pool_size=1).connect():
        clean = await sql(SESSION)
        for error, statement in [
            (asyncpg.DivisionByZeroError, "do $$ begin perform pg_advisory_lock(1); perform 1 / 0; end $$"),
            (asyncpg.UniqueViolationError, "insert into once values (1), (1) returning pg_advisory_lock(1)"),
            (TimeoutError, "select pg_advisory_lock(1), pg_sleep(60)"),
        ]:
            with pytest.raises(error):
                await asyncio.wait_for(sql(statement), 0.2 if error is TimeoutError else None)
            assert tuple((await sql(SESSION))[0])[:-1] == tuple(clean[0])[:-1], statement


async def test_one_tenant_never_reads_anothers_row(url, db):
    await db.execute("""
        create table notes (tenant text); insert into notes values ('a'); grant select on notes to pg_monitor;
        alter table notes enable row level security;
        create policy own on notes using (tenant = current_setting('app.tenant', true))
    """)
    await db.execute(f"alter database {await db.fetchval('select current_database()')} set role = pg_monitor")
    async with Cron(database_url=url, pool_size=1, migrate=False, schema=await migrated(db)).connect():
        async with transaction():
            await sql("select set_config('app.tenant', 'a', false)")
            assert await sql("table notes") == [("a",)]
        assert await sql("table notes") == []
        await sql("do $$ begin set app.tenant = 'a'; commit; end $$")
        assert await sql("table notes") == []


async def migrated(db):
    await db.execute(migrations.script("shop"))
    await db.execute("grant usage on schema shop to pg_monitor")
    await db.execute("grant select on all tables in schema shop to pg_monitor")
    return "shop"


async def test_an_atomic_task_leaves_nothing_to_the_poolers_other_clients(pgbouncer_url):
    app = App(database_url=pgbouncer_url)

    @app.cron("every day", atomic=True)
    async def leave(tick):
        await tick.connection.execute("set app.tenant = 'a'")

    async with harness(app) as clock:
        await clock.advance("1 day")
        other = await asyncpg.connect(pgbouncer_url, statement_cache_size=0)
        assert {(await other.fetchrow(SESSION))["tenant"] for _ in range(6)} == {""}
        await other.close()


async def test_what_a_poolers_backend_had_before_it_keeps(database_url):
    require_program("pgbouncer")
    with PgBouncer(database_url, settings={"default_pool_size": 1}) as pgbouncer:
        async with Cron(database_url=pgbouncer.url).connect():
            other = await asyncpg.connect(pgbouncer.url, statement_cache_size=0)
            await other.execute("set search_path = shop; set role pg_monitor")  # As its connect_query would.
            await sql("select set_config('search_path', 'a', false), set_config('role', 'none', false)")
            assert await other.fetchrow("select current_setting('search_path'), current_user") == ("shop", "pg_monitor")
            await other.close()


async def test_clearing_up_changes_nothing_that_the_call_does(url, db):
    await db.execute("""
        create table notes (id int); create table audit (who text);
        create function note() returns trigger language plpgsql as $$
            begin insert into audit values (current_setting('app.who')); return null; end $$;
        create constraint trigger noted after insert on notes initially deferred for each row execute function note()
    """)
    async with Cron(database_url=url).connect():
        async with transaction() as connection:
            await sql("set transaction isolation level serializable")
            await sql("set local app.who = 'ann'")
            async with connection.transaction():
                await sql("insert into notes values (1)")
        await sql("vacuum notes")
        await sql("create index concurrently on notes (id)")
        await sql("do $$ begin insert into audit values ('bob'); commit; end $$")
    assert await db.fetch("table audit") == [("ann",), ("bob",)]


async def test_a_codec_goes_with_its_transaction(database_url):
    async with Cron(database_url=database_url, pool_size=1).connect():
        async with transaction() as connection:
            await connection.set_type_codec("json", encoder=str, decoder=len, schema="pg_catalog")
            assert await sql("select '[]'::json") == [(2,)]
        assert await sql("select '[]'::json") == [("[]",)]
