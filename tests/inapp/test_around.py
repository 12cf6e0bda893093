"""`@cron.around`."""

import threading
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated

import pytest
from fastapi import Depends

from elements_cron import Job, JobFailed, sql
from elements_cron.testing import harness

bound = ContextVar("bound", default=None)


class Naps(Job, name="around: naps", max_attempts=1):
    fails: bool = False

    async def run(self):
        await self.wait("1m")
        if self.fails:
            raise KeyError("no luck")


async def test_it_wraps_tasks_and_each_stretch_of_a_job_and_sees_only_real_errors(cron, clock_start, seen):
    @cron.around
    async def watch(run):
        try:
            yield
        except BaseException as error:
            seen.append((run.name, type(error)))  # And hides it, to no effect.
        else:
            seen.append((run.kind, run.name, run.id, run.job, run.tick and run.tick.scheduled_at.minute))

    cron("5 * * * *", "claimed", lambda: None)
    cron("6 * * * *", "everywhere", lambda: None, every_replica=True)
    async with harness(cron, clock_start) as clock:
        job_id = await Naps(fails=True).schedule()
        with pytest.raises(KeyError):
            await clock.advance("1m")
        await clock.advance("5m")
        job = await cron.jobs.get(job_id)
    assert seen == [
        ("job", "around: naps", job_id, Naps(fails=True), None),
        ("around: naps", KeyError),
        ("task", "claimed", 1, None, 5),
        ("task", "everywhere", 0, None, 6),
    ]
    assert job.state == "failed"
    assert "in watch" not in job.error


async def test_a_job_that_is_declared_as_a_task_shows_its_tick(cron, clock_start, seen):
    @cron.around
    def note(run):
        seen.append((run.kind, run.tick.scheduled_at.hour))
        yield

    @cron("every hour")
    class Hourly(Job, name="around: hourly"):
        async def run(self): ...

    async with harness(cron, clock_start) as clock:
        await clock.advance("1h")
    assert seen == [("task", 13), ("job", 13)]


async def test_a_plain_one_shares_the_runs_thread_and_its_variables_reach_dependencies(cron, seen):
    @cron.around
    def binds(run):
        token = bound.set(run.name)
        seen.append(threading.current_thread())
        yield
        seen.append(threading.current_thread())
        bound.reset(token)

    @cron.around
    async def outside(run):
        seen.append(bound.get())
        yield

    async def name():
        return bound.get()

    async def on_the_loop():
        seen.append(bound.get())

    class InAThread(Job):
        def run(self, name: Annotated[str, Depends(name)]):
            seen.append((name, threading.current_thread()))

    cron("every hour", "async", on_the_loop)
    cron("every hour", "lambda", lambda: on_the_loop())
    async with harness(cron) as clock:
        await InAThread().schedule()
        await clock.advance("1h")
    own, loop, other = seen[1], threading.current_thread(), seen[-1]
    assert loop not in (own, other)
    assert seen == [None, own, ("InAThread", own), own, None, loop, "async", loop, None, other, "lambda", other]


def never_yields(run):
    if run.name != "bad":
        yield


async def yields_twice(run):
    yield
    if run.name == "bad":
        yield


def exits(run):
    if run.name == "bad":
        raise SystemExit(3)
    yield


async def refuses_afterwards(run):
    yield
    if run.name == "bad":
        raise JobFailed("refused")


@pytest.mark.parametrize(
    ("around", "message"),
    [
        (never_yields, "never_yields ended with no yield"),
        (yields_twice, "yields_twice yielded twice"),
        (exits, "3"),
        (refuses_afterwards, "refused"),
    ],
)
async def test_one_that_goes_wrong_fails_only_that_run(cron, around, message):
    finished = []
    cron.around(around)
    cron.on_finish(finished.append)
    for name in ("bad", "good"):
        cron("every hour", name, lambda: None)
    async with harness(cron) as clock:
        with pytest.raises(BaseException, match=message):
            await clock.advance("1h")
    assert sorted((run.name, run.status) for run in finished) == [("bad", "failed"), ("good", "succeeded")]


async def test_it_is_inside_an_atomic_tasks_transaction(cron, seen):
    @cron.around
    async def sets_the_tenant(run):
        await sql("set local app.tenant = 'acme'")
        yield

    @cron("every hour", atomic=True)
    async def reads():
        seen.extend(await sql("show app.tenant"))

    async with harness(cron) as clock:
        await clock.advance("1h")
    assert seen == [("acme",)]


@pytest.mark.parametrize("wrong", [lambda run: None, contextmanager(exits), (lambda: (yield))])
def test_anything_but_a_generator_of_the_run_is_refused(cron, wrong):
    with pytest.raises(TypeError, match=r"@cron\.around"):
        cron.around(wrong)
