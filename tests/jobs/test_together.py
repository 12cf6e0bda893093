"""Two workers on the real clock, directly and through PgBouncer."""

import asyncio
import itertools
import threading
import time
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager

import asyncpg
import pytest

from elements_cron import App, Job, JobFailed, Limit
from tests.support.apps import serving, until_job
from tests.support.waiting import eventually

ASLEEP = """
    select count(distinct pid) from pg_locks where locktype = 'advisory' and classid = 'elements.jobs'::regclass
    and objid::integer < 32 and database = (select oid from pg_database where datname = current_database())
"""

busy, peaks, starts, gate = Counter(), Counter(), [], threading.Event()


@pytest.fixture(autouse=True)
def forget():
    for record in (busy, peaks, starts, gate):
        record.clear()
    yield
    gate.set()


class Tenant(Job, name="together: tenant", limits=[Limit(concurrency=1, per="tenant"), Limit(concurrency=3)]):
    tenant: int
    number: int

    async def run(self) -> int:
        starts.append((self.tenant, self.number))
        for key in (self.tenant, "all"):
            busy[key] += 1
            peaks[key] = max(peaks[key], busy[key])
        await eventually(lambda: peaks["all"] >= 3)
        busy.subtract([self.tenant, "all"])
        return self.number


class Paced(Job, name="together: paced", limits=[Limit(rate="4/200ms")]):
    async def run(self):
        starts.append(time.monotonic())


class Parent(Job, name="together: parent"):
    async def run(self) -> int:
        count = (await self.wait(signal="go")).data
        return sum(await self.context.gather(Tenant(tenant=t, number=n) for t in range(5) for n in range(count)))


class Stubborn(Job, name="together: stubborn", limits=[Limit(concurrency=1)]):
    def run(self):
        starts.append(self.context.id)
        self.context.progress_sync(1, note="begun")
        while not gate.wait(0.01):
            busy["knows"] |= self.context.cancelled


class Overdue(Job, name="together: overdue", timeout=0.05, max_attempts=1):
    def run(self):
        gate.wait(60)


class Quick(Job, name="together: quick"):
    ballast: str = ""

    async def run(self) -> int:
        return len(self.ballast)


@asynccontextmanager
async def workers(url, count=2, **settings):
    """With no polling to make up for a lost wake-up."""
    settings = {"worker": True, "ticker": False, "poll_interval": "1h", "only": "together: *"} | settings
    async with AsyncExitStack() as stack:
        apps = [await stack.enter_async_context(serving(App(database_url=url, **settings))) for _ in range(count)]
        yield apps[-1].cron


@pytest.mark.parametrize("route", ["database_url", "pgbouncer_url"])
async def test_a_signal_children_and_limits(route, request, db):
    async with workers(request.getfixturevalue(route)) as cron:
        parent = await Parent().schedule()
        result = asyncio.create_task(cron.jobs.result(parent, timeout=60))
        await until_job(db, parent, "waiting")
        await cron.jobs.signal(parent, "go", 6)
        assert await result == 5 * 15
    assert peaks == {"all": 3} | dict.fromkeys(range(5), 1)
    assert sorted(starts, key=lambda start: start[0]) == list(itertools.product(range(5), range(6)))
    assert await db.fetch("select 1 from elements.job_places union all select 1 from elements.job_partitions") == []


async def test_limits_and_order_hold_while_an_old_snapshot_makes_workers_move_their_rows(database_url, db):
    async with workers(database_url), db.transaction(isolation="repeatable_read"):
        await db.execute("select")
        for first in range(0, 60, 3):
            await Job.schedule_many(Tenant(tenant=t, number=n) for t in range(5) for n in range(first, first + 3))
            await eventually(lambda first=first: len(starts) >= 5 * first)
        await eventually(lambda: len(starts) == 300)
    assert peaks == {"all": 3} | dict.fromkeys(range(5), 1)
    assert sorted(starts, key=lambda start: start[0]) == list(itertools.product(range(5), range(60)))
    assert await db.fetchval("select elements.job_generation()") > 2


async def test_no_window_has_more_starts_than_the_rate(database_url):
    async with workers(database_url):
        await Job.schedule_many(Paced() for _ in range(20))
        await eventually(lambda: len(starts) == 20)
    assert min(later - earlier for earlier, later in zip(starts, starts[4:], strict=False)) >= 0.2


async def test_a_cancelled_thread_keeps_its_place_and_holds_back_its_retry(database_url, db):
    async with workers(database_url, lease=1.5) as cron:
        first, second = await Job.schedule_many([Stubborn(), Stubborn()])
        waiter = asyncio.create_task(cron.jobs.result(first))
        await eventually(lambda: db.fetchval("select progress ->> 'note' from elements.jobs where id = $1", first))
        await cron.jobs.cancel(first)
        with pytest.raises(JobFailed, match="cancelled"):
            await waiter
        await eventually(lambda: busy["knows"])
        await cron.jobs.retry(first)
        since = await db.fetchval("select max(expires_at) from elements.job_leases")
        await eventually(lambda: db.fetchval("select now() > $1::timestamptz + '0.3s'", since))
        assert [(await cron.jobs.get(job_id)).phase for job_id in (first, second)] == ["stopping", "held"]
        assert starts == [first]
        gate.set()
        await cron.jobs.result(first, timeout=30)
        assert starts == [first, second, first]


async def test_a_thread_that_outlasts_the_drain_holds_its_job_back_for_a_lease(database_url, db):
    async with workers(database_url, 1, lease=1.5, drain_timeout=0):
        job_id = await Stubborn().schedule()
        await eventually(lambda: starts)
    left = await db.fetchrow("select * from elements.jobs join elements.job_leases using (token)")
    assert (left["phase"], left["attempts"]) == ("stopping", 0)
    gate.set()
    async with workers(database_url, 1, lease=1.5):
        done = await until_job(db, job_id, "succeeded")
    assert done["attempts"] == 1
    assert done["started_at"] > left["expires_at"]


async def test_a_thread_past_its_timeout_shows_as_overdue(database_url, db, caplog):
    async with workers(database_url, 1):
        job_id = await Overdue().schedule()
        await eventually(lambda: db.fetchval("select overdue_at from elements.jobs"))
        assert "is overdue" in caplog.text
        gate.set()
        await until_job(db, job_id, "failed")
        assert await db.fetchval("select overdue_at from elements.jobs") is None


async def test_large_fields_are_fetched_apart(database_url):
    async with workers(database_url, 1) as cron:
        assert await cron.jobs.result(await Quick(ballast="x" * 900_000).schedule(), timeout=30) == 900_000


async def test_an_enqueue_notifies_only_a_worker_that_is_asleep(database_url, db):
    heard = []
    async with App(database_url=database_url).cron.connect():
        await db.add_listener("elements_jobs", lambda *notice: heard.append(notice[-1]))
        await Quick().schedule()
        await db.execute("notify elements_jobs, 'marker'")
        assert await eventually(lambda: heard) == ["marker"]
    async with workers(database_url, 1) as cron:
        await until_job(db, 1, "succeeded")
        await eventually(lambda: db.fetchval(ASLEEP))
        await cron.jobs.result(await Quick().schedule(), timeout=30)
        await eventually(lambda: "together: quick" in heard)


async def test_an_enqueue_that_notified_nobody_is_found(database_url, db):
    async with App(database_url=database_url).cron.connect():
        await db.execute("begin")
        silent = await Quick().schedule(connection=db)
    async with workers(database_url) as cron:
        other = await asyncpg.connect(database_url)
        await eventually(lambda: other.fetchval(f"select ({ASLEEP}) = 2"))
        await other.close()
        await cron.jobs.result(await Quick().schedule(), timeout=30)
        await db.execute("commit")
        await cron.jobs.result(silent, timeout=30)


async def test_no_wake_up_is_lost_in_a_crowd(database_url, db):
    async def client(cron):
        for _ in range(15):
            await cron.jobs.result(await Quick().schedule(), timeout=30)

    async with workers(database_url) as cron:
        await asyncio.gather(*(client(cron) for _ in range(6)))
    assert await db.fetchval("select count(*) from elements.jobs where state = 'succeeded'") == 90
