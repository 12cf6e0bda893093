"""A job's events on their way to readers in another process."""

import asyncio
from dataclasses import replace
from statistics import median

from benchmarks.figure import Figure, Samples, at_least, at_most
from benchmarks.measures.enqueue import times_to_start
from benchmarks.plan import Plan
from benchmarks.roster import BASELINE, OURS
from benchmarks.stage import Scene, Stage, query

_WARM_UP = 15
_SPACED = Plan("", job="emitter", jobs=_WARM_UP + 45, pause=0.02)
_MANY, _READERS = 100_000, 1000
_COMMITS = "select count(distinct xmin::text) from elements.job_events"
# Less the one that enqueued the job.
_CONNECTIONS = """
    select count(*) - 1 from pg_stat_activity
    where starts_with(application_name, 'readers') and datname = current_database()
"""


async def streams(stage: Stage) -> list[Figure]:
    async with stage.scene() as scene:
        delays = await times_to_start(scene, [(BASELINE, OURS, Plan(await scene.database(OURS)))])
    rates: Samples = {OURS.name: []}
    per_commit: Samples = {OURS.name: []}
    for _ in range(stage.runs):
        async with stage.scene() as scene:
            emitted, read = await _followed(scene, replace(_SPACED, url=await scene.database(OURS)))
            pairs = zip(emitted[_WARM_UP:], read[_WARM_UP:], strict=True)
            delays.setdefault(OURS.name, []).append(median(got - sent for sent, got in pairs) * 1000)
        async with stage.scene() as scene:
            emitted, read = await _followed(scene, Plan(url := await scene.database(OURS), job="emitter", jobs=_MANY))
            rates[OURS.name].append(_MANY / (read[-1] - emitted[0]))
            per_commit[OURS.name].append(_MANY / await query(url, _COMMITS))
    many, crowd = f"Streaming {_MANY:,} events", {OURS.name: [await _connections(stage)]}
    return [
        Figure.of("streams", "An event to an idle reader", "ms", delays, at_most(2, BASELINE, "enqueue to start")),
        Figure.of("streams.rate", f"{many}, until the last is read", "events/s", rates),
        Figure.of("streams.commits", f"{many}: each commit holds", "events", per_commit, at_least(100)),
        Figure.of("streams.readers", f"{_READERS:,} readers in one process", "connections", crowd, at_most(1)),
    ]


async def _followed(scene: Scene, plan: Plan) -> tuple[list[float], list[float]]:
    """When each event was emitted, and when it was read."""
    worker = await scene.start(OURS, "worker", plan)
    reader = await scene.play(OURS, "follow", replace(plan, url=f"{plan.url}?application_name=readers"))
    return await scene.stamps(worker), await scene.stamps(reader)


async def _connections(stage: Stage) -> int:
    async with stage.scene() as scene:
        plan = replace(_SPACED, url=await scene.database(OURS), readers=_READERS)
        following, most = asyncio.create_task(_followed(scene, plan)), 0
        while not (await asyncio.wait([following], timeout=0.1))[0]:
            most = max(most, await query(plan.url, _CONNECTIONS))
        following.result()
    return most
