"""Jobs enqueued, and signals sent, one at a time and each in its own commit, by a process that is not the worker."""

from dataclasses import replace
from statistics import median

from benchmarks.figure import Figure, Samples, at_least, at_most
from benchmarks.plan import Plan
from benchmarks.roster import BASELINE, DBOS, OBAN, OURS, PGQUEUER, Contender
from benchmarks.stage import PATIENCE, Scene, Stage, query, verify
from tests.support.processes import Process
from tests.support.waiting import eventually

_WARM_UP = 15
_SPACED_JOBS = _WARM_UP + 45
_PAUSE = 0.02
_ENQUEUES = 1000
_KEPT, _POOL = "kept connection", "pool"


async def pickup(stage: Stage) -> list[Figure]:
    async with stage.scene() as scene:
        # DBOS is left out: it polls, so its figure would be half of whatever interval it was given.
        entrants = [(each.name, each, Plan(await scene.database(each))) for each in stage.among(OURS, PGQUEUER, OBAN)]
        samples = await times_to_start(scene, entrants)
    return [Figure.of("pickup", "Enqueue to start", "ms", samples, at_most(1, PGQUEUER.name), at_most(1, OBAN.name))]


async def signal(stage: Stage) -> list[Figure]:
    async with stage.scene() as scene:
        waiting = Plan(await waiting_jobs(scene, _SPACED_JOBS * stage.runs), job="waiter")
        entrants = [(OURS.name, OURS, waiting), (BASELINE, OURS, Plan(await scene.database(OURS)))]
        samples = await times_to_start(scene, entrants)
    goal = at_most(2, BASELINE, "enqueue to start")
    return [Figure.of("signal", "A signal to the job's next line", "ms", samples, goal)]


async def enqueue(stage: Stage) -> list[Figure]:
    entrants = [(contender, _KEPT) for contender in stage.among(OURS, PGQUEUER, OBAN)]
    entrants += [(contender, _POOL) for contender in stage.among(OURS, PGQUEUER, DBOS)]
    samples: dict[str, Samples] = {_KEPT: {}, _POOL: {}}
    for contender, variant in stage.rounds(entrants):
        jobs = _ENQUEUES // 4 if contender == DBOS else _ENQUEUES
        async with stage.scene() as scene:
            plan = Plan(await scene.database(contender), jobs=_WARM_UP + jobs, variant=variant)
            calls = await scene.stamps(await scene.play(contender, "enqueue", plan))
            stored = await query(plan.url, f"select count(*) from {contender.queued}")
        verify(f"Jobs that {contender.name} stored", stored, plan.jobs)
        samples[variant].setdefault(contender.name, []).append(jobs / (calls[-1] - calls[_WARM_UP]))
    ahead = {peer: at_least(1, peer.name) for peer in (PGQUEUER, OBAN, DBOS)}
    kept, pooled = "Single enqueues on a kept connection", "Single enqueues through a pool"
    return [
        Figure.of("enqueue", kept, "jobs/s", samples[_KEPT], ahead[PGQUEUER], ahead[OBAN]),
        Figure.of("enqueue.pool", pooled, "jobs/s", samples[_POOL], ahead[PGQUEUER], ahead[DBOS]),
    ]


async def waiting_jobs(scene: Scene, jobs: int) -> str:
    """The URL of a new database, in which so many jobs wait for a signal."""
    url = await scene.database(OURS, jobs, "waiter")
    worker = await scene.start(OURS, "worker", Plan(url, job="waiter", concurrency=100))
    await eventually(lambda: query(url, "select bool_and(state = 'waiting') from elements.jobs"), PATIENCE)
    worker.terminate()
    await worker.exited()
    return url


async def times_to_start(scene: Scene, entrants: list[tuple[str, Contender, Plan]]) -> Samples:
    """For each column and run, the median milliseconds from the call to the job's line, on an idle worker."""
    workers = {column: await scene.start(contender, "worker", plan) for column, contender, plan in entrants}
    samples: Samples = {}
    for column, contender, plan in scene.stage.rounds(entrants):
        samples.setdefault(column, []).append(await _time_to_start(scene, contender, plan, workers[column]))
    return samples


async def _time_to_start(scene: Scene, contender: Contender, plan: Plan, worker: Process) -> float:
    earlier = len(await scene.stamps(worker))
    calls = await scene.stamps(await scene.play(contender, "enqueue", replace(plan, jobs=_SPACED_JOBS, pause=_PAUSE)))
    await scene.finished(contender, plan.url, earlier + _SPACED_JOBS)
    starts = (await scene.stamps(worker))[earlier:]
    verify(f"Jobs of {contender.name} that started", len(starts), _SPACED_JOBS)
    return median(start - call for call, start in zip(calls[_WARM_UP:-1], starts[_WARM_UP:], strict=True)) * 1000
