"""One worker and a backlog: from the first job's first line to the commit of the last completion."""

from benchmarks.figure import Figure, Samples, Target, times
from benchmarks.plan import Plan
from benchmarks.roster import OBAN, OURS, PGQUEUER, Contender
from benchmarks.stage import PATIENCE, Stage, verify

JOBS = 10_000
_TRIAL_JOBS = 1500
# Which is faster depends on the machine, so each peer tries both.
_VARIANTS = {PGQUEUER: ("one connection", "pool"), OBAN: ("default debounce", "no debounce")}


async def drain10(stage: Stage) -> list[Figure]:
    return await _drain(stage, 10)


async def drain100(stage: Stage) -> list[Figure]:
    return await _drain(stage, 100)


async def _drain(stage: Stage, concurrency: int) -> list[Figure]:
    async def rate(contender: Contender, jobs: int, variant: str, *, capped: bool = True) -> float:
        async with stage.scene() as scene:
            url = await scene.database(contender, backlog=jobs)
            plan = Plan(url, concurrency=concurrency, capped=capped, variant=variant, jobs=jobs)
            worker = await scene.start(contender, "worker", plan)
            await worker.logged("All jobs have started", PATIENCE)
            end = await scene.finished(contender, url, jobs)
            starts = await scene.stamps(worker)
        verify(f"Jobs of {contender.name} that started", len(starts), jobs)
        return jobs / (end - starts[0])

    chosen = {}
    for peer in (contender for contender in stage.contenders if contender in _VARIANTS):
        _, chosen[peer] = max([(await rate(peer, _TRIAL_JOBS, variant), variant) for variant in _VARIANTS[peer]])

    samples: Samples = {}
    uncapped = []
    for contender in stage.turns():
        samples.setdefault(contender.name, []).append(await rate(contender, JOBS, chosen.get(contender, "")))
        if contender == PGQUEUER:
            uncapped.append(await rate(contender, JOBS, chosen[contender], capped=False))

    key, label = f"drain{concurrency}", f"Draining {JOBS:,} jobs, concurrency {concurrency}"
    figures = [_figure(key, label, samples)]
    if uncapped:
        label = f"... against PgQueuer with no cap, in batches of {concurrency}"
        figures.append(_figure(f"{key}.uncapped", label, {OURS.name: samples[OURS.name], PGQUEUER.name: uncapped}))
    return figures


def _figure(key: str, label: str, samples: Samples) -> Figure:
    target = Target("2 times PgQueuer", "at least", times(2, samples, PGQUEUER.name))
    return Figure.of(key, label, "jobs/s", samples, target)
