import subprocess
import sys
from contextlib import asynccontextmanager
from queue import Queue

import httpx2
import pytest
from fastapi import APIRouter, FastAPI
from pydantic import BaseModel
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route
from starlette.testclient import TestClient

import elements_cron
from elements_cron import App, Cron, Job, ScheduleError, SetupError, sql, sql_sync, testing
from tests.support.apps import runs, serving, until_runs
from tests.support.waiting import eventually


class IdleJob(Job):
    async def run(self):
        pass


def client_of(app):
    return httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://test")


def public(thing):
    return sorted(name for name in vars(thing) if not name.startswith("_"))


def test_the_public_names_are_exactly_these():
    assert elements_cron.__all__ == [
        *("App", "ChildFailed", "Cron", "CurrentRun", "FinishedRun", "Job", "JobFailed", "JobRecord", "Limit"),
        *("Memory", "RetryLater", "Schedule", "ScheduleError", "SetupError", "Signal", "StreamEvent", "Tick"),
        *("TimerRecord", "Wake", "parse_schedule", "sql", "sql_sync", "step", "transaction"),
    ]
    assert all(getattr(elements_cron, name) for name in elements_cron.__all__)
    assert set(elements_cron.__all__) <= set(dir(elements_cron))
    assert testing.__all__ == ["HarnessClock", "harness"]
    assert public(Cron) + public(Cron()) == [
        *("around", "attach", "backfill", "connect", "database_url", "dismiss", "jobs", "on_finish", "pause"),
        *("resume", "run_now"),
    ]
    assert public(type(Cron().jobs)) == [
        *("cancel", "cancel_all", "dismiss", "dismiss_all", "get", "list", "pause", "recall"),
        *("result", "resume", "retry", "retry_all", "run_all", "run_now", "signal", "signal_sync", "stop_timer"),
        *("stream", "stream_response"),
    ]
    assert public(testing.HarnessClock) == ["advance", "now"]
    assert [name for name in dir(Job) if not name.startswith("_") and name not in dir(BaseModel)] == [
        *("cancel_cron", "context", "cron", "cron_at", "run", "schedule", "schedule_many", "schedule_sync"),
        *("step", "wait", "wake"),
    ]


def test_an_app_with_no_jobs_loads_no_heavy_library_and_opens_no_socket():
    script = (
        "import sys; sys.addaudithook(lambda event, _: event == 'socket.connect' and sys.exit('connected'));"
        "from elements_cron import App; App(database_url='postgres://127.0.0.1:1/x').cron('every 5m', 'a', lambda: 0);"
        "print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"pydantic", "jinja2", "rich", "sqlalchemy"}
    assert not loaded & {"elements_cron.jobs", "elements_cron.admin.web", "elements_cron.store.reports"}


def test_the_decorator_returns_the_function_unchanged():
    async def task():
        pass

    assert Cron()("every 5m")(task) is task


async def needs_customer(customer_id: int): ...
async def needs_two(tick, other): ...
async def fine(): ...
def generates():
    yield


@pytest.mark.parametrize(
    ("declare", "error", "message"),
    [
        (lambda cron: cron("every day at 5"), ScheduleError, "5pm"),
        (lambda cron: cron("every 5m", tz="Mars/Olympus"), ScheduleError, "Mars/Olympus"),
        (lambda cron: cron(fine), TypeError, "schedule is missing"),
        (lambda cron: cron("every 5m")(lambda: None), TypeError, '"a name"'),
        (lambda cron: cron("every 5m", lambda: None), TypeError, '"a name"'),
        (lambda cron: [cron("every 5m")(fine), cron("hourly")(fine)], ValueError, "another name"),
        (lambda cron: cron("every 5m")(needs_customer), TypeError, "'customer_id'"),
        (lambda cron: cron("every 5m")(needs_two), TypeError, "'other'"),
        (lambda cron: cron("every 5m")(generates), TypeError, "yield"),
        (lambda cron: cron("every 5m", "a", fine()), TypeError, "no brackets"),
        (lambda cron: cron("every 5m", "a", IdleJob().schedule()), TypeError, "lambda"),
        (lambda cron: cron("every 5m", " ", fine), ValueError, "from 1 to 200"),
        (lambda cron: cron("every 5m", "a\0", fine), ValueError, "NUL"),
        (lambda cron: cron("every 5m", "a", fine, timout=5), TypeError, "Did you mean 'timeout'"),
        (lambda cron: cron("every 5m", "a", fine, timeout="soon"), ScheduleError, "timeout of task 'a'"),
        (lambda cron: cron("every 5m", "a", fine, catch_up="some"), ValueError, '"latest" or "all"'),
        (lambda cron: cron("every 5m", "a", fine, atomic="false"), TypeError, "True or False"),
    ],
)
def test_a_bad_declaration_fails_at_import_and_says_what_to_write(declare, error, message):
    with pytest.raises(error, match=message):
        declare(Cron())


async def test_a_declaration_after_start_up_fails(database_url):
    async with serving(App(database_url=database_url)) as app:
        with pytest.raises(RuntimeError, match="repeat="):
            app.cron("every 5m")(fine)


async def test_the_users_lifespan_surrounds_the_ticker_and_may_use_sql(database_url):
    cron, events = Cron(database_url=database_url), []

    @asynccontextmanager
    async def lifespan(app):
        events.append(await sql("select 1 from elements.processes"))
        cron("every second", "late", lambda tick: events.append(tick.state.colour))
        yield {"colour": "red"}
        events.append(await sql("select 1 from elements.processes"))

    app = FastAPI(lifespan=lifespan)
    cron.attach(app)
    async with serving(app):
        await eventually(lambda: "red" in events)
    assert events[0] == events[-1] == []


def test_a_router_included_after_attaching_has_its_lifespan_around_the_ticker_too(database_url):
    app, cron, replicas, ticked = FastAPI(), Cron(database_url=database_url), [], Queue()

    @asynccontextmanager
    async def lifespan(app):
        replicas.extend(await sql("select 1 from elements.processes"))
        yield {"colour": "red"}
        replicas.extend(await sql("select 1 from elements.processes"))

    cron("every second", "paint", lambda tick: ticked.put(tick.state.get("colour")))
    cron.attach(app)
    app.include_router(APIRouter(lifespan=lifespan))
    for _ in range(2):
        with TestClient(app):
            assert ticked.get(timeout=30) == "red"
    assert replicas == []


def test_routes_middleware_and_background_tasks_can_use_sql(database_url):
    app, seen = FastAPI(), []
    Cron(database_url=database_url).attach(app)

    @app.middleware("http")
    async def count(request, call_next):
        seen.append((await sql("select 'middleware'"))[0][0])
        return await call_next(request)

    @app.get("/plain")
    def plain():
        return JSONResponse(sql_sync("select 7")[0][0], background=BackgroundTask(sql, "create table later ()"))

    @app.get("/later")
    async def later():
        return len(await sql("select * from later"))

    with TestClient(app) as client:
        assert [client.get("/plain").json(), client.get("/later").json()] == [7, 0]
    assert seen == ["middleware"] * 2


async def test_two_apps_in_one_process_keep_apart(cluster, database_url, db):
    async def database(request):
        return JSONResponse((await sql("select current_database()"))[0][0])

    urls, seen = [database_url, cluster.create_database()], {}
    apps = [App(routes=[Route("/", database)], database_url=url) for url in urls]
    for url, app in zip(urls, apps, strict=True):

        @app.cron("every second")
        async def same_name(url=url):
            seen[url] = (await sql("select current_database()"))[0][0]

    async with serving(apps[0]), serving(apps[1]):
        await eventually(lambda: len(seen) == 2)
        for url, app in zip(urls, apps, strict=True):
            assert url.endswith(seen[url])
            assert (await client_of(app).get("/")).json() == seen[url]


async def test_apps_that_share_a_database_take_a_schema_each(database_url, db):
    apps = [App(database_url=database_url, schema=schema) for schema in ("elements", "Order")]
    keys = []
    for app in apps:
        app.cron("every second", "beat", lambda tick: keys.append(tick.idempotency_key))
    async with serving(apps[0]), serving(apps[1]):
        await until_runs(db, "beat", count=2)
        assert await eventually(lambda: db.fetchval('select count(*) from "order".cron_runs'))
    assert len(keys) == len(set(keys))


async def test_with_the_ticker_off_nothing_runs(database_url, db):
    quiet, metronome = App(database_url=database_url, ticker=False), App(database_url=database_url)
    quiet.cron("every second", "quiet", lambda: None)
    metronome.cron("every second", "beat", lambda: None)
    async with serving(quiet), serving(metronome):
        await until_runs(db, "beat", count=2)
    assert await runs(db, "quiet") == []


async def test_a_mounted_app_warns_once_that_its_ticker_never_started(caplog):
    outer = Starlette(routes=[Mount("/inner", App())])
    for _ in range(2):
        await client_of(outer).get("/inner/")
    assert caplog.text.count("NO CRON TASK WILL RUN") == 1


async def test_start_up_without_a_database_names_both_ways_out():
    with pytest.raises(SetupError, match=r"DATABASE_URL.*dev=True"):
        async with serving(App()):
            pass


async def test_a_cron_line_with_both_day_fields_is_warned_of(database_url, caplog):
    app = App(database_url=database_url)
    app.cron("0 0 13 * 5", "odd", lambda: None)
    async with serving(app):
        assert "Celery" in caplog.text


def test_attaching_twice_or_too_late_is_refused():
    with pytest.raises(RuntimeError, match="has a Cron already"):
        Cron().attach(App())
    started = Starlette()
    TestClient(started).get("/")
    with pytest.raises(RuntimeError, match="started already"):
        Cron().attach(started)


def test_a_plain_script_connects_with_a_plain_with(database_url):
    cron = Cron(database_url=database_url)
    with pytest.raises(KeyError), cron.connect():
        with cron.connect():
            job_id = IdleJob().schedule_sync()
        assert sql_sync("select id from elements.jobs")[0][0] == job_id
        raise KeyError
    with pytest.raises(RuntimeError, match="No app is running"):
        sql_sync("select 1")
    with pytest.raises(SetupError, match="DATABASE_URL"), Cron().connect():
        pass


async def test_a_plain_with_is_refused_on_the_event_loop():
    with pytest.raises(RuntimeError, match="async with"), Cron().connect():
        pass
