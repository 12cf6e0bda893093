"""What the page says of a task is what happened."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from elements_cron import App, Job
from elements_cron.admin.web import health
from elements_cron.testing import harness
from tests.support.apps import QUICK, rewind, serving, until_runs
from tests.support.waiting import eventually

PAGE = {"accept": "text/html"}
MIDNIGHT = datetime(2031, 3, 3, tzinfo=UTC)


class ShownReport(Job):
    async def run(self): ...


async def test_ticks_missed_while_the_app_was_down_are_told(app, db, visit):
    app.cron("every day", "daily", lambda: None)
    async with serving(app):
        pass
    await rewind(db, timedelta(days=139))
    async with serving(app):
        [caught_up] = await until_runs(db, "daily")
        client = await visit(app)
        overview = (await client.get("cron")).json()
        assert overview["verdict"] == {"level": "warning", "text": "138 ticks missed in the last day"}
        [gap] = overview["missed"]
        assert (gap["name"], gap["last"]) == ("daily", (caught_up["scheduled_at"] - timedelta(days=1)).isoformat())
        assert "“daily” missed 138 ticks, from " in overview["warnings"][0]
        assert ">138 ticks</a>," in (await client.get("cron", headers=PAGE)).text
        await db.execute("update elements.cron_runs set ran_at = ran_at - interval '25 hours'")
        assert (await client.get("cron")).json()["verdict"]["level"] == "ok"


async def test_the_latest_tick_decides(app, visit):
    bad_hours = {3}
    app.cron("every hour", "t", lambda tick: 1 / (tick.scheduled_at.hour not in bad_hours))
    async with harness(app, MIDNIGHT) as clock:
        client = await visit(app)

        async def state_after_repeating(hour):
            await app.cron.run_now("t", MIDNIGHT.replace(hour=hour))
            with suppress(ZeroDivisionError):
                await clock.advance()
            return (await client.get("cron/tasks/t")).json()["task"]["state"]

        with suppress(ZeroDivisionError):
            await clock.advance("3h")
        assert await state_after_repeating(1) == "failing"
        bad_hours = {2}
        assert await state_after_repeating(3) == "ok"
        assert await state_after_repeating(2) == "ok"


async def test_a_timeout_is_a_failure_and_a_run_names_its_zone(app, db, visit):
    app.cron("every year", "slow", asyncio.Event().wait, timeout=0.05, tz="Asia/Dubai")
    async with serving(app):
        client = await visit(app)
        await app.cron.run_now("slow")
        [run] = await until_runs(db, "slow", "timed_out")
        assert [row["id"] for row in (await client.get("cron/tasks/slow?status=failed")).json()["runs"]] == [run["id"]]
        await db.execute("update elements.cron_runs set error = error || repeat(E'\\n  more', 500) || E'\\nLast'")
        for path in ("cron", "cron/tasks/slow", f"cron/runs/{run['id']}"):
            page = (await client.get(path, headers=PAGE)).text
            assert "<summary><code>It ran for longer than its timeout" in page
        assert "<dd>Asia/Dubai</dd>" in page
        assert page.count("UTC+04</time>") == 2


async def test_a_task_whose_schedule_is_over_has_ended(app, visit):
    app.cron("every day until 2031-03-05", "brief", lambda: None)
    async with harness(app, MIDNIGHT) as clock:
        client = await visit(app)
        assert len((await client.get("cron/tasks/brief")).json()["next_runs"]) == 2
        await clock.advance("9 days")
        [task] = (await client.get("cron")).json()["tasks"]
        assert (task["state"], task["next_run_at"]) == ("ended", None)
        for path in ("cron", "cron/tasks/brief"):
            assert "Its schedule has ended" in (await client.get(path, headers=PAGE)).text
        assert (await client.get("cron/health")).status_code == 200


async def test_health_looks_closely_only_at_tasks_that_may_be_overdue(database_url, db, visit, monkeypatch):
    app, looked_at = App(database_url=database_url, worker=False), []
    for number in range(200):
        app.cron("every february 29", f"t{number}", lambda: None)
    app.cron("every day", "daily", lambda: None)
    async with serving(app):
        pass
    task_overview = health.task_overview
    monkeypatch.setattr(health, "task_overview", lambda *given: looked_at.extend(given[-1]) or task_overview(*given))
    await db.execute("update elements.cron_schedules set since = since - interval '25 hours' where position = 200")
    await db.execute("update elements.cron_schedules set since = since - interval '1 minute'")
    reader = App(database_url=database_url, worker=False, ticker=False)
    reader.cron("every day", "daily", lambda: None)
    async with serving(reader):
        assert (await (await visit(reader)).get("cron/health")).status_code == 503
    assert looked_at == ["daily"]


async def test_a_run_asked_of_an_inactive_task_can_be_withdrawn(database_url, db, visit):
    app = App(database_url=database_url, dev=True, worker=False, only="other")
    app.cron("every day", "t", lambda: None)
    async with serving(app):
        client = await visit(app)
        await client.post("cron/tasks/t/run")
        for path in ("cron", "cron/tasks/t"):
            assert "/tasks/t/withdraw" in (await client.get(path, headers=PAGE)).text
        assert [(await client.post("cron/tasks/t/withdraw")).json()["changed"] for _ in "12"] == [True, False]
        assert "withdrew the run" in (await client.get("cron/tasks/t", headers=PAGE)).text
    assert not await db.fetch("select 1 from elements.cron_requests")


async def test_a_replica_whose_connection_is_gone_is_silent_after_a_lease(app, proxy, db, visit):
    async with serving(app), serving(App(database_url=proxy.url, worker=False, **QUICK)):
        client = await visit(app)

        async def alive_and_silent():
            await db.execute("update elements.processes set seen_at = now() - interval '16 seconds'")
            overview = (await client.get("cron")).json()
            return len(overview["replicas"]), len(overview["silent"])

        async def one_is_silent():
            return await alive_and_silent() == (1, 1)

        assert await alive_and_silent() == (2, 0)  # Idle, which is no fault.
        proxy.close()
        await eventually(one_is_silent, 10)
        assert 'class="badge silent"' in (await client.get("cron", headers=PAGE)).text


async def test_jitter_every_replica_and_a_job_as_a_task(app, db, visit):
    app.cron("every day", "spread", lambda: None, jitter="20h")
    app.cron("every year", "local", lambda: 1 / 0, every_replica=True)
    app.cron("every year", "report", ShownReport())
    async with serving(app):
        client = await visit(app)
        await app.cron.run_now("local")
        [run] = await until_runs(db, "local", "failed")
        spread, local, _ = (await client.get("cron")).json()["tasks"]
        assert not spread["next_run_at"].endswith("T00:00:00+00:00")
        assert (local["state"], [row["id"] for row in local["by_replica"]]) == ("failing", [run["id"]])
        for name, words in (("spread", "up to 20 h after"), ("local", "Each replica"), ("report", ">ShownReport</a>")):
            assert words in (await client.get(f"cron/tasks/{name}", headers=PAGE)).text
