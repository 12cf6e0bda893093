"""What a claim and an idle worker cost as the table grows, counted in pages and statements."""

import asyncio
import json

import asyncpg
import pytest

from elements_cron import App, Job, Limit
from elements_cron.jobs.declaring.limits import rules_of
from tests.support.apps import serving
from tests.support.waiting import eventually

FILL = """
    insert into elements.jobs (name, queue, fields, state, run_at, created_at, finished_at, keep_until)
    select $1, 'default', '{}', $2::text, now() + $3::text::interval, now(), finished, finished + interval '30 days'
    from generate_series(1, $4), (select case when $2::text = 'succeeded' then now() end) t(finished)
"""
CLAIM = """
    explain (analyze, buffers, format json) select * from elements.jobs_exchange(
        outcomes => null, entangled => false, started => null, claim => gen_random_uuid(),
        success_ids => null, success_tokens => null, success_keeps => null,
        success_results => null, worker_id => gen_random_uuid(), worker_name => 'test', lease => '1 hour',
        names => '{counted, limited}', priorities => '{0, 0}', versions => '{1, 1}', limits => $1,
        schema_version => 9, wanted => 20, largest => 0, bookmarks => null, bells => null, insist => false,
        repeated => false, look_ahead => false)
"""
OUTCOMES = """
    select json_agg(o)
    from (select id, token, revision, 'succeed' as move, 60 as keep from elements.jobs where state = 'running') o
"""
SOME_RUNNING = """
    select array_agg(id), array_agg(token) from (select * from elements.jobs where state = 'running' limit 20) j
"""
LAST_TAKEN = """
    select jsonb_build_object(name, jsonb_build_array(date_part('epoch', run_at), id))
    from elements.jobs where state = 'running' order by id desc limit 1
"""
UNSETTLED = """
    select elements.jobs_lanes_due('limited', $1::jsonb -> 'limited') <= now()
        or exists (select from elements.jobs where state = 'pending' and lane_key = '')
"""
ROWS_READ = "select seq_tup_read + idx_tup_fetch from pg_stat_xact_user_tables where relname = 'jobs'"


class Counted(Job, name="counted"):
    async def run(self): ...


async def pages_of(db, query, *args):
    plan = json.loads(await db.fetchval(query, *args))[0]["Plan"]
    return plan["Shared Hit Blocks"] + plan["Shared Read Blocks"]


async def pages_of_a_claim(db, limits=None):
    for _ in range(2):  # The first call also reads the catalog.
        await db.execute(FILL, "counted", "pending", "0", 10)
        pages = await pages_of(db, CLAIM, limits)
        assert await db.execute("delete from elements.jobs where state = 'running' and name = 'counted'") == "DELETE 10"
    return pages


async def test_a_claim_and_pruning_read_hardly_more_of_a_large_table(database_url, db):
    async def grow(rows):
        await db.execute(FILL, "counted", "succeeded", "-1 day", rows)
        await db.execute(FILL, "counted", "waiting", "1 day", rows)
        await db.execute(FILL, "somebody else's backlog", "pending", "-1 day", rows)
        prune = "explain (analyze, buffers, format json) select elements.jobs_prune(500, '90 days')"
        return await pages_of_a_claim(db), min(await pages_of(db, prune), await pages_of(db, prune))

    async with App(database_url=database_url).cron.connect():
        pass
    small, large = await grow(300), await grow(20_000)
    assert large[0] <= 1.5 * small[0]
    assert large[1] <= small[1] + 5


@pytest.mark.parametrize("per", [None, "key"])
async def test_a_claim_does_not_read_jobs_that_are_held_back(database_url, db, per):
    limits = json.dumps({"limited": rules_of((Limit(rate="1/day", per=per),), "limited")})
    fill = FILL.replace("'{}'", "jsonb_build_object('key', generate_series % $5)")

    async def hold_back(keys):
        await db.execute(fill, "limited", "pending", "0", 10 * keys, keys)
        while await db.fetchval(UNSETTLED, limits):
            await db.execute(CLAIM.replace("=> 20", "=> 1000"), limits)
        await db.execute("vacuum")
        return await pages_of_a_claim(db, limits)

    async with App(database_url=database_url).cron.connect():
        pass
    few, many = await hold_back(2), await hold_back(500)
    assert many <= 1.5 * few


async def test_statistics_of_a_single_lane_do_not_make_a_claim_read_them_all(database_url, db):
    limits = json.dumps({"limited": rules_of((Limit(rate="1/day", per="key"),), "limited")})
    fill = FILL.replace("'{}'", "jsonb_build_object('key', generate_series % $5)")
    async with App(database_url=database_url).cron.connect():
        await db.execute(fill, "limited", "pending", "0", 2, 1)
    await db.execute(CLAIM, limits)
    await db.execute("select elements.jobs_confirm_starts(array(select id from elements.jobs), null)")
    await db.execute(CLAIM, limits)
    await db.execute("vacuum analyze")
    await db.execute(fill, "limited", "pending", "0", 500, 500)
    await db.execute(CLAIM.replace("=> 20", "=> 1"), limits)
    await db.execute("discard plans")
    lanes_read = ROWS_READ.replace("'jobs'", "'job_lanes'")
    async with db.transaction():
        before = await db.fetchval(lanes_read), await db.fetchval(ROWS_READ)
        await db.execute(CLAIM, limits)
        assert await db.fetchval(lanes_read) - before[0] <= 5 * 20
        assert await db.fetchval(ROWS_READ) - before[1] <= 10 * 20


async def test_statistics_of_an_idle_queue_do_not_make_completions_read_the_table(database_url, db):
    async with App(database_url=database_url).cron.connect():
        await db.execute(FILL, "counted", "pending", "0", 10_000)
    await db.execute("analyze")
    await db.execute(CLAIM, None)
    outcomes = await db.fetchval(OUTCOMES)
    async with db.transaction():
        before = await db.fetchval(ROWS_READ)
        assert len(await db.fetchval("select elements.jobs_end_attempts($1)", outcomes)) == 20
        assert await db.fetchval(ROWS_READ) - before <= 3 * 20


@pytest.mark.parametrize("analysed_while", ["empty", "pending", "running"])
async def test_plain_successes_read_only_their_own_rows(database_url, db, analysed_while):
    async def analyse(moment):
        if moment == analysed_while:
            await db.execute("analyze")

    async with App(database_url=database_url).cron.connect():
        await analyse("empty")
        await db.execute(FILL, "counted", "pending", "0", 3000)
    await analyse("pending")
    await db.execute(CLAIM.replace("=> 20", "=> 2000"), None)
    await analyse("running")
    ids, tokens = await db.fetchrow(SOME_RUNNING)
    succeed = (
        CLAIM.replace("=> 20", "=> 0").replace("ids => null", "ids => $2").replace("tokens => null", "tokens => $3")
    )
    for name, value in (("keeps", "60"), ("results", "text 'null'")):
        succeed = succeed.replace(f"{name} => null", f"{name} => array_fill({value}, '{{20}}')")
    async with db.transaction():
        before = await db.fetchval(ROWS_READ)
        await db.execute(succeed, None, ids, tokens)
        assert await db.fetchval(ROWS_READ) - before <= 3 * 20
    assert await db.fetchval("select count(*) from elements.jobs where state = 'succeeded'") == 20


async def test_a_claim_from_a_bookmark_does_not_read_past_the_jobs_already_taken(database_url, db):
    async with App(database_url=database_url).cron.connect():
        await db.execute(FILL, "counted", "pending", "0", 20_100)
    old_snapshot = await asyncpg.connect(database_url)
    await old_snapshot.execute("begin isolation level repeatable read; select 1")
    fresh = min([await pages_of(db, CLAIM, None) for _ in range(2)])
    await db.execute(CLAIM.replace("=> 20", "=> 20000"), None)
    from_the_start = await pages_of(db, CLAIM, None)
    bookmarks = await db.fetchval(LAST_TAKEN)
    from_the_bookmark = await pages_of(db, CLAIM.replace("bookmarks => null", "bookmarks => $2"), None, bookmarks)
    await old_snapshot.close()
    assert await db.fetchval("select array_agg(id order by id) from elements.jobs where state = 'pending'") == [
        *range(20_081, 20_101)
    ]
    assert from_the_bookmark <= 1.5 * fresh < from_the_start


@pytest.mark.parametrize("timers", [0, 100_000])
async def test_an_idle_worker_sends_nothing_between_polls(database_url, proxy, db, timers):
    async with App(database_url=database_url).cron.connect():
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
