"""A worker inside the web process, on the real clock."""

import asyncio
import itertools
import logging
from contextlib import asynccontextmanager

import asyncpg
import pytest

from elements_cron import App, Job, sql, transaction
from elements_cron.jobs.working.worker import Worker
from tests.support.apps import QUICK, register_worker, serving, until_job
from tests.support.waiting import eventually

WAITED_FOR = "select true from pg_locks where not granted and pg_backend_pid() = any(pg_blocking_pids(pid))"
HAS_LOOKED = """
    select 1 from pg_stat_activity where datname = current_database() and state = 'idle' and query ~ 'jobs_[e]xchange'
"""

started, stopped, let_go = [], [], set()


@pytest.fixture(autouse=True)
def forget():
    for record in (started, stopped, let_go):
        record.clear()


class Held(Job, name="in process: held", backoff=0):
    label: int = 0

    async def run(self):
        started.append(self.label)
        try:
            await eventually(lambda: self.label in let_go, 100)
        finally:
            stopped.append(self.label)


class Stepper(Job, name="in process: stepper", timeout=30):
    async def run(self):
        await self.step(started.append, "step")
        await self.cron("1h")
        await self.wait(0.05)
        await self.cancel_cron()


@asynccontextmanager
async def working(url, **settings):
    defaults = QUICK | {"worker": True, "ticker": False, "poll_interval": "1h", "only": "in process: *"}
    async with serving(App(database_url=url, **defaults | settings)) as app:
        yield app.cron


async def test_a_job_that_turns_up_behind_the_bookmark_does_not_wait_for_the_backlog(database_url, db):
    class Endless(Job, name="in process: endless"):
        async def run(self):
            started.append("backlog")
            await Endless().schedule(key=self.context.idempotency_key)

    async with working(database_url):
        await Job.schedule_many(Endless() for _ in range(50))
        await eventually(lambda: len(started) > 100)
        late = await Endless().schedule(delay="1h")
        await db.execute("update elements.jobs set run_at = '-infinity' where id = $1", late)
        await until_job(db, late, "succeeded")


async def test_results_of_any_spelling_arrive_whole(database_url):
    texts = ['a "quoted" word', "back\\slash\\", "{1,2}", "NULL", "", " é\n\t", None]

    class Echo(Job, name='in process: "echo", {\\}'):
        text: str | None

        async def run(self) -> str | None:
            return self.text

    async with working(database_url) as cron:
        ids = await Job.schedule_many(Echo(text=text) for text in texts)
        assert [await cron.jobs.result(job_id, timeout=20) for job_id in ids] == texts


async def test_concurrency_is_bounded(database_url, db):
    async with working(database_url):
        ids = await Job.schedule_many(Held(label=n) for n in range(12))
        await eventually(lambda: len(started) >= 10)
        assert await db.fetchval("select count(*) from elements.jobs where state = 'running'") == 10
        let_go.update(range(12))
        for job_id in ids:
            await until_job(db, job_id, "succeeded")
    assert sorted(started) == list(range(12))


async def test_a_large_concurrency_is_filled_in_batches_and_not_exceeded(database_url, db):
    async with working(database_url, worker=False, lease=30) as cron:
        await Job.schedule_many(Held(label=n) for n in range(400))
        await (worker := Worker(cron._lifecycle.connected(), concurrency=101)).start()
        await eventually(lambda: len(started) >= 101)
        running = "select count(*), count(distinct token) from elements.jobs where state = 'running'"
        assert tuple(await db.fetchrow(running)) == (101, 2)
        let_go.update(range(400))
        await eventually(lambda: db.fetchval("select bool_and(state = 'succeeded') from elements.jobs"))
        await worker.stop()
    assert sorted(started) == list(range(400))


async def test_workers_side_by_side_run_each_job_once(database_url, db):
    let_go.update(range(500))
    async with working(database_url, lease=30), working(database_url, lease=30), working(database_url, lease=30):
        await Job.schedule_many(Held(label=n) for n in range(500))
        await eventually(lambda: db.fetchval("select bool_and(state = 'succeeded') from elements.jobs"), 60)
    assert sorted(started) == list(range(500))


async def test_jobs_and_timers_work_through_pgbouncer(pgbouncer_url, db):
    async with working(pgbouncer_url):
        async with transaction():
            job_id = await Stepper().schedule(key="k")
        await until_job(db, job_id, "succeeded")
    assert started == ["step"]


@pytest.mark.parametrize("marker", [b"jobs_exchange", b"jobs_save", b"every 1 hour", b'"move": "succeed"'])
async def test_a_lost_reply_repeats_nothing(database_url, proxy, db, marker):
    async with App(database_url=database_url).cron.connect():
        job_id = await Stepper().schedule(delay="1h")
    async with working(proxy.url, lease=600):
        await eventually(lambda: db.fetch(HAS_LOOKED))
        await db.execute("update elements.jobs set run_at = now()")
        proxy.lose_reply_to(marker)
        await db.execute("notify elements_jobs")
        assert (await until_job(db, job_id, "succeeded"))["attempts"] == 1
        await eventually(lambda: proxy.lost_replies == 1)
    assert started == ["step"]


async def test_cancel_stops_a_running_attempt(database_url, db):
    async with working(database_url, lease=600) as cron:
        job_id = await Held().schedule()
        await eventually(lambda: started)
        assert await cron.jobs.cancel(job_id)
        await eventually(lambda: stopped)
    assert await db.fetchval("select state from elements.jobs") == "cancelled"


@pytest.mark.parametrize("finishes_meanwhile", [False, True])
async def test_a_transaction_that_locks_a_running_job_harms_no_job(database_url, db, finishes_meanwhile):
    async with working(database_url):
        locked, _ = await Held(label=1).schedule(key="k"), await Held(label=2).schedule()
        await eventually(lambda: len(started) == 2)
        held = db.transaction()
        await held.start()
        await Held(label=9).schedule(key="k", replace=True, connection=db)
        if finishes_meanwhile:
            let_go.add(1)
        renewed = """
            select 1 from elements.jobs join elements.job_leases using (token)
            where id = $1 and started_at < now() - interval '2.2 s' and expires_at > now()
        """
        await eventually(lambda: sql(renewed, locked))
        let_go.update([2, 3])
        await Held(label=3).schedule()
        await eventually(lambda: {2, 3} <= set(stopped))
        await held.rollback()
        let_go.add(1)
        assert (await until_job(db, locked, "succeeded"))["attempts"] == 1
    assert sorted(started) == [1, 2, 3]


async def test_a_claim_that_a_live_worker_has_forgotten_is_reaped(database_url, db):
    let_go.add(0)
    async with working(database_url):
        job_id = await Held().schedule(delay="1h")
        await db.execute("""
            update elements.jobs set phase = 'running', state = 'running', attempts = 1, token = gen_random_uuid(),
                started_at = now(), worker = (select name from elements.processes);
            insert into elements.job_leases select token, (select id from elements.processes), now() from elements.jobs;
            notify elements_jobs
        """)
        assert (await until_job(db, job_id, "succeeded"))["attempts"] == 2


async def test_the_last_of_a_stream_of_updates_is_run(database_url, db):
    let_go.update(range(100))
    async with working(database_url, lease=30):
        for label in range(100):
            job_id = await Held(label=label).schedule(key="k", replace=True)
        await until_job(db, job_id, "succeeded")
    assert started[-1] == 99
    assert started == sorted(set(started))


async def test_scheduling_again_as_turns_fall_due_doubles_no_wake_up(database_url, db):
    class EverySecond(Job, name="in process: every second"):
        version: int

        async def run(self):
            started.append((self.wake.scheduled_at, self.wake.number, self.version))
            await asyncio.sleep(0.2)

    versions = itertools.count()

    async def update():
        await EverySecond(version=next(versions)).schedule(key="k", repeat="every second")
        return len(started) >= 3

    async with working(database_url, lease=30), working(database_url, lease=30):
        await eventually(update, 60)
        last = next(versions) - 1
        await eventually(lambda: started[-1][2] == last)
    instants, numbers, _ = zip(*started, strict=True)
    assert list(instants) == sorted(set(instants))
    assert list(numbers) == list(range(1, len(started) + 1))


async def test_a_timeout_does_not_count_time_spent_waiting(database_url, db):
    class WaitsThenHangs(Job, name="in process: hangs", timeout=1, max_attempts=1):
        async def run(self):
            await self.wait(1.1)
            started.append("woke")
            await asyncio.sleep(100)

    async with working(database_url, lease=30):
        job = await until_job(db, await WaitsThenHangs().schedule(), "failed")
    assert started == ["woke"]
    assert "timeout of 1 second" in job["error"]


async def test_the_worker_prunes(database_url, db):
    let_go.add(0)
    async with working(database_url, retention=0):
        await Held().schedule()
        unfinished = await Held().schedule(delay="1h")
        await eventually(lambda: db.fetchval("select array_agg(id) = array[$1::bigint] from elements.jobs", unfinished))


async def test_the_web_process_says_when_a_due_job_has_no_worker(database_url, caplog):
    caplog.set_level(logging.WARNING)
    async with working(database_url, worker=False, ticker=True, poll_interval=0.2):
        await Held().schedule()
        await eventually(lambda: "'in process: held' is due, and no live worker knows it" in caplog.text)


async def test_errors_in_any_script_are_stored_in_an_sql_ascii_database(cluster):
    class FailsInFrench(Job, name="in process: french", max_attempts=1):
        async def run(self):
            await self.cron("1h", reason="été")
            await self.cancel_cron()
            raise OSError("échec")

    cluster.execute("create database jobs_ascii encoding 'SQL_ASCII' template template0")
    db = await asyncpg.connect(url := cluster.url_of("jobs_ascii"))
    async with working(url):
        assert "échec" in (await until_job(db, await FailsInFrench().schedule(), "failed"))["error"]
    await db.close()
    cluster.drop_database(url)


async def test_a_repeated_claim_waits_for_its_first_try_and_takes_nothing_more(database_url, db):
    claim = """
        select array_agg((job).id) filter (where (job).id is not null)
        from elements.jobs_exchange($1, $1, 'test', '1 hour', $2, null, 0, null, 1, 0, false, null, false, false, false)
    """
    async with App(database_url=database_url).cron.connect():
        await Job.schedule_many(Held(label=n) for n in range(2))
        worker_id = await register_worker(db, Held)
        async with db.transaction():
            taken = await db.fetchval(claim, worker_id, False)
            repeat = asyncio.create_task(sql(claim, worker_id, True))
            await eventually(lambda: repeat.done() or db.fetchval(WAITED_FOR))
        assert (await repeat)[0][0] == taken
