"""From each release's schema, as its kept dump has it, to today's."""

import asyncio
import secrets
import shutil

import asyncpg
import pytest

from elements_cron import App, Cron, Job, SetupError
from elements_cron.store import migrations
from elements_cron.store.migrations import migrator, sources
from tests.release.releases import FIRST, LAST, RELEASES
from tests.support.apps import serving, until_job, until_runs
from tests.support.waiting import eventually

CATALOG = """
    with relations as (select * from pg_class where relnamespace = $1::text::regnamespace)
    select concat_ws(' ', relname, relkind, reloptions, obj_description(oid, 'pg_class')) from relations
    union all
    select concat_ws(' ', relname, attname, format_type(atttypid, atttypmod), attnotnull, attidentity, attgenerated,
                     attstorage, pg_get_expr(adbin, adrelid))
    from relations c join pg_attribute on attrelid = c.oid and attnum > 0 and not attisdropped and relkind <> 'i'
    left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
    union all
    select concat_ws(' ', relname, conname, pg_get_constraintdef(k.oid))
    from relations c join pg_constraint k on conrelid = c.oid
    union all
    select concat_ws(' ', pg_get_indexdef(oid), indisvalid) from relations join pg_index on indexrelid = oid
    union all
    select pg_get_triggerdef(t.oid) from relations c join pg_trigger t on tgrelid = c.oid and not tgisinternal
    union all
    select pg_get_viewdef(oid) from relations where relkind = 'v'
    union all
    select typname from pg_type where typnamespace = $1::text::regnamespace
    union all
    select pg_get_functiondef(oid) from pg_proc where pronamespace = $1::text::regnamespace
"""
ENQUEUE_AS_RELEASED = """
    select elements.jobs_enqueue('Open', 'default', '{}', null, '1 day', null, null, null, false, null, null)
"""
UPGRADER = "select pid from pg_stat_activity where datname = current_database() and query ~ $1 and wait_event = $2"


class AfterUpgrade(Job):
    async def run(self):
        await self.step(lambda: 1)
        await self.wait(0.01)


@pytest.fixture(autouse=True)
async def release(database_url, request):
    release = getattr(request, "param", LAST)
    await release.restore(database_url)
    return release


each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.commit, indirect=True)


@pytest.fixture
async def user(database_url):
    connection = await asyncpg.connect(database_url)
    yield connection
    connection.terminate()


async def connect(url, **settings):
    async with Cron(database_url=url, **settings).connect():
        pass


async def kill(db, command, backend):
    command.kill()
    await db.execute("select pg_terminate_backend($1)", backend)
    await eventually(lambda: db.fetchval("select not exists (select from pg_stat_activity where pid = $1)", backend))


async def assert_equals_a_fresh_install(db):
    await db.execute(migrations.script("fresh"))
    upgraded, fresh = [[row[0] for row in await db.fetch(CATALOG, schema)] for schema in ("elements", "fresh")]
    fresh = [text.replace('"fresh"', '"elements"').replace("fresh.", "elements.") for text in fresh]
    assert {*upgraded} == {text.replace("'fresh_", "'elements_") for text in fresh}
    for schema in ("elements", "fresh"):
        versions = await db.fetchval(f"select array_agg(version order by version) from {schema}.migrations")
        assert versions == list(range(1, migrations.LATEST + 1))


@each_release
@pytest.mark.parametrize("route", ["database_url", "pgbouncer_url"])
async def test_many_processes_at_once_under_strict_settings_make_what_a_fresh_install_makes(db, route, request):
    name = await db.fetchval("select current_database()")
    for setting in ("default_transaction_isolation = serializable", "statement_timeout = 2000", "lock_timeout = 50"):
        await db.execute(f"alter database {name} set {setting}")
    await asyncio.gather(*(connect(request.getfixturevalue(route)) for _ in range(5)))
    await assert_equals_a_fresh_install(db)


@each_release
async def test_the_printed_script_upgrades_and_may_be_run_again(db):
    for _ in range(2):
        await db.execute(migrations.script("elements"))
    await assert_equals_a_fresh_install(db)


@pytest.mark.parametrize("release", [FIRST], indirect=True)
async def test_an_upgrade_that_the_last_release_left_half_done_is_finished(database_url, db, user, processes):
    await user.execute("begin isolation level repeatable read; select")
    command = processes.elements("db", "migrate", env=LAST.environment(DATABASE_URL=database_url))
    pid = await eventually(lambda: db.fetchval(UPGRADER, "concurrently", "virtualxid"), 60)
    await kill(db, command, pid)
    await user.execute("commit")
    assert await db.fetch("select 1 from pg_index where not indisvalid")
    await connect(database_url)
    await assert_equals_a_fresh_install(db)


@each_release
async def test_a_further_step_follows_all_the_others(database_url, db, tmp_path, monkeypatch):
    async def upgraded():
        await connect(database_url)
        return await migrations.version(db, "elements")

    shutil.copytree(sources.STEPS, tmp_path / "steps")
    further = migrations.LATEST + 1
    (tmp_path / "steps" / f"{further:03}_jobs.sql").write_text(
        "alter table {schema}.jobs alter column state type varchar(20), add column made_up integer;\n"
    )
    if await migrations.version(db, "elements") == LAST.schema_version:
        assert await upgraded() == migrations.LATEST
    monkeypatch.setattr(sources, "STEPS", tmp_path / "steps")
    for module in (migrations, sources, migrator):
        monkeypatch.setattr(module, "LATEST", further)
    assert await upgraded() == further
    assert await db.fetchval("select count(*) > 10 from elements.jobs where made_up is null")
    assert await db.fetchval("select elements.jobs_unserved('0')")


async def test_a_users_views_of_what_is_documented_stay_and_others_are_named(database_url, db):
    await db.execute(
        """
        create view public.mine as select id, name, state, fields, elements.job_phase(jobs) from elements.jobs;
        create view public.nosy as select lease_until from elements.jobs;
        """
    )
    with pytest.raises(SetupError, match="view nosy"):
        await connect(database_url)
    await db.execute("drop view nosy")
    await connect(database_url)
    assert await db.fetchval("select job_phase from mine where fields ->> 'ref' = 'asleep'") == "sleeping"


async def test_an_open_transaction_holds_up_neither_others_nor_a_new_processes_start(
    database_url, db, user, monkeypatch, caplog
):
    monkeypatch.setattr(migrator, "START_UP_PATIENCE", 0)
    monkeypatch.setattr(migrator, "_LATER_PATIENCE", 0)
    await user.execute(f"begin; {ENQUEUE_AS_RELEASED}; update elements.processes set seen_at = seen_at")
    app = App(database_url=database_url, worker=False)
    app.cron("every second", "after", lambda: None)
    async with serving(app):
        await eventually(lambda: f"the transaction of Postgres backend {user.get_server_pid()}" in caplog.text)
        # Behind a wait with no end, this would fail.
        await eventually(lambda: db.fetch(UPGRADER, "migration", "relation"))
        await db.execute(f"set lock_timeout = '5s'; {ENQUEUE_AS_RELEASED}; select from elements.processes")
        assert await migrations.version(db, "elements") == LAST.schema_version
        await user.execute("commit")
        await until_runs(db, "after")


async def test_an_upgrade_that_is_killed_at_its_last_lock_changes_nothing(database_url, db, user, processes):
    before = await db.fetch(CATALOG, "elements")
    await user.execute("begin; select from elements.processes")
    command = processes.elements("db", "migrate", env={"DATABASE_URL": database_url})
    await kill(db, command, await eventually(lambda: db.fetchval(UPGRADER, "migration", "relation"), 60))
    await user.execute("commit")
    assert await db.fetch(CATALOG, "elements") == before
    await connect(database_url)
    await assert_equals_a_fresh_install(db)


async def test_roles_keep_their_rights_and_gain_none(cluster, database_url, db):
    owner, app_role, reader = (f"{name}_{secrets.token_hex(4)}" for name in ("Owner", "App", "Reader"))
    tables = await db.fetch("select tablename from pg_tables where schemaname = 'elements'")
    await db.execute(
        f"""
        create role "{owner}"; create role "{reader}"; create role "{app_role}" login password '{cluster.password}';
        alter schema elements owner to "{owner}";
        {"".join(f'alter table elements.{name} owner to "{owner}";' for (name,) in tables)}
        alter view elements.cron_states owner to "{owner}"; alter view elements.job_leases owner to "{owner}";
        alter type elements.claimed_job owner to "{owner}";
        do $$ declare f regprocedure; begin
            for f in select oid from pg_proc where pronamespace = 'elements'::regnamespace loop
                execute format('alter function %s owner to "{owner}"', f);
            end loop;
        end $$;
        alter default privileges for role "{owner}" revoke execute on functions from public;
        revoke execute on all functions in schema elements from public;
        grant usage on schema elements to "{app_role}", "{reader}";
        grant select on all tables in schema elements to "{reader}";
        grant select, insert, update, delete on all tables in schema elements to "{app_role}";
        grant usage on all sequences in schema elements to "{app_role}";
        grant execute on all functions in schema elements to "{app_role}";
        """
    )
    await connect(database_url)
    distinct_rights = """
        select count(distinct (relowner, array(select unnest(relacl)::text order by 1))) from pg_class
        where relnamespace = 'elements'::regnamespace and relkind in ('r', 'v')
    """
    assert await db.fetchval(distinct_rights) == 1
    app = App(database_url=f"postgresql://{app_role}:{database_url.split(':', 2)[2]}", worker=True, migrate=False)
    async with serving(app):
        await until_job(db, await AfterUpgrade().schedule(), "succeeded")
