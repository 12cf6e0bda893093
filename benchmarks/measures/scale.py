"""One tick and one claim among 10,000 tasks, a million runs and a million timers, against a tenth of that."""

import asyncio
import json
from datetime import timedelta

from benchmarks.figure import Figure, Samples, at_most
from benchmarks.measures.enqueue import times_to_start
from benchmarks.plan import Plan
from benchmarks.roster import BASELINE, OURS
from benchmarks.stage import Scene, Stage, query, verify
from benchmarks.ticking import Fleet, window
from benchmarks.usage import time_in_functions
from elements_cron.jobs.timer import spec_of

_TASKS = {BASELINE: 1000, OURS.name: 10_000}
_ROWS_A_TASK = 100
_TICKS_A_RUN = 3

_RUNS = """
    insert into elements.cron_runs (name, scheduled_at, ran_at, duration_ms, status, replica)
    select 'daily ' || n % $2, instant, instant, 1, 'succeeded', 'earlier'
    from generate_series(1, $1) n, lateral (select now() - interval '20 days' + n * interval '1 second') t(instant)
"""
# They have the name of the jobs that are claimed, which puts them in the same part of the index.
_TIMERS = """
    with jobs as (
        insert into elements.jobs (name, fields, phase, state, run_at, queue, key, created_at)
        select 'Empty', '{}', 'between_turns', 'waiting', now() + interval '1 day' + n * interval '1 second', 'default',
               n::text, now()
        from generate_series(1, $1) n returning id, run_at
    )
    insert into elements.job_timers (job_id, name, spec, armed_at, due)
    select id, '', $2::jsonb, now(), run_at from jobs
"""
_MEAN_CALL = "select total_time / calls from pg_stat_user_functions where funcname = $1"


async def scale(stage: Stage) -> list[Figure]:
    async with stage.scene() as scene:
        urls = {size: await _seeded(scene, tasks) for size, tasks in _TASKS.items()}
        await query(stage.cluster.url, "checkpoint")
        ticks = await _ticks(stage, urls)
        tick_calls = {size: [await _mean_call(url, "cron_claim")] for size, url in urls.items()}
        async with stage.scene() as working:
            claims = await times_to_start(working, [(size, OURS, Plan(url)) for size, url in urls.items()])
        claim_calls = {size: [await _mean_call(url, "jobs_exchange")] for size, url in urls.items()}
    return [
        Figure.of(key, f"At ten times the size: {label}", "ms", samples, at_most(1.5, BASELINE, "the smaller size"))
        for key, label, samples in (
            ("scale", "a tick's lateness", ticks),
            ("scale.tick", "a tick's claim, inside Postgres", tick_calls),
            ("scale.pickup", "enqueue to start", claims),
            ("scale.claim", "a job's claim or completion, inside Postgres", claim_calls),
        )
    ]


async def _seeded(scene: Scene, tasks: int) -> str:
    url, rows = await scene.database(OURS), tasks * _ROWS_A_TASK
    timer = json.dumps(spec_of(timedelta(days=30)))
    await asyncio.gather(query(url, _RUNS, rows, tasks), query(url, _TIMERS, rows, timer))
    await asyncio.gather(*(query(url, f"vacuum analyze elements.{table}") for table in ("cron_runs", "jobs")))
    await query(url, f"alter database {url.rpartition('/')[2]} set track_functions = 'pl'")
    return url


async def _ticks(stage: Stage, urls: dict[str, str]) -> Samples:
    async with stage.scene() as scene:
        fleets = {}
        for phase, (size, url) in enumerate(urls.items()):
            plan = Plan(url, tasks=1, period=2, phase=phase, daily=_TASKS[size] - 1)
            fleets[size] = await Fleet.start(scene, OURS, plan)
            verify("Tasks declared", await query(url, "select count(*) from elements.cron_tasks"), _TASKS[size])
        start, end = await window(2 * _TICKS_A_RUN * stage.runs, grace=0)
        return {size: await fleet.lateness(start, end) for size, fleet in fleets.items()}


async def _mean_call(url: str, function: str) -> float:
    await time_in_functions(url)  # Which waits for the last statistics.
    if (milliseconds := await query(url, _MEAN_CALL, function)) is None:
        raise AssertionError(f"Postgres saw no call of {function}")
    return milliseconds
