"""Unresolved turns, unread signals, backfills and hangs, as the page and its JSON have them."""

import asyncio
import threading

import pytest

from elements_cron import App, Job, JobFailed
from elements_cron.jobs.working import worker
from elements_cron.runtime.runs import watchdog
from elements_cron.store.reports.metrics import read_figures
from elements_cron.testing import harness
from tests.support.apps import serving, until_job
from tests.support.waiting import eventually

PAGE = {"accept": "text/html"}
down = set()


class Daily(Job, name="pages: daily", catch_up="latest"):
    async def run(self):
        if down:
            raise JobFailed("the bank is down")
        await self.wait("1h")


class Stuck(Job, name="pages: stuck"):
    def run(self):
        Stuck.gate.wait(60)


@pytest.fixture
def cron(app):
    app.cron("every day at 9am", "export", lambda: None)
    return app.cron


@pytest.fixture
async def clock(app, cron, clock_start):
    async with harness(app, now=clock_start) as clock:
        yield clock


@pytest.fixture
async def client(app, clock, visit):
    return await visit(app)


async def test_a_failed_turn_is_a_problem_until_it_is_retried_and_a_missed_one_until_dismissed(client, clock, leap):
    async def verdict():
        return (await client.get("cron")).json()["verdict"]["text"]

    job_id = await Daily().schedule(repeat="every day at 9am", key="k")
    down.add("bank")
    await leap(days=3)
    with pytest.raises(JobFailed):
        await clock.advance()
    down.clear()
    await clock.advance("3 days")
    assert await verdict() == "1 failed job"
    overview, listing = [(await client.get(path, headers=PAGE)).text for path in ("cron", "cron/jobs?state=failed")]
    assert "the bank is down" in overview and "It missed wake-ups" in overview
    assert f"jobs/{job_id}/dismiss?turn=2" in listing

    assert (await client.post(f"cron/jobs/{job_id}/retry?turn=1")).json() == {"changed": True}
    await clock.advance()
    page = (await client.get(f"cron/jobs/{job_id}", headers=PAGE)).text
    assert "Running again" in page and "2 wake-ups" in page
    assert await verdict() == "1 job missed wake-ups"

    assert (await client.get("cron/jobs/preview?action=dismiss&state=waiting")).json()["eligible"] == 1
    answers = [(await client.post(f"cron/jobs/{job_id}/dismiss")).json()["changed"] for _ in range(2)]
    assert (answers, await verdict()) == ([True, False], "1 task on time")


async def test_signals_that_a_job_never_read_are_shown(client, cron):
    job_id = await Daily().schedule(delay="1h")
    await cron.jobs.signal(job_id, "paid", {"amount": 90})
    await cron.jobs.cancel(job_id)
    assert (await client.get(f"cron/jobs/{job_id}")).json()["unread_signals"][0]["data"] == {"amount": 90}
    assert "Signals that it never read" in (await client.get(f"cron/jobs/{job_id}", headers=PAGE)).text


async def test_a_backfill_has_a_route(client, clock):
    url, span = "cron/tasks/export/backfill", {"since": "2025-12-30 00:00Z", "until": "2026-01-01T09:00:00Z"}
    assert (await client.post(url, data=span)).json() == {"changed": True, "ticks": 3}
    await clock.advance()
    assert (await client.post(url, json=span | {"again": False})).json() == {"changed": False, "ticks": 0}
    assert (await client.post(url, json=span | {"again": True})).json()["ticks"] == 3
    assert "asked for a backfill" in (await client.get("cron/tasks/export", headers=PAGE)).text
    for bad in ({"since": span["since"]}, span | {"again": "perhaps"}):
        assert (await client.post(url, data=bad)).status_code == 400


async def test_hung_jobs_and_tasks_are_named_in_the_log_the_verdict_and_the_metrics(database_url, db, visit, caplog):
    app, gate = App(database_url=database_url, dev=True, worker=True, lease=1), asyncio.Event()
    app.cron("every second", "frozen", gate.wait)
    Stuck.gate = threading.Event()

    async def hung():
        return [warning for warning in (await client.get("cron")).json()["warnings"] if "may have hung" in warning]

    async def counted(count):
        return len(await hung()) == count

    async with serving(app):
        client = await visit(app)
        try:
            ids = await Job.schedule_many(Stuck() for _ in range(worker.DEFAULT_CONCURRENCY))
            await eventually(lambda: counted(11))
            assert f"Job {ids[0]} (“pages: stuck”) may have hung" in "".join(await hung())
            figures = await read_figures(app.cron._lifecycle.connected().reports, ["frozen"])
            assert (figures.tallies["hung"], figures.tasks[0].hung) == ({"pages: stuck": 10}, True)
        finally:
            Stuck.gate.set()
            gate.set()
        await eventually(lambda: counted(0))
    assert caplog.text.count("Task 'frozen' may have hung") == 1
    assert caplog.text.count("No slot of this worker is moving") == 10


async def test_one_silent_job_is_named_and_one_that_reports_progress_is_not(database_url, db, visit, monkeypatch):
    monkeypatch.setattr(watchdog, "LONGEST_SILENCE", 2.0)
    app, gate = App(database_url=database_url, dev=True, worker=True, lease=1), asyncio.Event()

    class Slow(Job, name="pages: slow"):
        talks: bool

        async def run(self):
            while self.talks and not gate.is_set():
                await self.context.progress(1)
                await asyncio.sleep(0.05)
            await gate.wait()

    async def verdict():
        overview = (await client.get("cron")).json()
        return overview if overview["verdict"]["level"] != "ok" else None

    async with serving(app):
        client = await visit(app)
        await until_job(db, await Slow(talks=True).schedule(), "running")
        silent = await Slow(talks=False).schedule()
        [warning] = (await eventually(verdict))["warnings"]
        gate.set()
    assert warning.startswith(f"Job {silent} (“pages: slow”) may have hung")
