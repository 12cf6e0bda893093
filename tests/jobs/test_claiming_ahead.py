"""A worker whose jobs are quick claims more than it has slots for."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from elements_cron import App, Job, Limit
from elements_cron.jobs.working import slots
from elements_cron.jobs.working.worker import Worker
from tests.support.apps import QUICK, serving
from tests.support.waiting import eventually

STATES = "select state, attempts, count(*) from elements.jobs where name = $1 group by 1, 2"
LARGEST_CLAIM = "select max(count) from (select count(*) from elements.jobs group by token) claims"

started, running, let_go = [], set(), []


class Quick(Job, name="ahead: quick", priority=1):
    async def run(self):
        running.add(self.context.id)
        started.append((self.context.id, len(running)))
        await asyncio.sleep(0)
        running.remove(self.context.id)


class Urgent(Quick, name="ahead: urgent", priority=2): ...


class Slow(Job, name="ahead: slow"):
    async def run(self):
        started.append(self.context.id)
        await eventually(lambda: let_go, 100)


class SlowAndLimited(Slow, name="ahead: limited", limits=[Limit(concurrency=50)]): ...


@pytest.fixture(autouse=True)
async def app(database_url, monkeypatch):
    monkeypatch.setattr(slots, "_LATELY", 60)  # On a busy machine no job is quick.
    for record in (started, running, let_go):
        record.clear()
    async with serving(App(database_url=database_url, **QUICK, worker=False, ticker=False, only="ahead: *")) as app:
        yield app


@asynccontextmanager
async def working(app, concurrency):
    await (worker := Worker(app.cron._lifecycle.connected(), concurrency)).start()
    try:
        yield worker
    finally:
        let_go.append(True)
        await worker.stop()


async def until_states(db, job_class, expected):
    async def fits():
        rows = await db.fetch(STATES, job_class.__job_options__.name)
        return {(state, attempts): count for state, attempts, count in rows} == expected

    await eventually(fits)


@pytest.mark.parametrize("concurrency", [1, 3])
async def test_jobs_start_in_order_and_never_more_at_once_than_it_has_slots(app, db, monkeypatch, concurrency):
    monkeypatch.setattr(slots, "_PATIENCE", 60)
    later, first = await Job.schedule_many([Quick()] * 100), await Job.schedule_many([Urgent()] * 50)
    async with working(app, concurrency):
        await until_states(db, Quick, {("succeeded", 1): 100})
    assert [job_id for job_id, _ in started] == first + later
    assert max(at_once for _, at_once in started) == concurrency
    assert (await db.fetchval(LARGEST_CLAIM) > concurrency) == (concurrency > 1)


@pytest.mark.parametrize("slow", [Slow, SlowAndLimited])
async def test_jobs_that_find_no_slot_are_handed_back_with_nothing_on_their_record(app, db, monkeypatch, caplog, slow):
    await Job.schedule_many([Quick()] * 30 + [slow()] * 20)
    async with working(app, 2):
        await eventually(lambda: db.fetchval("select bool_and(token is not null) from elements.jobs"))
        monkeypatch.setattr(slots, "_LATELY", 0)
        await until_states(db, slow, {("running", 1): 2, ("pending", 0): 18})
        assert await db.fetchval("select count(*) from elements.job_places") == 2 * (slow is SlowAndLimited)
        let_go.append(True)
        await until_states(db, slow, {("succeeded", 1): 20})
    assert len(started) == 50
    assert not await db.fetch("select 1 from elements.job_errors") and not caplog.records


async def test_a_shutdown_hands_them_back_at_once(app, db, monkeypatch):
    monkeypatch.setattr(slots, "_PATIENCE", 600)
    await Job.schedule_many([Quick()] * 30 + [Slow()] * 20)
    async with working(app, 2) as worker:
        await until_states(db, Slow, {("running", 1): 20})
        await eventually(lambda: len(started) == 32)
        worker.stop_claiming()
        await until_states(db, Slow, {("running", 1): 2, ("pending", 0): 18})
    assert len(started) == 32


async def test_one_that_is_cancelled_while_it_waits_does_not_start(app, db, monkeypatch):
    monkeypatch.setattr(slots, "_PATIENCE", 600)
    *_, last = await Job.schedule_many([Quick()] * 30 + [Slow()] * 5)
    async with working(app, 2) as worker:
        await until_states(db, Slow, {("running", 1): 5})
        await app.cron.jobs.cancel(last)
        leases = worker.runtime.keeper.leases
        await eventually(lambda: any(each.holds[last].gone for each in list(leases.values()) if last in each.holds))
        let_go.append(True)
        await until_states(db, Slow, {("succeeded", 1): 4, ("cancelled", 1): 1})
    assert last not in started
