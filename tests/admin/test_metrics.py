import importlib
import re
import sys
from datetime import UTC, datetime
from textwrap import dedent

import httpx2
import pytest

from elements_cron import App, Job, Limit
from elements_cron.settings import Settings
from tests.support.apps import QUICK, serving, until_runs
from tests.support.processes import REPOSITORY
from tests.support.waiting import eventually


class MeteredJob(Job, queue="metered"):
    async def run(self): ...


class MeteredChild(Job, limits=[Limit(rate="1/1h")]):
    async def run(self): ...


class MeteredParent(Job):
    async def run(self):
        await self.wait(signal="go")
        await self.context.gather([MeteredChild() for _ in range(3)])


@pytest.fixture(scope="module")
def library():
    """Hidden again afterwards, since importing it turns the metrics on for every other test's app."""
    yield importlib.import_module("prometheus_client")
    del sys.modules["prometheus_client"]


@pytest.fixture
def sample(library, monkeypatch):
    monkeypatch.setattr("elements_cron.admin.metrics.REFRESH_SECONDS", 0.05)
    return lambda metric, **labels: library.REGISTRY.get_sample_value(f"elements_{metric}", labels)


def app_in(schema, url, **settings):
    app = App(database_url=url, schema=schema, **QUICK, **settings)
    app.cron("every year", "good", lambda: MeteredJob().schedule())
    app.cron("every year", "bad", lambda: 1 / 0)
    return app


async def test_runs_are_counted_and_timed(sample, database_url):
    def runs(kind, name, status):
        return sample("runs_total", schema="counted", kind=kind, name=name, status=status)

    async with serving(app_in("counted", database_url, worker=True)) as app:
        assert runs("task", "bad", "failed") == 0
        await app.cron.run_now("good")
        await app.cron.run_now("bad")
        await eventually(lambda: runs("task", "bad", "failed") and runs("job", "MeteredJob", "succeeded"))
    assert (runs("task", "good", "succeeded"), runs("task", "good", "failed")) == (1, 0)
    for histogram in ("run_duration_seconds_count", "run_lateness_seconds_count"):
        assert sample(histogram, schema="counted", kind="task", name="good") == 1


async def test_gauges_show_what_other_processes_did(sample, database_url, db):
    async with serving(app_in("elements", database_url)) as app:
        await app.cron.run_now("good")
        await until_runs(db, "good")
        await MeteredJob().schedule(delay="1 day")
        await app.cron.pause("bad")
    await db.execute("update elements.jobs set run_at = run_at - interval '1 hour'")
    queue = {"schema": "elements", "queue": "metered", "name": "MeteredJob"}
    assert sample("queue_depth", **queue) is None

    async with serving(app_in("elements", database_url, ticker=False)) as app:
        await eventually(lambda: sample("queue_depth", **queue) == 1)
        assert sample("queue_age_seconds", **queue) >= 3600
        success = await db.fetchval("select max(last_success_at) from elements.cron_tasks")
        shown = sample("task_last_success_timestamp_seconds", schema="elements", name="good")
        assert shown == pytest.approx(success.timestamp(), abs=0.001)
        assert sample("task_last_success_timestamp_seconds", schema="elements", name="bad") is None
        assert sample("task_paused", schema="elements", name="bad") == 1
        await app.cron.jobs.cancel(1)
        await eventually(lambda: sample("queue_depth", **queue) == 0)


async def test_a_task_that_no_ticker_has_registered_yet_is_not_paused(sample, database_url):
    async with serving(app_in("new", database_url, ticker=False)):
        await eventually(lambda: sample("gauges_read_timestamp_seconds", schema="new"))
        assert sample("task_paused", schema="new", name="good") == 0


async def test_gauges_show_what_jobs_wait_for(sample, database_url):
    def gauge(metric, name, **labels):
        return sample(metric, schema="waits", name=name, **labels)

    async with serving(app_in("waits", database_url, worker=True, ticker=False)) as app:
        job_id = await MeteredParent().schedule()
        await app.cron.jobs.signal(job_id, "other")
        await eventually(lambda: gauge("jobs_awaiting_signal", "MeteredParent") == 1)
        await eventually(lambda: gauge("jobs_unread_signals", "MeteredParent") == 1)
        await app.cron.jobs.signal(job_id, "go")
        await eventually(lambda: gauge("jobs_awaiting_children", "MeteredParent") == 1)
        await eventually(lambda: gauge("queue_held", "MeteredChild", queue="default") == 2)
        assert gauge("jobs_awaiting_signal", "MeteredParent") == 0
        await app.cron.jobs.pause(MeteredChild)
        await eventually(lambda: gauge("jobs_paused", "MeteredChild") == 1)


async def test_two_apps_and_a_restart_do_not_collide(sample, database_url):
    def failures(schema):
        return sample("runs_total", schema=schema, kind="task", name="bad", status="failed")

    async with serving(app_in("bystander", database_url)):
        app = app_in("restarted", database_url)
        for year in (2001, 2002):
            async with serving(app):
                await app.cron.run_now("bad", datetime(year, 1, 1, tzinfo=UTC))
                await eventually(lambda year=year: failures("restarted") == year - 2000)
        assert failures("bystander") == 0
        await eventually(lambda: sample("task_paused", schema="bystander", name="bad") == 0)


async def test_a_scrape_needs_no_postgres(sample, library, proxy):
    async with serving(app_in("cut_off", proxy.url, ticker=False)):
        await eventually(lambda: sample("gauges_read_timestamp_seconds", schema="cut_off"))
        proxy.black_hole()
        assert b'elements_gauges_read_timestamp_seconds{schema="cut_off"}' in library.generate_latest()


def test_an_idle_replica_has_statements_to_spare(library):
    from elements_cron.admin import metrics

    surveys = 60 / Settings().poll_interval.total_seconds()
    assert surveys + 60 / metrics.REFRESH_SECONDS <= 6


async def test_the_manuals_multiprocess_recipe(processes, database_url, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs/monitoring.md").read_text(), re.DOTALL)
    index = """
        from elements_cron import App
        app = App()
        app.cron("every second", "beat", lambda: None)
    """
    (tmp_path / "index.py").write_text(dedent(index) + next(block for block in blocks if "multiprocess" in block))
    (folder := tmp_path / "metrics").mkdir()
    env = {"DATABASE_URL": database_url, "PROMETHEUS_MULTIPROC_DIR": folder}
    # The process that is scraped runs no task, so the count can only come from the other.
    processes.uvicorn("index:app", env=env)
    scraped = await processes.uvicorn("index:app", env=env | {"ELEMENTS_TICKER": "off"}).ready(60)

    async def complete():
        text = (await client.get(f"{scraped.url}/metrics/")).text
        return re.search(r'status="succeeded"} [1-9]', text) and 'elements_task_paused{name="beat"' in text

    async with httpx2.AsyncClient(trust_env=False, timeout=30) as client:
        await eventually(complete, 60)
