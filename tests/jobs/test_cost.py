"""What a claim and an idle worker cost as the table grows, counted in pages, rows and statements."""

import asyncio
import json
from uuid import uuid4

import asyncpg
import pytest

from elements_cron import App, Job, Limit
from tests.support.apps import register_worker, serving
from tests.support.waiting import eventually

FILL = """
    insert into elements.jobs (name, queue, fields, phase, state, run_at, created_at, finished_at, keep_until)
    select $1, 'default', '{}', case $2::text when 'pending' then 'queued' when 'waiting' then 'sleeping' else $2 end,
           $2, now() + $3::text::interval, now(), finished, finished + interval '30 days'
    from generate_series(1, $4), (select case when $2::text = 'succeeded' then now() end) t(finished)
"""
EXCHANGE = """
    select (job).id, (job).fields ->> 'tenant' as tenant, next_due <= now as has_more from elements.jobs_exchange(
        claim => $1, own_id => $2, worker_name => 'test', lease => '1 hour', repeated => false, outcomes => $3,
        outcome_count => 0, places => $4, wanted => $5, largest => 1000, has_limits => true, bookmarks => $6,
        listen => false, insist => false, upkeep => $7)
"""
LAST_TAKEN = """
    select jsonb_build_object(name, jsonb_build_array(1, run_at, id))
    from elements.jobs where state = 'running' order by id desc limit 1
"""
SUCCESS = {"revision": 0, "move": "succeed", "phase": "succeeded", "state": "succeeded", "keep": 60, "ended": True}
ROWS_READ = "select sum(seq_tup_read + idx_tup_fetch)::int from pg_stat_xact_user_tables where relname like $1"
ROWS_WRITTEN = "select sum(n_tup_ins + n_tup_upd + n_tup_del)::int from pg_stat_xact_user_tables"


class Counted(Job, name="counted"):
    async def run(self): ...


def limited(*limits, name="limited", **options):
    class Limited(Job, name=f"cost: {name}", limits=limits, **options):
        tenant: int = 0
        doc: int = 0

        async def run(self): ...

    return Limited


class Claims:
    """Makes a worker's statements. Each writes the success of the jobs that the one before took, if it is told to."""

    def __init__(self, db, worker_id):
        self.db, self.worker_id, self.running = db, worker_id, []

    @classmethod
    async def of(cls, db, *job_classes):
        return cls(db, await register_worker(db, *job_classes))

    async def take(self, wanted=20, *, finish=False, upkeep=False):
        ended = [job | SUCCESS | {"ids": [job["id"]]} for job in self.running] * finish
        news, token = json.dumps(ended) if ended else None, uuid4()
        *rows, last = await self.db.fetch(EXCHANGE, token, self.worker_id, news, news, wanted, None, upkeep)
        self.running = self.running * (not finish) + [{"id": row["id"], "token": str(token)} for row in rows]
        self.has_more = last["has_more"]
        return rows

    async def settle(self):
        while await self.take(1000) or self.has_more:
            pass

    async def pages(self, bookmarks=None):
        arguments = uuid4(), self.worker_id, None, None, 20, bookmarks, False
        return await pages_of(self.db, EXCHANGE, *arguments)

    async def count(self, counter, *arguments, **options):
        async with self.db.transaction():
            before = await self.db.fetchval(counter, *arguments)
            await self.take(**options)
            return await self.db.fetchval(counter, *arguments) - before


@pytest.fixture(autouse=True)
async def connected(database_url):
    async with App(database_url=database_url).cron.connect():
        yield


async def pages_of(db, query, *args):
    plan = json.loads(await db.fetchval(f"explain (analyze, buffers, format json) {query}", *args))[0]["Plan"]
    return plan["Shared Hit Blocks"] + plan["Shared Read Blocks"]


async def pages_of_a_claim(claims):
    for _ in range(2):  # The first call also reads the catalog.
        await claims.db.execute(FILL, "counted", "pending", "0", 10)
        pages = await claims.pages()
        taken = await claims.db.execute("delete from elements.jobs where state = 'running' and name = 'counted'")
        assert taken == "DELETE 10"
    return pages


async def test_a_claim_and_pruning_read_hardly_more_of_a_large_table(db):
    async def grow(rows):
        await db.execute(FILL, "counted", "succeeded", "-1 day", rows)
        await db.execute(FILL, "counted", "waiting", "1 day", rows)
        await db.execute(FILL, "somebody else's backlog", "pending", "-1 day", rows)
        newer = FILL.replace("(name,", "(least_version, name,").replace("select $1", "select 2, $1")
        await db.execute(newer, "counted", "pending", "-1 day", rows)
        prune = "select elements.jobs_prune(500, '90 days')"
        return await pages_of_a_claim(claims), min(await pages_of(db, prune), await pages_of(db, prune))

    claims = await Claims.of(db, Counted)
    small, large = await grow(300), await grow(15_000)
    assert large[0] <= 1.5 * small[0]
    assert large[1] <= small[1] + 5


@pytest.mark.parametrize("per", [None, "tenant"])
async def test_a_claim_does_not_read_jobs_that_are_held_back_or_too_new(db, per):
    async def hold_back(keys):
        await Job.schedule_many(each(tenant=n % keys) for each in (job, newer) for n in range(4 * keys))
        await claims.settle()
        await db.execute("vacuum")
        return await pages_of_a_claim(claims)

    job, newer = (limited(Limit(rate="1/day", per=per), version=version) for version in (1, 2))
    claims = await Claims.of(db, Counted, job)
    few, many = await hold_back(2), await hold_back(500)
    assert many <= 1.5 * few


@pytest.mark.parametrize("reverse", [False, True])
async def test_a_freed_place_costs_the_same_behind_any_backlog_of_a_tenant(db, reverse):
    async def cost_behind(backlog):
        await Job.schedule_many(job(tenant=1, doc=n) for n in range(backlog))
        await claims.settle()
        return await claims.count(ROWS_READ, "job%", finish=True), await claims.count(ROWS_WRITTEN, finish=True)

    job = limited(*[Limit(concurrency=2, per="tenant"), Limit(concurrency=1, per="doc")][:: -1 if reverse else 1])
    claims = await Claims.of(db, job)
    few, many = await cost_behind(20), await cost_behind(1500)
    assert many[0] <= 1.5 * few[0] and many[1] <= 1.5 * few[1]
    assert len(claims.running) == 2


@pytest.mark.parametrize("bulk", [False, True])
async def test_a_tenant_with_many_documents_gets_one_turn_at_a_time(db, bulk):
    job = limited(Limit(concurrency=2, per="tenant"), Limit(concurrency=1, per="doc"))
    claims, jobs = await Claims.of(db, job), [*(job(tenant=1, doc=n) for n in range(30)), job(tenant=2, doc=99)]
    await (Job.schedule_many(jobs) if bulk else Job.schedule_many(jobs, delay=0.001))
    await db.execute("select pg_sleep(0.002)")
    assert [(await claims.take(1, finish=True))[0]["tenant"] for _ in range(3)] == ["1", "2", "1"]


async def test_a_busy_document_does_not_hold_up_its_tenants_others(db):
    job = limited(Limit(concurrency=2, per="tenant"), Limit(concurrency=1, per="doc"))
    ids = await Job.schedule_many([*(job(doc=1) for _ in range(50)), job(doc=2)])
    assert {row["id"] for row in await (await Claims.of(db, job)).take()} == {ids[0], ids[-1]}


async def test_classes_with_limits_and_no_work_cost_what_other_classes_do(db):
    async def cost_among(classes):
        claims = await Claims.of(db, job, *classes)
        await job().schedule()
        return await claims.count(ROWS_READ, "job%", wanted=5) + await claims.count(ROWS_READ, "job%", finish=True)

    job, others = limited(Limit(concurrency=1)), [limited(Limit(concurrency=1), name=n) for n in range(100)]
    assert await cost_among(others) <= await cost_among([]) + 5


async def test_workers_that_disagree_on_a_number_rewrite_nothing(db):
    strict, lax = (limited(Limit(concurrency=most, per="tenant")) for most in (1, 2))
    workers = [await Claims.of(db, job) for job in (strict, lax)]
    await Job.schedule_many(strict(tenant=n % 5) for n in range(200))
    await workers[0].settle()
    assert [await claims.count(ROWS_WRITTEN, upkeep=True) for claims in workers * 2] == [0] * 4
    await db.execute("delete from elements.processes where id = $1", workers[0].worker_id)
    assert len(await workers[1].take(upkeep=True)) == 5


@pytest.mark.parametrize("per", [None, "tenant"])
@pytest.mark.parametrize(("priority", "order"), [(100, "abbbbaa"), (0, "aababab")])
async def test_a_freed_place_goes_to_the_best_job_whichever_worker_would_run_it(db, per, priority, order):
    shared = Limit(concurrency=1, per=per, name=f"cost: shared {per}")
    jobs = {"a": limited(shared, name=f"a {per}"), "b": limited(shared, name=f"b {per}", priority=priority)}
    workers = {name: await Claims.of(db, job) for name, job in jobs.items()}
    await Job.schedule_many(jobs["a"]() for _ in range(10))
    await workers["a"].take()
    await Job.schedule_many(jobs["b"]() for _ in range(4))
    await workers["b"].take()
    started = "a"

    async def one_more():
        nonlocal started
        for name in (started[-1], *workers):  # The worker that frees the place is always the first to ask.
            if await workers[name].take(finish=True):
                started += name
                return True
        return False

    while len(started) < len(order):
        await eventually(one_more)
    assert started == order


async def test_a_place_is_not_kept_for_a_class_that_is_paused_or_has_no_worker(db):
    shared = Limit(concurrency=1, name="cost: kept")
    low, paused, orphaned = (limited(shared, name=f"kept {n}", priority=n) for n in range(3))
    claims, _ = await Claims.of(db, low), await Claims.of(db, paused)
    await db.execute("insert into elements.job_pauses values ($1, now(), 'ada')", paused.__job_options__.name)
    *_, wanted = await Job.schedule_many([paused(), orphaned(), low()])
    assert [row["id"] for row in await claims.take()] == [wanted]


async def test_statistics_of_a_single_partition_do_not_make_a_claim_read_them_all(db):
    job = limited(Limit(rate="1/day", per="tenant"))
    claims = await Claims.of(db, job)
    await Job.schedule_many([job(), job()])
    await claims.take()
    await claims.take(finish=True)
    await db.execute("vacuum analyze")
    await Job.schedule_many(job(tenant=n) for n in range(1, 500))
    await db.execute("discard plans")
    assert await claims.count(ROWS_READ, "job_partitions") <= 5 * 20
    assert await claims.count(ROWS_READ, "jobs") <= 10 * 20


@pytest.mark.parametrize("analysed_while", ["empty", "pending", "running"])
async def test_successes_read_only_their_own_rows(db, analysed_while):
    async def analyse(moment):
        if moment == analysed_while:
            await db.execute("analyze")

    claims = await Claims.of(db, Counted)
    await analyse("empty")
    await db.execute(FILL, "counted", "pending", "0", 3000)
    await analyse("pending")
    await claims.take(2000)
    claims.running.clear()
    await claims.take(20)
    await analyse("running")
    assert await claims.count(ROWS_READ, "jobs", wanted=0, finish=True) <= 3 * 20
    assert await db.fetchval("select count(*) from elements.jobs where state = 'succeeded'") == 20


async def test_a_claim_from_a_bookmark_does_not_read_past_the_jobs_already_taken(database_url, db):
    claims = await Claims.of(db, Counted)
    await db.execute(FILL, "counted", "pending", "0", 20_100)
    old_snapshot = await asyncpg.connect(database_url)
    await old_snapshot.execute("begin isolation level repeatable read; select 1")
    fresh = min([await claims.pages() for _ in range(2)])
    await claims.take(20_000)
    from_the_start = await claims.pages()
    from_the_bookmark = await claims.pages(await db.fetchval(LAST_TAKEN))
    await old_snapshot.close()
    assert await db.fetchval("select array_agg(id order by id) from elements.jobs where state = 'pending'") == [
        *range(20_081, 20_101)
    ]
    assert from_the_bookmark <= 1.5 * fresh < from_the_start


async def test_a_signal_costs_the_same_behind_a_backlog_of_unread_ones(db):
    send = "select elements.jobs_signal($1, null, null, $2, 'null', null, 100000)"
    take = "select elements.job_next_signal($1, '{wanted}', 'infinity')"

    async def pages_behind(unread):
        await db.execute(f"{send} from generate_series(1, $3)", job_id, "other", unread)
        return min([await pages_of(db, send, job_id, "wanted") + await pages_of(db, take, job_id) for _ in range(3)])

    job_id = await Counted().schedule()
    assert await pages_behind(10) * 2 >= await pages_behind(5000)


@pytest.mark.parametrize("timers", [0, 100_000])
async def test_an_idle_worker_sends_nothing_between_polls(database_url, proxy, db, timers):
    await db.execute(FILL, "counted", "waiting", "1 day", timers)
    started_up = """
        select count(*) = 2 from pg_stat_activity
        where datname = current_database() and state = 'idle' and query ~ 'jobs_[e]xchange|jobs_[p]rune'
    """
    app = App(database_url=proxy.url, worker=True, ticker=False, only="counted", lease="1h", poll_interval="1h")
    async with serving(app):
        await eventually(lambda: db.fetchval(started_up))
        await asyncio.sleep(0.5)
        before = proxy.statements
        await asyncio.sleep(1.5)
        # One more look may follow the first, for whatever was announced while it connected.
        assert proxy.statements - before <= 1
