import asyncio
import secrets

import httpx2
import pytest

from elements_cron import App, Cron, Job, SetupError
from elements_cron.store import migrations
from tests.support.apps import serving, until_job, until_runs
from tests.support.waiting import eventually


async def connect(url, **settings):
    async with Cron(database_url=url, **settings).connect():
        pass


@pytest.mark.parametrize("route", ["database_url", "pgbouncer_url"])
async def test_many_may_migrate_at_once(db, route, request):
    url = request.getfixturevalue(route)
    await asyncio.gather(*(connect(url) for _ in range(8)))
    versions = await db.fetchval("select array_agg(version order by version) from elements.migrations")
    assert versions == list(range(1, migrations.LATEST + 1))


@pytest.mark.parametrize("service", ["ticker", "worker"])
async def test_a_process_that_finds_a_newer_schema_stops_claiming_and_says_so(database_url, db, caplog, service):
    class Late(Job, name="migrations: late"):
        async def run(self): ...

    app = App(database_url=database_url, **{"ticker": False, "worker": False, service: True})
    app.cron("every second", "beat", lambda: None)
    browser = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://app.test")
    async with serving(app), browser:
        await (until_runs(db, "beat") if service == "ticker" else until_job(db, await Late().schedule(), "succeeded"))
        await db.execute("insert into elements.migrations values (999, now())")
        job_id, stopped_at = await Late().schedule(), await db.fetchval("select clock_timestamp() + interval '0.5 s'")
        await eventually(lambda: "at version 999, and this process knows only" in caplog.text)
        assert (await browser.get("/_elements/cron/health")).status_code == 503
        await eventually(lambda: db.fetchval("select now() > $1::timestamptz + interval '1.5 s'", stopped_at))
    assert not await db.fetch("select 1 from elements.cron_runs where ran_at > $1", stopped_at)
    assert await db.fetchval("select attempts from elements.jobs where id = $1", job_id) == 0


async def test_with_migrate_off_an_old_schema_fails_start_up(database_url, db):
    with pytest.raises(SetupError, match="elements db migrate"):
        await connect(database_url, migrate=False)
    assert await migrations.version(db, "elements") == 0


async def test_a_role_without_ddl_is_told_what_to_do_and_then_works(cluster, database_url, db):
    role = f"app_{secrets.token_hex(4)}"
    await db.execute(f"create role {role} login password '{cluster.password}'")
    url = f"postgresql://{role}:{database_url.split(':', 2)[2]}"
    app = App(database_url=url)
    app.cron("every second", "beat", lambda: None, atomic=True)
    with pytest.raises(SetupError, match="elements db migrate"):
        await connect(url)
    await db.execute(migrations.script("elements"))
    with pytest.raises(SetupError, match="grant"):
        await connect(url)
    await db.execute(
        f"""
        grant usage on schema elements to {role};
        grant select, insert, update, delete on all tables in schema elements to {role};
        grant usage on all sequences in schema elements to {role};
        """
    )
    async with serving(app):
        await until_runs(db, "beat")


async def test_a_stricter_default_isolation_changes_nothing(database_url, db):
    name = await db.fetchval("select current_database()")
    await db.execute(f"alter database {name} set default_transaction_isolation = serializable")
    ticks, apps = [], [App(database_url=database_url) for _ in range(2)]
    for app in apps:
        app.cron("every second", "beat", lambda tick: ticks.append(tick.scheduled_at), atomic=True)
    async with serving(apps[0]), serving(apps[1]):
        await until_runs(db, "beat", count=3)
    assert len(ticks) == len(set(ticks))


@pytest.mark.parametrize("route", ["database_url", "pgbouncer_url"])
async def test_a_missing_database_or_a_wrong_password_is_not_an_outage(cluster, route, request):
    url = request.getfixturevalue(route)
    with pytest.raises(SetupError, match="Create that database"):
        await connect(f"{url}_missing")
    with pytest.raises(SetupError, match="user and the password"):
        await connect(url.replace(cluster.password, "wrong"))


async def test_a_misspelt_parameter_is_not_an_outage(database_url):
    with pytest.raises(SetupError, match="sslmod"):
        await connect(f"{database_url}?sslmod=require")


async def test_every_table_can_be_in_a_publication(database_url, db):
    """Postgres refuses to update or delete the rows of a published table that has no replica identity."""
    await connect(database_url)
    assert not await db.fetch("""
        select relname from pg_class c
        where relnamespace = 'elements'::regnamespace and relkind = 'r' and relreplident <> 'f'
          and not exists (select from pg_index where indrelid = c.oid and indisprimary)
    """)
