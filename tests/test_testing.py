from contextlib import asynccontextmanager, nullcontext
from datetime import UTC, datetime, timedelta

import httpx2
import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route
from starlette.testclient import TestClient

from elements_cron import App, Cron, Job, SetupError, Tick, sql, transaction
from elements_cron.testing import harness
from tests.support.apps import serving
from tests.support.waiting import eventually

START = datetime(2026, 1, 1, 12, tzinfo=UTC)
seen = []


@pytest.fixture(autouse=True)
def forget():
    seen.clear()


class Welcome(Job, name="harness: welcome"):
    async def run(self):
        await self.wait("3 days")
        seen.append(self.context.state.greeting)


@pytest.fixture
def app(cluster):
    @asynccontextmanager
    async def lifespan(app):
        await sql("select 1")
        yield {"greeting": "hello"}

    async def sign_up(request):
        async with transaction():
            await Welcome().schedule()
        return JSONResponse([request.state.greeting, len(await app.cron.jobs.list())])

    def sign_up_in_thread(request):
        return JSONResponse(Welcome().schedule_sync())

    routes = [Route("/async", sign_up), Route("/plain", sign_up_in_thread)]
    app = App(routes=routes, lifespan=lifespan, database_url=cluster.url, worker=True)
    return app


async def test_eleven_days_of_tasks_jobs_and_timers_run_in_order(app):
    class Digest(Job, name="harness: digest"):
        async def run(self):
            seen.append(f"{clock.now:%d %H} job")
            await self.wait("5h")
            seen.append(f"{clock.now:%d %H} woke")

    class Morning(Job, name="harness: morning"):
        async def run(self):
            seen.append(f"{self.wake.scheduled_at:%d %H} timer")

    @app.cron("every day at 2am", atomic=True)
    async def first(tick: Tick):
        seen.append(f"{tick.scheduled_at:%d %H} first")
        await Digest().schedule()

    app.cron("every day at 2am", "second", lambda: seen.append(f"{clock.now:%d %H} second"))
    async with harness(app, now=START) as clock:
        await Morning().schedule(repeat="every day at 6am", key="k")
        await clock.advance("11 days")
        assert clock.now == START + timedelta(days=11)
    day = ["02 first", "02 second", "02 job", "06 timer", "07 job", "07 woke"]
    assert seen == [f"{number:02} {event}" for number in range(2, 13) for event in day]


async def test_an_error_stops_the_clock_where_it_happened(app):
    app.cron("every day at 2am", "divide", lambda: 1 / clock.now.weekday())
    async with harness(app.cron, now=START) as clock:
        with pytest.raises(ZeroDivisionError):
            await clock.advance("11 days")
        assert clock.now == datetime(2026, 1, 5, 2, tzinfo=UTC)
        await clock.advance("6 days")


async def test_pause_resume_and_run_now_work(app):
    @app.cron("every day at 2am")
    async def nightly(tick: Tick):
        seen.append(f"{tick.scheduled_at:%d %H}")

    async with harness(app, now=START) as clock:
        await app.cron.pause("nightly")
        await clock.advance("2 days")
        await app.cron.resume("nightly")
        await app.cron.run_now("nightly")
        await clock.advance("1 day")
    assert seen == ["03 12", "04 02"]


async def test_it_works_with_an_async_client(app):
    client = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://test")
    async with harness(app) as clock, client:
        assert (await client.get("/async")).json() == ["hello", 1]
        assert (await client.get("/plain")).json() == 2
        await clock.advance("3 days")
    assert seen == ["hello"] * 2


async def test_it_works_with_starlette_s_test_client(app):
    async with harness(app) as clock:
        assert TestClient(app).get("/async").json() == ["hello", 1]
        assert TestClient(app).get("/plain").json() == 2
        with TestClient(app) as client:
            assert client.get("/async").json() == ["hello", 3]
            assert client.get("/plain").json() == 4
            await clock.advance("3 days")
    assert seen == ["hello"] * 4


async def test_the_lifespan_can_be_left_out(app):
    async with harness(app, lifespan=False) as clock:
        await Welcome().schedule()
        with pytest.raises(AttributeError, match="has no 'greeting'"):
            await clock.advance("3 days")


async def test_nothing_is_left_behind_also_through_pgbouncer(pgbouncer_url, db):
    cron = Cron(database_url=pgbouncer_url)
    cron("daily", "count", lambda: seen.append(1))
    for _ in range(2):
        with pytest.raises(KeyError):
            async with harness(cron, now=START) as clock:
                await clock.advance("2 days")
                assert await Welcome().schedule() == 1
                raise KeyError
    assert seen == [1] * 4
    assert await db.fetch("select nspname from pg_namespace where nspname like 'elements%'") == []


async def test_with_no_url_it_takes_a_throwaway_database_on_the_embedded_server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PGSERVICE", "meant for another server")
    async with serving(App(dev=True)):
        await sql("create table invoices (id int)")
        databases = await sql("select datname from pg_database")
        for cron in (Cron(), Cron(dev=True)):
            async with harness(cron):
                await sql("create table invoices (id int)")
                assert await Welcome().schedule() == 1
        assert await sql("select datname from pg_database") == databases
        async with harness(Cron(), database_url="embedded"):
            assert await sql("table invoices") == []


@pytest.mark.parametrize("real", ["replica", "worker", "idle worker"])
async def test_it_refuses_a_database_in_real_use_unless_the_test_names_it(real, database_url, db, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", database_url)
    deployed = App(schema="shop", ticker=real == "replica", worker=real != "replica")
    deployed.cron("every year", "bill", lambda: None)
    async with deployed.cron.connect():
        if real == "worker":
            await Welcome().schedule()
    async with harness(Cron()):  # So far it has only been migrated, as a test database is.
        pass
    async with serving(deployed):
        if real == "worker":
            await eventually(lambda: db.fetchval("select state = 'waiting' from shop.jobs"))
    if real == "idle worker":  # Postgres counts a moment later.
        await eventually(lambda: db.fetchval("select pg_stat_get_tuples_inserted('shop.processes'::regclass)"))
    else:  # As in a restored dump.
        others = "select 1 from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()"
        await eventually(lambda: db.fetchval(f"select not exists ({others})"))
        await db.execute("select pg_stat_reset()")
    for cron in (Cron(), Cron(database_url=database_url)):
        with pytest.raises(SetupError, match=r'(?s)schema "shop".*harness\(app, database_url='):
            await harness(cron).__aenter__()
    assert not await db.fetch("select 1 from pg_namespace where nspname ~ '_test_'")
    monkeypatch.setenv("DATABASE_URL", "not even a URL")
    async with harness(Cron(), database_url=database_url):
        assert await sql("select 1 from shop.migrations")


async def test_misuse_names_the_repair(app):
    with pytest.raises(TypeError, match="takes a Cron"):
        await harness(object()).__aenter__()
    with pytest.raises(ValueError, match="naive"):
        await harness(app, now=START.replace(tzinfo=None)).__aenter__()
    async with harness(app) as clock:
        with pytest.raises(ValueError, match="negative"):
            await clock.advance(-1)
        with pytest.raises(RuntimeError, match="running already"):
            await harness(app).__aenter__()


async def test_what_tasks_jobs_and_hooks_ask_for_runs_at_that_instant(app):
    class Asks(Job, name="harness: asks"):
        async def run(self):
            await app.cron.run_now("by hand")

    app.cron("every day at 2am", "nightly", lambda: None)
    app.cron("every year", "by hand", lambda: seen.append(f"{clock.now:%H:%M}"))
    app.cron.on_finish(lambda run: Asks().schedule() if run.name == "nightly" else None)
    async with harness(app, now=START) as clock:
        await clock.advance("1 day")
    assert seen == ["02:00"]


async def test_each_app_of_a_factory_has_its_own_lifespan(cluster):
    cron = Cron(database_url=cluster.url)
    cron("every day", "greet", lambda tick: seen.append(tick.state.greeting))
    apps = [Starlette(lifespan=lambda _, word=word: nullcontext({"greeting": word})) for word in ("hello", "hallo")]
    for app in apps:
        cron.attach(app)
    for target in (*apps, cron):
        async with harness(target) as clock:
            await clock.advance("1 day")
    assert seen == ["hello", "hallo", "hallo"]
