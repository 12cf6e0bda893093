"""Real workers that are killed, frozen and drained, and a Postgres that crashes."""

import asyncio
from datetime import timedelta

import asyncpg
import pytest

from elements_cron import Cron, Job, sql
from tests.jobs.worker_app import Bystander, Freezer, Gated, HandledKiller, Killer, OneShot, Quick, QuickMail, Sleeper
from tests.support.apps import until_job
from tests.support.waiting import eventually

TABLES = """
    create table ledger (id serial, event text, pid integer, at timestamptz default clock_timestamp());
    create table gates (name text);
"""


@pytest.fixture
async def connected(database_url, db):
    await db.execute(TABLES)
    async with Cron(database_url=database_url).connect():
        yield


@pytest.fixture
def worker(processes, database_url):
    async def start(*arguments, **env):
        env = {"DATABASE_URL": database_url, "ELEMENTS_LEASE": 2, "ELEMENTS_POLL_INTERVAL": "1h"} | env
        process = processes.elements("worker", "tests.jobs.worker_app:app", *arguments, env=env)
        await process.logged("is ready", 60)
        return process

    return start


async def ledger(db, at_least=0):
    query = "select event, pid, at from ledger where (select count(*) from ledger) >= $1 order by id"
    return await eventually(lambda: db.fetch(query, at_least), 30, f"the ledger has under {at_least} rows")


async def events(db):
    return [(row["event"], row["pid"]) for row in await ledger(db)]


async def failures(db):
    return [row["status"] for row in await db.fetch("select status from elements.job_errors order by id")]


async def test_a_killed_worker_s_job_runs_again(connected, db, worker):
    first = await worker()
    job_id = await Gated().schedule()
    await ledger(db, 1)
    second = await worker()
    first.kill()
    await sql("insert into gates values ('attempt 2')")
    assert (await until_job(db, job_id, "succeeded"))["attempts"] == 2
    assert await events(db) == [("started", first.pid), ("started", second.pid), ("finished", second.pid)]
    assert await failures(db) == ["lost"]


async def test_a_frozen_worker_cannot_overwrite_the_new_owner(connected, db, worker):
    first = await worker()
    job_id = await Gated().schedule()
    await ledger(db, 1)
    first.freeze()
    await sql("insert into gates values ('attempt 1')")
    second = await worker()
    await ledger(db, 2)
    first.thaw()
    await first.logged("was cancelled or taken over")
    assert await db.fetchval("select state from elements.jobs") == "running"
    assert await db.fetch("select 1 from elements.job_journal") == []
    await sql("insert into gates values ('attempt 2')")
    assert (await until_job(db, job_id, "succeeded"))["worker"].endswith(f":{second.pid}")
    assert await failures(db) == ["lost"]


async def test_a_job_that_kills_its_workers_ends_failed(connected, db, worker):
    await asyncio.gather(worker(), worker(), worker())
    job = await until_job(db, await Killer().schedule(), "failed")
    assert "it died" in job["error"]
    assert (len(await ledger(db)), await failures(db)) == (2, ["lost", "lost"])


async def test_a_death_is_held_only_against_the_sole_suspect_whose_on_failure_hears_of_it(connected, db, worker):
    killer, *bystanders = await Job.schedule_many([HandledKiller(), *[Bystander()] * 5])
    assert await (await worker()).exited() != 0
    await sql("insert into gates values ('bystanders')")
    await worker()
    await ledger(db, 2)
    await worker()
    await until_job(db, killer, "failed")
    assert min([(await until_job(db, each, "succeeded"))["attempts"] for each in bystanders]) > 1
    assert "it died" in (await ledger(db, 3))[2]["event"]


async def test_a_frozen_worker_s_atomic_step_is_rolled_back_and_holds_nothing_up(connected, db, worker):
    first = await worker()
    job_id = await Freezer().schedule()
    await until_job(db, job_id, "running")
    second = await worker()
    await until_job(db, job_id, "succeeded")
    first.thaw()
    await first.logged("was cancelled or taken over")
    assert await events(db) == [("recorded", second.pid)]


async def test_a_clean_shutdown_drains_and_uses_no_attempt(connected, db, worker):
    impatient = await worker(ELEMENTS_DRAIN_TIMEOUT=0.1)
    job_id = await Gated().schedule()
    await ledger(db, 1)
    impatient.terminate()
    assert await impatient.exited() == 0
    assert (await until_job(db, job_id, "pending"))["attempts"] == 0

    patient = await worker(ELEMENTS_DRAIN_TIMEOUT=60)
    await ledger(db, 2)
    patient.terminate()
    await patient.logged("is stopping")
    too_late = await Quick().schedule(delay=0.2)
    await sql("insert into gates values ('attempt 1')")
    assert await patient.exited() == 0
    assert (await until_job(db, job_id, "succeeded"))["attempts"] == 1
    assert (await until_job(db, too_late, "pending"))["attempts"] == 0
    assert await failures(db) == []


async def test_a_worker_leaves_unknown_jobs_and_other_queues_alone(connected, db, worker):
    class FromNewRelease(QuickMail):
        pass

    await Job.schedule_many([FromNewRelease(), *[Quick()] * 2000])
    await worker("--queue", "mail")
    await until_job(db, await QuickMail().schedule(), "succeeded")
    assert await db.fetchval("select count(*) from elements.jobs where state = 'pending' and attempts = 0") == 2001


async def test_a_wait_outlasts_every_worker_and_a_crash_of_postgres(own_cluster, worker):
    first = await worker(DATABASE_URL=own_cluster.url)
    own_cluster.execute(TABLES)
    async with Cron(database_url=own_cluster.url).connect():
        job_id = await Sleeper(seconds=3).schedule()
        await eventually(lambda: sql("select 1 from elements.job_journal where kind = 'wait'"))
    first.kill()
    own_cluster.crash()
    own_cluster.start()
    await worker(DATABASE_URL=own_cluster.url)
    db = await asyncpg.connect(own_cluster.url)
    await until_job(db, job_id, "succeeded")
    before, after = await ledger(db)
    await db.close()
    assert (before["event"], after["event"]) == ("before", "after")
    assert after["at"] - before["at"] >= timedelta(seconds=3)


async def test_affinity_is_kept_while_the_worker_lives(connected, db, worker):
    workers = {process.pid: process for process in await asyncio.gather(*(worker(ELEMENTS_LEASE=4) for _ in "ab"))}
    await until_job(db, await Sleeper(seconds=0.05, waits=10, affinity=True).schedule(), "succeeded")
    assert len({pid for _, pid in await events(db)}) == 1

    await db.execute("delete from ledger")
    job_id = await Sleeper(seconds=3600, affinity=True).schedule()
    affinity = (await until_job(db, job_id, "waiting"))["affinity"]
    workers.pop((await ledger(db))[0]["pid"]).kill()
    alive_until = await db.fetchval("select alive_until from elements.processes where id = $1", affinity)
    await db.execute("update elements.job_journal set until = now(); update elements.jobs set run_at = now()")
    await db.execute("notify elements_jobs")
    assert (await until_job(db, job_id, "succeeded"))["attempts"] == 1
    _, after = await ledger(db)
    assert after["pid"] in workers
    assert after["at"] > alive_until


async def test_a_one_shot_fires_once_through_a_retry_and_a_crash(connected, db, worker):
    await asyncio.gather(worker(), worker())
    job_id = await OneShot().schedule()
    await until_job(db, job_id, "waiting")
    await db.execute("update elements.jobs set run_at = now(); notify elements_jobs")
    await until_job(db, job_id, "succeeded")
    assert await db.fetchval("select fires from elements.job_timers") == 1
    wakes = [event for event, _ in await events(db)]
    assert wakes == [wakes[0]] * 3
    assert await failures(db) == ["failed", "lost"]
