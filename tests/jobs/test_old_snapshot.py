"""A worker beside a transaction that holds an old snapshot, and so keeps every dead row."""

import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from uuid import uuid4

import asyncpg
import pytest

from elements_cron import App, Job, Limit, transaction
from elements_cron.jobs.finding.directory import CURRENT_JOBS
from elements_cron.jobs.working import cursor as cursor_module
from elements_cron.jobs.working.pace import Pace
from elements_cron.jobs.working.worker import Worker
from elements_cron.runtime.clock import NOT_UNTIL_WOKEN
from tests.jobs.test_cost import EXCHANGE, FILL, Claims, Counted, limited, pages_of
from tests.support.apps import QUICK, serving, until_job
from tests.support.waiting import eventually

FROM_CURSOR = EXCHANGE.replace("upkeep => $7", "upkeep => true, cursor => $7")
FINISH = "update elements.jobs set phase = 'succeeded', state = 'succeeded', finished_at = now() where name = $1"
ENTRIES_READ = """
    select sum(pg_stat_get_xact_tuples_returned(indexrelid))::int from pg_stat_user_indexes
    where relname in ('jobs', 'job_places', 'job_partitions')
"""
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


class Plain(Job, name="old snapshot: plain", backoff=0):
    async def run(self): ...


class Limited(Job, name="old snapshot: limited", limits=[Limit(concurrency=2)]):
    async def run(self): ...


class Revised(Job, name="old snapshot: revised", version=2):
    async def run(self): ...


class Waiting(Job, name="old snapshot: waiting"):
    async def run(self):
        await self.wait("1h", signal="go")


class Stuck(Plain, name="old snapshot: stuck", limits=[Limit(rate="1/day")]): ...


@asynccontextmanager
async def old_snapshot(url):
    connection = await asyncpg.connect(url)
    try:
        await connection.execute("begin isolation level repeatable read; select 1")
        yield connection
    finally:
        await connection.close()


@pytest.fixture
async def cluttered(database_url, db):
    """A worker that has begun to claim from its cursor, and the old snapshot's connection."""
    settings = QUICK | {"worker": False, "ticker": False, "poll_interval": "1h", "only": "old snapshot: *"}
    async with serving(App(database_url=database_url, **settings)) as app, old_snapshot(database_url) as holder:
        await db.execute(FILL, "old snapshot: plain", "pending", "-1 hour", 3000)
        await db.execute(FINISH, "old snapshot: plain")
        await (worker := Worker(app.cron._lifecycle.connected())).start()
        try:
            await eventually(lambda: worker._cursor.instant)
            yield worker, holder
        finally:
            await worker.stop()


async def test_a_claim_from_the_cursor_reads_no_more_as_the_dead_rows_pile_up(database_url, db):
    async def pages(cursor):
        arguments = claims.worker_id, claims.worker_id, None, None, 20, None, cursor
        return min([await pages_of(db, FROM_CURSOR, *arguments) for _ in range(2)])

    async with App(database_url=database_url).cron.connect(), old_snapshot(database_url):
        claims, cursor = await Claims.of(db, Counted), datetime.now(UTC) - timedelta(minutes=1)
        fresh = await pages(cursor)
        await db.execute(FILL, "counted", "pending", "-1 hour", 20_000)
        await claims.take(20_000)
        await db.execute(FINISH, "counted")
        assert await pages(cursor) <= fresh + 10 < await pages(None) / 10


@pytest.mark.parametrize("job_class", [Plain, Limited, Revised])
async def test_jobs_run_whether_they_are_ahead_of_the_cursor_or_behind_it(cluttered, db, job_class):
    worker, _ = cluttered
    await until_job(db, await job_class().schedule(), "succeeded")
    await until_job(db, await job_class().schedule(at=LONG_AGO), "succeeded")
    async with transaction():
        late = await job_class().schedule()
        enqueued_at = await db.fetchval("select clock_timestamp()")

        def is_behind():
            worker.hear("old snapshot: plain")
            return worker._cursor.instant and worker._cursor.instant > enqueued_at

        await eventually(is_behind)
    await until_job(db, late, "succeeded")
    await eventually(lambda: db.fetchval("select count(*) = 0 from elements.job_leases"))


async def test_a_job_that_a_claim_from_close_by_passes_over_still_runs(cluttered, db, monkeypatch):
    worker, _ = cluttered
    for look_behind in worker._watching:  # It would find the job too.
        look_behind.cancel()
    monkeypatch.setattr(cursor_module, "_LAG", timedelta(hours=1))
    monkeypatch.setattr(cursor_module, "_NEAR", timedelta(seconds=1))
    cursor = worker._cursor
    await eventually(lambda: worker.hear() or cursor.current() > cursor.instant + timedelta(seconds=0.5))
    await until_job(db, await Plain().schedule(at=cursor.instant), "succeeded")


def test_a_claim_from_close_by_leaves_the_cursor_alone_and_asks_for_another(monkeypatch):
    def claim(clear_until):
        pace.claim_at = NOT_UNTIL_WOKEN
        request = SimpleNamespace(cursor=cursor.current())
        cursor.move(request, SimpleNamespace(clear_until=clear_until, entries_read=5000))
        return request.cursor

    hour = timedelta(hours=1)
    monkeypatch.setattr(cursor_module, "_LAG", 2 * hour)
    monkeypatch.setattr(cursor_module, "_NEAR", hour)
    cursor = cursor_module.Cursor(None, pace := Pace(None))
    assert (claim(LONG_AGO), pace.claim_at) == (None, NOT_UNTIL_WOKEN)
    assert claim(LONG_AGO + hour) == LONG_AGO - hour
    assert cursor.instant == LONG_AGO - 2 * hour
    assert pace.claim_at <= time.monotonic() + hour.total_seconds()


async def test_a_dead_workers_job_is_taken_over(cluttered, db):
    async with db.transaction():
        job_id = await Plain().schedule(connection=db)
        await db.execute("""
            update elements.jobs set phase = 'running', state = 'running', token = gen_random_uuid(), attempts = 1
            where state = 'pending';
            insert into elements.job_leases select token, token, now() + '0.5 s' from elements.jobs where attempts = 1
        """)
    await until_job(db, job_id, "succeeded")
    assert await db.fetchval("select status from elements.job_errors") == "lost"


async def test_a_claim_that_times_out_for_all_it_must_read_is_repeated_from_the_cursor(cluttered, db):
    worker, _ = cluttered
    # Only a claim with no cursor calls this. The pause stands for millions of dead rows.
    await db.execute("""
        create or replace function elements.jobs_next_deadline(own_id uuid) returns timestamptz language sql
        as 'select null::timestamptz from pg_sleep(2.5)'
    """)
    worker._cursor._move_back(None)
    await eventually(lambda: worker.link.outage)
    await eventually(lambda: not worker.link.outage)
    await until_job(db, await Plain().schedule(), "succeeded")


async def test_the_cursor_goes_with_the_snapshot(cluttered):
    worker, holder = cluttered
    await holder.execute("rollback")
    await eventually(lambda: worker.hear("old snapshot: plain") or not worker._cursor.instant)


async def test_woken_jobs_and_rechecks_cost_a_claim_from_the_cursor_nothing(database_url, db):
    async def pages():
        arguments = claims.worker_id, claims.worker_id, None, None, 20, None, datetime.now(UTC)
        return min([await pages_of(db, FROM_CURSOR, *arguments) for _ in range(2)])

    async with App(database_url=database_url).cron.connect(), old_snapshot(database_url):
        claims = await Claims.of(db, Revised)
        fresh = await pages()
        revised = FILL.replace("(name,", "(least_version, hints, name,")
        revised = revised.replace("select $1", """select 2, '{"expires": 9e9}', $1""")
        await db.execute(revised, "old snapshot: revised", "pending", "1 hour", 10_000)
        await db.execute("select elements.jobs_ask_recheck(id, name) from elements.jobs")
        await db.execute("delete from elements.job_rechecks")
        await db.execute(FINISH, "old snapshot: revised")
        assert await pages() <= fresh + 20


async def test_a_signal_that_commits_behind_the_cursor_wakes_its_job(cluttered, db):
    worker, _ = cluttered
    await until_job(db, job_id := await Waiting().schedule(), "waiting")
    async with transaction():
        await CURRENT_JOBS.signal(job_id, "go")
        sent_at = await db.fetchval("select clock_timestamp()")
        await eventually(lambda: worker.hear() or (worker._cursor.instant or sent_at) > sent_at)
    await until_job(db, job_id, "succeeded")


async def test_a_job_that_is_held_back_expires(cluttered, db):
    await until_job(db, await Stuck().schedule(), "succeeded")
    assert "expired" in (await until_job(db, await Stuck().schedule(expires=1), "failed"))["error"]


@pytest.mark.parametrize("per", [None, "tenant"])
async def test_a_limited_job_costs_no_more_as_the_dead_rows_pile_up(database_url, db, per):
    async def run(rounds):
        """The most index entries that a round has read, and the ids in the order of their starts."""
        most, started = 0, []
        for _ in range(rounds):
            await Job.schedule_many(job(tenant=n % 2) for n in range(10))
            most = max(most, await claims.count(ENTRIES_READ, finish=True))
            assert len(claims.running) == 10
            started += sorted(each["id"] for each in claims.running)
        return most, started

    job = limited(Limit(concurrency=5 if per else 10, per=per))
    async with App(database_url=database_url).cron.connect(), old_snapshot(database_url):
        claims = await Claims.of(db, job)
        await Job.schedule_many(job(tenant=n % 2) for n in range(10))
        (early, first), _, (late, last) = await run(12), await run(30), await run(12)
    assert late <= 1.5 * early
    assert first + last == [*range(1, 121), *range(421, 541)]


async def test_freeing_a_place_costs_no_more_as_the_dead_rows_pile_up(database_url, db):
    async def pages():
        report = "select elements.jobs_report_places(json_build_array(json_build_object('id', 1, 'token', $1::uuid)))"
        await db.execute("analyze elements.job_places")
        return min([await pages_of(db, report, uuid4()) for _ in range(2)])

    await db.execute("set enable_seqscan = off")  # As in the exchange that calls it.
    async with old_snapshot(database_url):
        fresh = await pages()
        await db.execute("""
            insert into elements.job_places (bucket, frees_at, job_id, token, generation)
            select 'a', now(), n, gen_random_uuid(), 1 from generate_series(1, 20000) n;
            delete from elements.job_places where job_id > 2
        """)
        assert await pages() <= fresh + 20


async def test_a_replica_warns_of_jobs_with_no_worker_but_its_ticks_do_not_wait_for_the_search(
    database_url, db, caplog
):
    async with App(database_url=database_url).cron.connect(), old_snapshot(database_url):
        await db.execute(FILL, "counted", "pending", "-1 hour", 30_000)
        await db.execute(FINISH, "counted")
        await db.execute(FILL, "old snapshot: plain", "pending", "-1 hour", 1)
        await db.execute("vacuum elements.jobs")  # It can remove nothing, but counts the dead rows at once.
        async with db.transaction():
            before = await db.fetchval(ENTRIES_READ)
            await db.execute("select elements.cron_peek_at_jobs('1 second')")
            assert await db.fetchval(ENTRIES_READ) - before < 100
        async with serving(App(database_url=database_url, **QUICK | {"worker": False})):
            await eventually(lambda: "'old snapshot: plain' is due, and no live worker knows it" in caplog.text)


async def test_pruning_does_not_read_again_what_it_has_deleted(database_url, db):
    async with old_snapshot(database_url):
        await db.execute(FILL, "counted", "succeeded", "-1 day", 3000)
        await db.execute("update elements.jobs set keep_until = now() - id * interval '1 second'")
        since, entries = LONG_AGO, []
        while since:
            async with db.transaction():
                before = await db.fetchval(ENTRIES_READ)
                since = await db.fetchval("select elements.jobs_prune(100, '1 day', $1)", since)
                entries.append(await db.fetchval(ENTRIES_READ) - before)
    assert await db.fetchval("select count(*) from elements.jobs") == 0
    assert max(entries[-3:]) <= 1.2 * entries[1]


async def test_places_and_a_bulk_enqueue_that_commits_late_reach_the_next_generation(database_url, db):
    busy, rationed, late = limited(Limit(concurrency=10)), *(limited(Limit(rate="1/day"), name=n) for n in "ab")
    async with App(database_url=database_url).cron.connect(), old_snapshot(database_url) as holder:
        claims = await Claims.of(db, busy, rationed, late)
        (late_id,) = await Job.schedule_many([late()], connection=holder)
        _, over_the_rate = await Job.schedule_many([rationed(), rationed()])
        await Job.schedule_many([busy()] * 200)
        while await claims.take(finish=True):
            pass
        assert await db.fetchval("select elements.job_generation()") > 1
        await holder.execute("commit")
        assert [row["id"] for row in await claims.take()] == [late_id]
    assert await db.fetchval("select array_agg(id) from elements.jobs where state = 'pending'") == [over_the_rate]


async def test_a_job_that_is_due_before_the_rest_of_its_partition_goes_first(database_url, db):
    job = limited(Limit(concurrency=1))
    async with App(database_url=database_url).cron.connect():
        claims = await Claims.of(db, job)
        _, last = await Job.schedule_many([job(), job()])
        await claims.take()
        expected = [await job().schedule(at=LONG_AGO), *await Job.schedule_many([job()], at=LONG_AGO), last]
        assert [(await claims.take(finish=True))[0]["id"] for _ in expected] == expected
