"""Jobs enqueued one at a time, each in its own commit, by a process that is not the worker."""

from statistics import median

from benchmarks.figure import Figure, Samples, Target, peers
from benchmarks.plan import Plan
from benchmarks.roster import OURS, Contender
from benchmarks.stage import Scene, Stage, query, verify
from tests.support.processes import Process

WARM_UP = 20
SPACED_JOBS = WARM_UP + 80
_PAUSE = 0.02
_ENQUEUES = 2000


async def pickup(stage: Stage) -> list[Figure]:
    samples: Samples = {}
    for contender in stage.turns():
        async with stage.scene() as scene:
            url = await scene.database(contender)
            # One job runs at a time, so a cap would only lengthen PgQueuer's query.
            worker = await scene.start(contender, "worker", Plan(url, capped=False))
            samples.setdefault(contender.name, []).append(await time_to_start(scene, contender, url, worker))
    target = Target("Ahead of both", "at most", min(peers(samples), default=None))
    return [Figure.of("pickup", "Enqueue to start", "ms", samples, target)]


async def enqueue(stage: Stage) -> list[Figure]:
    async def rate(contender: Contender, variant: str = "") -> float:
        async with stage.scene() as scene:
            plan = Plan(await scene.database(contender), jobs=WARM_UP + _ENQUEUES, variant=variant)
            calls = await scene.stamps(await scene.play(contender, "enqueue", plan))
            stored = await query(plan.url, f"select count(*) from {contender.queued}")
        verify(f"Jobs that {contender.name} stored", stored, plan.jobs)
        return _ENQUEUES / (calls[-1] - calls[WARM_UP])

    samples: Samples = {}
    pooled = []
    for contender in stage.turns():
        samples.setdefault(contender.name, []).append(await rate(contender, "kept connection"))
        if contender == OURS:
            pooled.append(await rate(contender))
    target = Target("Ahead of both", "at least", max(peers(samples), default=None))
    return [
        Figure.of("enqueue", "Single enqueues, on a kept connection", "jobs/s", samples, target),
        Figure.of("enqueue.pool", "... through the app's pool", "jobs/s", {OURS.name: pooled}, target),
    ]


async def time_to_start(scene: Scene, contender: Contender, url: str, worker: Process) -> float:
    """The median milliseconds from the call to the job's first line, on a worker that is otherwise idle."""
    earlier = len(await scene.stamps(worker))
    calls = await scene.stamps(await scene.play(contender, "enqueue", Plan(url, jobs=SPACED_JOBS, pause=_PAUSE)))
    await scene.finished(contender, url, earlier + SPACED_JOBS)
    starts = (await scene.stamps(worker))[earlier:]
    verify(f"Jobs of {contender.name} that started", len(starts), SPACED_JOBS)
    return median(start - call for call, start in zip(calls[WARM_UP:-1], starts[WARM_UP:], strict=True)) * 1000
