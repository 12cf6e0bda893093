"""`process=True`."""

import asyncio
import os
import signal
import subprocess
import sys
from decimal import Decimal

import pytest

from elements_cron import Cron, Job, JobFailed
from elements_cron.jobs.child_process import parent
from tests.support.apps import until_job
from tests.support.waiting import eventually
from tests.values.child_app import Does, Hasty, Noted, Totals


@pytest.fixture
def result(cron, clock):
    async def result(job):
        job_id = await job.schedule()
        await clock.advance()
        return await cron.jobs.result(job_id)

    return result


def is_alive(pid):
    """An orphan that nothing has waited for yet is dead too."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


async def pids_in(path):
    return list(map(int, (await eventually(lambda: path.exists() and path.read_text(), 60)).split()))


async def until_gone(pids):
    await eventually(lambda: not any(map(is_alive, pids)), message=f"one of {pids} lives on")


async def test_one_child_serves_job_after_job_whatever_they_raise(cluster, cron, clock, result):
    child = await result(Does(what="pid"))
    assert child != os.getpid()
    assert await result(Totals(amounts=["1.10", "2"])) == (Decimal("3.10"), child)

    forwarded = await result(Does(what="call_back", argument=cluster.url))
    assert [job.fields["text"] for job in await cron.jobs.list(Noted)] == ["forwarded", "committed"]
    assert (await cron.jobs.result(forwarded))["data"] == {"from": "child"}

    for argument, raised, message, state in [
        ("plain", KeyError, "gone", "pending"),
        ("final", JobFailed, "no use", "failed"),
        ("awkward", RuntimeError, "Awkward: 7: odd", "pending"),
        ("awkward and final", JobFailed, "AwkwardAndFinal: 7: odd", "failed"),
        ("exit", SystemExit, "3", "pending"),
    ]:
        job_id = await Does(what="fail", argument=argument).schedule()
        with pytest.raises(raised, match=message):
            await clock.advance()
        job = await cron.jobs.get(job_id)
        assert (job.state, 'child_app.py", line' in job.error, "in fail\n" in job.error) == (state, True, True)
    with pytest.raises(AttributeError, match="state stays in the worker"):
        await result(Does(what="state"))
    with pytest.raises(JobFailed, match="returned a coroutine"):
        await result(Does(what="awaited"))
    with pytest.raises(ValueError, match="succeeded, but its result was not saved"):
        await result(Does(what="unsavable"))

    job_id = await Does(what="context").schedule(repeat="every minute", key="k")
    await clock.advance("1m")
    id, attempt, version, key, *rest = (await cron.jobs.list(Noted))[0].fields["text"].split()
    assert (int(id), attempt, version, len(key)) == (job_id, "1", "1", 36)
    assert rest == ["False", "2026-01-01", "12:01:00+00:00", "1"]
    assert await result(Does(what="pid")) == child


async def test_a_crash_or_a_timeout_costs_only_that_attempt(cron, clock, result, tmp_path, monkeypatch):
    with pytest.raises(parent.ProcessDied, match="exited with 3"):
        await result(Does(what="crash"))
    with monkeypatch.context() as slowly, pytest.raises(TimeoutError):
        slowly.setenv("SECONDS_TO_IMPORT", "1")  # Which is the job's whole timeout, and must not count.
        await result(Hasty(what="hold_the_gil", argument=str(tmp_path / "pids")))
    child, helper = await pids_in(tmp_path / "pids")
    assert not is_alive(child)
    await until_gone([helper])
    assert [(job.state, job.attempts) for job in await cron.jobs.list()] == [("pending", 1)] * 2

    idle = await result(Does(what="pid"))
    os.kill(idle, signal.SIGKILL)
    await until_gone([idle])
    monkeypatch.setattr(parent, "LONGEST_IDLE", 0)
    await until_gone([await result(Does(what="pid"))])


async def test_children_are_killed_by_a_cancel_and_die_with_their_worker(processes, database_url, db, tmp_path):
    worker = processes.elements("worker", "tests.values.child_app:app", env={"DATABASE_URL": database_url})
    async with (cron := Cron(database_url=database_url)).connect():
        cancelled, _ = await Job.schedule_many(Does(what="hold_the_gil", argument=str(tmp_path / n)) for n in "ab")
        first, second = await asyncio.gather(pids_in(tmp_path / "a"), pids_in(tmp_path / "b"))
        await cron.jobs.cancel(cancelled)
    await until_gone(first)
    assert all(map(is_alive, second))
    os.kill(worker.pid, signal.SIGKILL)
    await until_gone(second)


SCRIPT = """
import uvicorn
from elements_cron import Job
from tests.values.child_app import app, finish_when_told

class InScript(Job, process=True):
    argument: str

    def run(self):
        return finish_when_told(self)

if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=0)
"""


async def test_a_script_s_own_job_drains_though_every_process_is_told_to_stop(processes, database_url, db, tmp_path):
    class InScript(Job):
        argument: str

        def run(self): ...

    (tmp_path / "main.py").write_text(SCRIPT)
    env = {"DATABASE_URL": database_url, "ELEMENTS_WORKER": "on", "ELEMENTS_DRAIN_TIMEOUT": 60}
    server = processes.start([sys.executable, "main.py"], env)
    async with Cron(database_url=database_url).connect():
        job_id = await InScript(argument=str(tmp_path / "pid")).schedule()
    (child,) = await pids_in(tmp_path / "pid")
    os.kill(child, signal.SIGTERM)
    server.terminate()
    await server.logged("Waiting for application shutdown")
    (tmp_path / "pid").unlink()
    assert (await until_job(db, job_id, "succeeded"))["attempts"] == 1
    await server.exited()
    assert not is_alive(child)


def test_a_class_that_no_child_could_run_is_refused():
    with pytest.raises(TypeError, match="without `async`"):

        class Awaited(Job, process=True):
            async def run(self): ...

    with pytest.raises(TypeError, match="outside any function"):

        class Local(Job, process=True):
            def run(self): ...


async def test_a_child_that_asks_to_retry_later_uses_no_attempt_and_enqueues_once(cron, clock, tmp_path):
    job_id = await Does(what="enqueue_and_put_off", argument=str(tmp_path / "ready")).schedule()
    await clock.advance("11m")
    (tmp_path / "ready").touch()
    await clock.advance("5m")
    assert (await cron.jobs.get(job_id)).state == "succeeded"
    assert len(await cron.jobs.list(Noted)) == 1
