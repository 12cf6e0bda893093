"""The setting `carry`, and the log record of a failure."""

import asyncio
import logging
from contextvars import ContextVar, copy_context
from uuid import uuid4

import psycopg
import pytest

from elements_cron import App, Cron, Job, SetupError
from elements_cron.testing import harness
from tests.support.apps import serving
from tests.support.waiting import eventually

tenant = ContextVar("tenant")
bound = ContextVar("bound", default=None)


class Tells(Job, name="carry: tells"):
    async def run(self):
        return tenant.get("nobody")


class Apart(Job, name="carry: apart", process=True):
    def run(self):
        found = tenant.get("nobody")
        tenant.set("set in the child")
        return [found, Tells().schedule_sync()]


@pytest.fixture
def cron(cluster):
    return Cron(database_url=cluster.url, carry=[tenant])


@pytest.fixture
def records():
    """Each error that is logged, with the variables that a filter would see."""
    found, log = [], logging.getLogger("elements_cron")

    def note(record):
        if record.levelno == logging.ERROR:
            found.append((record, tenant.get(None), bound.get()))
        return True

    log.addFilter(note)
    yield found
    log.removeFilter(note)


async def test_values_reach_each_waking_the_children_and_on_failure(cron, clock, seen):
    class Parent(Job, name="carry: parent", max_attempts=1):
        async def run(self):
            seen.append(tenant.get())
            await self.wait("1m")
            seen.extend(await self.context.gather([Tells()]))
            raise KeyError

        def on_failure(self, error):
            seen.append(tenant.get())

    tenant.set(value := {"zone": "eu", "id": 1e22})
    await Parent().schedule()
    tenant.set("the test's")
    with pytest.raises(KeyError):
        await clock.advance("1m")
    await clock.advance()
    assert repr(seen) == repr([value] * 5)


async def test_a_job_gets_no_value_but_its_own(cron):
    unset = copy_context()
    tenant.set("the worker's")
    async with harness(cron) as clock:
        ids = [await Tells().schedule(key="k")]
        tenant.set("replaced")
        await Tells().schedule(key="k", replace=True)
        ids += await Job.schedule_many([Tells(), Apart()])
        ids += await asyncio.create_task(Job.schedule_many([Tells(), Apart()]), context=unset)
        await clock.advance()
        results = [await cron.jobs.result(job_id) for job_id in ids]
        found = [result[0] if isinstance(result, list) else result for result in results]
        assert found == ["replaced"] * 3 + ["nobody"] * 2
        assert await cron.jobs.result(results[-1][1]) == "set in the child"


async def test_a_process_with_no_running_app_carries_them_too(database_url, db):
    async with (cron := Cron(database_url=database_url, carry=[tenant])).connect():
        pass
    tenant.set("acme")
    with psycopg.connect(database_url) as connection:
        job_id = await Tells().schedule(connection=connection)
    async with serving(App(database_url=database_url, carry=[tenant], worker=True)), cron.connect():
        assert await cron.jobs.result(job_id, timeout=30) == "acme"


@pytest.mark.parametrize(
    ("value", "message"),
    [(uuid4(), "variable 'tenant' would not come back"), ("x" * 10_000, "limit is 10 kB")],
    ids=type,
)
async def test_a_value_that_cannot_be_carried_is_refused_at_the_enqueue(cron, clock, value, message):
    tenant.set(value)
    with pytest.raises(ValueError, match=message):
        await Tells().schedule()
    assert await cron.jobs.list() == []


@pytest.mark.parametrize("wrong", [tenant, ["tenant"], [tenant, ContextVar("tenant")], [1]])
def test_anything_but_variables_with_names_of_their_own_is_refused(wrong):
    with pytest.raises(SetupError, match="carry"):
        Cron(carry=wrong)


async def test_a_failure_is_logged_once_with_its_traceback_and_variables(cron, records, caplog):
    @cron.around
    def binds(run):
        token = bound.set(run.name)
        try:
            yield
        finally:
            bound.reset(token)

    class Breaks(Job, name="carry: breaks", max_attempts=1):
        def run(self):
            raise KeyError("no luck")

    cron("every hour", "divides", lambda: 1 / 0, every_replica=True)
    async with harness(cron) as clock:
        tenant.set("acme")
        await Breaks().schedule()
        for error in (KeyError, ZeroDivisionError):
            with pytest.raises(error):
                await clock.advance("1h")
    found = [(record.exc_info[0], *variables) for record, *variables in records]
    assert found == [(KeyError, "acme", "carry: breaks"), (ZeroDivisionError, None, "divides")]
    assert caplog.text.count('raise KeyError("no luck")') == 1


async def test_a_death_is_logged_with_the_jobs_variables(database_url, db, records):
    async with serving(App(database_url=database_url, carry=[tenant], worker=True, lease=1)):
        tenant.set("acme")
        await Tells().schedule(delay="1h")
        await db.execute("""
            update elements.jobs set phase = 'running', state = 'running', token = gen_random_uuid(), attempts = 1;
            insert into elements.job_leases select token, token, now() from elements.jobs;
            notify elements_jobs
        """)
        [(record, found, _)] = await eventually(lambda: records)
    assert (record.elements_run["status"], found) == ("lost", "acme")
