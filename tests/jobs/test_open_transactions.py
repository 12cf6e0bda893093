"""A user's open transaction holds up only the job that it cancels or replaces. Real workers, on the real clock."""

import asyncio
from contextlib import asynccontextmanager

import asyncpg
import pytest

from elements_cron import App, Job, Limit, sql
from tests.support.apps import serving, until_job
from tests.support.waiting import eventually

started, heard, let_go = [], [], set()


@pytest.fixture(autouse=True)
def forget():
    for record in (started, heard, let_go):
        record.clear()


async def query():
    await sql("select 1")


class Gated(Job, name="open: gated"):
    label: str = ""

    async def run(self):
        await self.step(started.append, self.label)
        await eventually(lambda: self.label in let_go or not self.label, 100)
        await self.step(query)


class Alone(Gated, name="open: alone", limits=[Limit(concurrency=1)]):
    pass


class Waiter(Gated, name="open: waiter"):
    async def run(self):
        await super().run()
        await self.cron("1h")
        await self.context.gather([])
        await self.wait(signal="never")


class Listener(Job, name="open: listener"):
    async def run(self):
        await self.context.listen("event")
        if signal := self.context.signal:
            heard.append(signal.data)


class Family(Job, name="open: family"):
    labels: list[str]

    async def run(self):
        await self.context.gather([Alone(label=label) for label in self.labels])


class Dawdler(Job, name="open: dawdler"):
    again: bool = False

    async def run(self):
        await eventually(lambda: "gather" in let_go)
        try:
            await self.context.gather([] if self.again else [Listener()])
        finally:
            await eventually(lambda: "sleep" in let_go)


@pytest.fixture
async def jobs(database_url):
    """With no polling to make up for a lost wake-up, and a pool that one blocked statement would fill."""
    settings = {"worker": True, "ticker": False, "poll_interval": "1h", "only": "open: *", "pool_size": 1, "lease": 2}
    async with serving(App(database_url=database_url, drain_timeout=0, **settings)) as app:
        yield app.cron.jobs


@pytest.fixture
def begun(database_url):
    @asynccontextmanager
    async def begin():
        connection = await asyncpg.connect(database_url)
        try:
            await connection.execute("set lock_timeout = '10s'; begin")
            yield connection
            if connection.is_in_transaction():
                await connection.execute("commit")
        finally:
            connection.terminate()

    return begin


async def test_a_job_goes_on_and_keeps_its_lease_while_it_is_signalled(jobs, db, begun):
    job_id = await Alone(label="long").schedule()
    await eventually(lambda: started)
    async with begun() as user:
        await jobs.signal(job_id, "noise", connection=user)
        await eventually(lambda: db.fetchval("select started_at < now() - interval '2.2 s' from elements.jobs"))
        let_go.add("long")
        assert (await until_job(db, job_id, "succeeded"))["attempts"] == 1


async def test_senders_wait_for_nobody_and_each_signal_is_taken_once_it_has_committed(jobs, begun):
    ids = await Job.schedule_many([Listener(), Listener()])
    async with begun() as slow:
        async with begun() as quick:
            for user, name, order in ((slow, "slow", ids), (quick, "quick", ids[::-1])):
                for job_id in order:
                    await jobs.signal(job_id, "event", name, connection=user)
                    await jobs.signal(job_id, "event", "once", idempotency_key="k", connection=user)
        await eventually(lambda: len(heard) == 4)
    await asyncio.gather(*(jobs.signal(job_id, "event", "last") for job_id in ids))
    await eventually(lambda: heard.count("last") == 2)
    assert sorted(heard) == sorted(["slow", "quick", "once", "last"] * 2)


@pytest.mark.parametrize("action", ["signal", "cancel", "replace"])
async def test_running_jobs_that_it_has_touched_give_up_their_slots_and_connections(jobs, db, begun, action):
    ids = [await Waiter(label="busy").schedule(key=str(n)) for n in range(10)]
    await eventually(lambda: len(started) == 10)
    async with begun() as user:
        for number, job_id in enumerate(ids):
            if action == "replace":
                await Waiter().schedule(key=str(number), replace=True, connection=user)
            else:
                await getattr(jobs, action)(job_id, *["noise"] * (action == "signal"), connection=user)
        let_go.add("busy")
        await until_job(db, await Gated().schedule(), "succeeded")
        await user.execute("rollback")
    assert {(await until_job(db, job_id, "waiting"))["attempts"] for job_id in ids} == {1}


@pytest.mark.parametrize("cancelled", ["running", "held"])
async def test_cancelling_a_child_under_a_limit_holds_up_neither_the_class_nor_its_siblings(jobs, db, begun, cancelled):
    parent = await Family(labels=["running", "held", "", ""]).schedule()
    await eventually(lambda: started)
    async with begun() as user:
        await jobs.cancel(parent + (1 if cancelled == "running" else 2), connection=user)
        let_go.update(["running", "held"])
        await until_job(db, parent + 4, "succeeded")
        await until_job(db, await Alone().schedule(), "succeeded")
    assert "1 of 4 children failed" in (await until_job(db, parent, "failed"))["error"]


async def test_cancelling_a_parent_does_not_wait_for_a_child_and_reaches_it_later(jobs, db, begun):
    parent = await Family(labels=["first", "second"]).schedule()
    await eventually(lambda: started)
    async with begun() as user:
        await jobs.signal(parent + 2, "noise", connection=user)
        await jobs.cancel(parent + 2, connection=user)
        assert (await asyncio.wait_for(jobs.cancel_all(Family), 10)).done == 1
        assert not await jobs.cancel(parent, connection=user)
        await user.execute("rollback")
    await until_job(db, parent + 2, "cancelled")
    assert started == ["first"]


async def test_a_parent_that_is_replaced_while_a_child_is_locked_holds_up_no_worker(jobs, db, begun):
    let_go.add("gather")
    parent = await Dawdler().schedule(key="k")
    await until_job(db, parent + 1, "waiting")
    async with begun() as user:
        await jobs.cancel(parent + 1, connection=user)
        await Dawdler(again=True).schedule(key="k", replace=True)
        let_go.add("sleep")
        await until_job(db, parent, "succeeded")
        await user.execute("rollback")
    await until_job(db, parent + 1, "cancelled")


async def test_children_that_a_cancel_could_not_see_are_cancelled_when_the_attempt_ends(jobs, db, begun):
    await until_job(db, parent := await Dawdler().schedule(), "running")
    async with begun() as user:
        await jobs.cancel(parent, connection=user)
        let_go.update(["gather", "sleep"])
        await until_job(db, parent + 1, "waiting")
    await until_job(db, parent + 1, "cancelled")
