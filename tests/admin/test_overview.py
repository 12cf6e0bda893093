import asyncio
import subprocess
import sys

from fastapi import FastAPI

from elements_cron import App, Cron, Job
from elements_cron.admin.documents.tasks import task_overview
from elements_cron.admin.web import patience
from elements_cron.testing import harness
from tests.support.apps import QUICK, serving, until_runs
from tests.support.waiting import eventually

PAGE = {"accept": "text/html"}
TURN_BACK = "update elements.cron_schedules set since = since - interval '3 days'"


class AdminBacklog(Job):
    async def run(self): ...


async def states(client):
    return {task["name"]: task["state"] for task in (await client.get("cron")).json()["tasks"]}


async def health_becomes(client, status):
    async def reached():
        return (await client.get("cron/health")).status_code == status

    await eventually(reached)


async def test_the_overview_of_a_healthy_and_a_failing_task(app, db, visit):
    app.cron("every day at 2am", "good", lambda: None, tz="Europe/Berlin")
    app.cron("every day", "bad", lambda: 1 / 0)
    async with serving(app):
        client = await visit(app)
        assert (await client.get("cron")).json()["verdict"] == {"level": "ok", "text": "All 2 tasks on time"}
        await app.cron.run_now("good")
        await app.cron.run_now("bad")
        await until_runs(db, "good")
        await until_runs(db, "bad", "failed")
        overview = (await client.get("cron")).json()
        good, bad = overview["tasks"]
        assert (good["schedule"], good["zone"]) == ("every day at 2am", "Europe/Berlin")
        assert good["understood"] == "every day at 02:00 in Europe/Berlin"
        assert good["next_run_at"] > overview["now"]
        assert good["last_run"]["status"] == "succeeded"
        assert "ZeroDivisionError" in bad["failure"]["error"]
        assert overview["verdict"] == {"level": "problem", "text": "1 failing"}
        assert (len(overview["runs"]), len(overview["replicas"]), overview["workers"]) == (2, 1, [])
        page = (await client.get("cron", headers=PAGE)).text
        assert page.index('id="task-bad"') < page.index('id="task-good"')
        assert (await client.get("cron/health")).status_code == 200


async def test_what_runs_and_what_waits_in_line(app, visit):
    release = asyncio.Event()
    app.cron("every 1s", "first", release.wait)
    app.cron("every 1s", "second", release.wait)
    async with serving(app):
        client = await visit(app)

        async def in_line():
            return await states(client) == {"first": "running", "second": "waiting"}

        await eventually(in_line)
        assert "Running now" in (await client.get("cron", headers=PAGE)).text
        assert (await client.get("cron/tasks/first", headers=PAGE)).status_code == 200
        release.set()


async def test_a_run_that_holds_back_its_next_tick_is_a_problem(database_url, db, visit):
    app, release = App(database_url=database_url, dev=True, worker=False, **QUICK), asyncio.Event()
    app.cron("every 1s", "hung", release.wait, serial=False)
    app.cron("every year", "long", release.wait)
    async with serving(app):
        client = await visit(app)
        await app.cron.run_now("long")

        async def become(**wanted):
            return await states(client) == wanted

        await eventually(lambda: become(hung="overrunning", long="running"))
        overview = (await client.get("cron")).json()
        assert overview["verdict"] == {"level": "problem", "text": "1 overrunning"}
        assert overview["tasks"][0]["overrunning_since"] > overview["tasks"][0]["claim"]["scheduled_at"]
        for path in ("cron", "cron/tasks/hung"):
            assert "is still going on" in (await client.get(path, headers=PAGE)).text
        assert (await client.get("cron/health")).status_code == 200
        await db.execute("delete from elements.cron_runs")
        assert (await states(client))["hung"] == "overrunning"
        assert (await client.get("cron", headers=PAGE)).status_code == 200
        release.set()
        await eventually(lambda: become(hung="ok", long="ok"))


async def test_a_run_that_catches_up_is_not_overrunning(app, db, visit):
    release = asyncio.Event()
    app.cron("every year", "behind", release.wait, catch_up="all")
    async with serving(app):
        pass
    await db.execute("update elements.cron_schedules set since = since - interval '3 years'")
    async with serving(app):
        await until_runs(db, "behind", "running")
        assert await states(await visit(app)) == {"behind": "running"}
        release.set()


async def test_retired_inactive_and_overdue(database_url, db, visit):
    old = App(database_url=database_url)
    for name in ("kept", "dropped", "excluded"):
        old.cron("every day", name, lambda: None)
    async with serving(old):
        pass
    new = App(database_url=database_url, dev=True, worker=False, ticker=False, only="kept, unborn")
    for name in ("kept", "excluded", "unborn"):
        new.cron("every day", name, lambda: None)
    async with serving(new):
        client = await visit(new)
        dormant = {"dropped": "retired", "excluded": "inactive", "unborn": "inactive"}
        assert await states(client) == {"kept": "ok", **dormant}
        assert (await client.get("cron/health")).status_code == 200
        await db.execute(TURN_BACK)
        assert await states(client) == {"kept": "overdue", **dormant}
        await health_becomes(client, 503)
        for path in ("", "/tasks/kept", "/tasks/dropped", "/tasks/unborn"):
            assert (await client.get(f"cron{path}", headers=PAGE)).status_code == 200
        assert "No replica is ticking" in (await client.get("cron")).json()["warnings"][0]
        # With no app to ask and no replica up, nothing says that any of them has left the code.
        assert {task["state"] for task in await task_overview(new.cron._lifecycle.runtime)} == {"overdue"}
        await new.cron.pause("kept")
        await health_becomes(client, 200)


async def test_warnings_of_disagreement_and_of_jobs_with_no_worker(app, database_url, db, visit):
    other = App(database_url=database_url)
    app.cron("every day at 2am", "t", lambda: None)
    other.cron("every day at 3am", "t", lambda: None)
    async with serving(app), serving(other):
        await AdminBacklog().schedule()
        await db.execute("update elements.jobs set run_at = run_at - interval '1 hour'")
        overview = (await (await visit(app)).get("cron")).json()
    disagreement, unserved = overview["warnings"]
    assert "02:00" in disagreement
    assert "03:00" in disagreement
    assert "AdminBacklog" in unserved
    assert (overview["verdict"]["level"], overview["jobs"]["pending"]) == ("warning", 1)


async def test_history_pages_filters_and_leads_to_jobs(app, visit):
    app.cron("every hour", "t", lambda: AdminBacklog().schedule(delay="30 days"))
    async with harness(app) as clock:
        client = await visit(app)
        await clock.advance("5h")
        first = (await client.get("cron/tasks/t?limit=3")).json()
        rest = (await client.get(f"cron/tasks/t?limit=3&before={first['next_before']}")).json()
        assert [run["id"] for run in first["runs"] + rest["runs"]] == [5, 4, 3, 2, 1]
        assert (rest["next_before"], first["runs"][0]["enqueued"]) == (None, 1)
        assert (await client.get("cron/tasks/t?status=failed")).json()["runs"] == []
        [job] = (await client.get("cron/runs/2")).json()["jobs"]
        assert (await client.get(f"cron/jobs/{job['id']}")).json()["job"]["run_id"] == 2
        assert len((await client.get("cron/jobs?state=pending&name=AdminBacklog&limit=4")).json()["jobs"]) == 4
        assert (await client.get("cron")).json()["now"] == clock.now.isoformat()
        assert (await client.get("cron/health")).status_code == 200


async def test_a_stopped_ticker_is_unhealthy(app, visit):
    client = await visit(app)
    assert (await client.get("cron/health")).status_code == 503
    async with serving(app):
        assert (await client.get("cron/health")).status_code == 200
        app.cron._lifecycle.site.services[0].loop.cancel()
        await health_becomes(client, 503)
        assert "ticker has stopped" in (await client.get("cron")).json()["warnings"][0]


async def test_with_postgres_black_holed_the_page_loads_and_says_so(proxy, cluster, visit, monkeypatch):
    app = App(database_url=proxy.url, dev=True, worker=False, ticker=False)
    app.cron("every day", "archive", lambda: None)
    async with serving(app):
        client = await visit(app)
        assert (await client.get("cron")).status_code == 200
        proxy.black_hole()
        with monkeypatch.context() as hurry:
            hurry.setattr(patience, "PATIENCE", 0.2)
            page, *others = await asyncio.gather(
                client.get("cron", headers=PAGE),
                client.get("cron"),
                client.get("cron/health"),
                client.post("cron/tasks/archive/pause"),
                client.post("cron/jobs/1/cancel"),
            )
        assert "Postgres is away" in page.text
        assert "archive" in page.text
        assert [response.status_code for response in others] == [503] * 4
        proxy.heal()
        await health_becomes(client, 200)
        proxy.close()
        page = await client.get("cron", headers=PAGE)
        assert "Postgres is away" in page.text
        assert cluster.password not in page.text


async def test_queries_do_not_grow_with_tasks(proxy, visit):
    async def statements(tasks):
        app = App(database_url=proxy.url, dev=True, worker=False)
        for number in range(tasks):
            app.cron("every year", f"t{number}", lambda: None)
        async with serving(app):
            pass
        async with serving(reader := App(database_url=proxy.url, dev=True, worker=False, ticker=False)):
            client = await visit(reader)
            await client.get("cron", headers=PAGE)
            before = proxy.statements
            await client.get("cron", headers=PAGE)
            return proxy.statements - before

    assert await statements(1) == await statements(120)


async def test_through_pgbouncer_on_fastapi(pgbouncer_url, visit):
    app, cron = FastAPI(), Cron(database_url=pgbouncer_url, dev=True, worker=False)
    cron("every day", "t", lambda: None)
    cron.attach(app)
    async with serving(app):
        client = await visit(app)
        assert await states(client) == {"t": "ok"}
        assert (await client.get("cronies")).status_code == 404
        assert app.openapi()["paths"] == {}


def test_jinja_and_pydantic_wait_for_their_first_use():
    script = "import sys, elements_cron; elements_cron.App(); assert not {'jinja2', 'pydantic'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
