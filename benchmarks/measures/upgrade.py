"""What the last release suffers while its schema, with a million jobs, is upgraded past an open transaction."""

import asyncio
import time
from contextlib import suppress
from typing import NamedTuple

import asyncpg

from benchmarks.figure import Figure, at_most
from benchmarks.roster import OURS
from benchmarks.stage import PATIENCE, Scene, Stage, query, verify
from elements_cron.store.migrations import LATEST
from tests.release.releases import LAST
from tests.support.waiting import eventually

JOBS = 1_000_000
_OPEN_SECONDS = 8

_FILL = """
    insert into elements.jobs (name, queue, fields, state, run_at, created_at, finished_at, keep_until, key)
    select 'Quick', 'default', '{}', case when done then 'succeeded' else 'pending' end, now() + interval '1 day',
           now(), case when done then now() end, case when done then now() + interval '30 days' end, n::text
    from generate_series(1, $1) n, lateral (select n % $2 <> 0) t(done)
"""
_ENQUEUE = "select elements.jobs_enqueue('Quick', 'default', '{}', null, '0', null, null, null, false, null, null)"
_TICKS = """
    select max(extract(epoch from ran_at - scheduled_at))::float8 * 1000, coalesce(sum(missed_count), 0)::float8
    from elements.cron_runs where scheduled_at > to_timestamp($1)
"""
_LATER_TICK = "select true from elements.cron_runs where scheduled_at > to_timestamp($1) and status = 'succeeded'"


class Harm(NamedTuple):
    delay: float
    missed: float
    enqueue: float


async def upgrade(stage: Stage) -> list[Figure]:
    """Taken once, whatever the number of runs."""
    figures = []
    for one_in, share in ((100, "1%"), (2, "half")):
        async with stage.scene() as scene:
            harm = await _once(scene, one_in)
        figures += [
            Figure.of(f"upgrade.{one_in}.{key}", f"Upgrading a million jobs, {share} unfinished: {label}", *rest)
            for key, label, *rest in (
                ("tick", "the latest tick", "ms", {OURS.name: [harm.delay]}, at_most(1000)),
                ("missed", "ticks missed", "ticks", {OURS.name: [harm.missed]}, at_most(0)),
                ("enqueue", "the longest wait of an enqueue", "s", {OURS.name: [harm.enqueue]}),
            )
        ]
    return figures


async def _once(scene: Scene, one_in: int) -> Harm:
    scene.databases.append(name := await scene.stage.copy("template1"))
    url = scene.stage.cluster.url_of(name)
    user = await asyncpg.connect(url)
    try:
        await scene.processes.uvicorn("benchmarks.apps.released:app", env=LAST.environment(DATABASE_URL=url)).ready()
        await user.execute(_FILL, JOBS, one_in)
        for statement in ("vacuum analyze", "checkpoint"):
            await user.execute(statement)
        await asyncio.sleep(2)

        began, enqueueing = time.time(), asyncio.create_task(_longest_enqueue(url))
        async with user.transaction():
            await user.execute(_ENQUEUE)
            command = scene.processes.elements("db", "migrate", env={"DATABASE_URL": url})
            await asyncio.sleep(_OPEN_SECONDS)
        verify(f"The exit status of {command}", await command.exited(PATIENCE), 0)
        verify("The schema's version", await query(url, "select max(version) from elements.migrations"), LATEST)
        ended = time.time()
        await eventually(lambda: user.fetchval(_LATER_TICK, ended + 2), PATIENCE)
        return Harm(*await user.fetchrow(_TICKS, began), await enqueueing)
    finally:
        user.terminate()


async def _longest_enqueue(url: str) -> float:
    """Enqueues as the last release does, until the upgrade has put an end to that."""
    longest = 0.0
    with suppress(asyncpg.SyntaxOrAccessError):
        while True:
            began = time.monotonic()
            try:
                await query(url, _ENQUEUE)
            finally:
                longest = max(longest, time.monotonic() - began)
            await asyncio.sleep(0.05)
    return longest
