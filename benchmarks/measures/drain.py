"""One worker and a backlog: from the first job's first line to the commit of the last completion."""

from dataclasses import replace

from benchmarks.figure import Figure, Samples, at_least
from benchmarks.plan import Plan
from benchmarks.roster import ABSURD, AWA, DBOS, GRAPHILE, OBAN, OURS, PGQUEUER, Contender
from benchmarks.stage import PATIENCE, Stage, verify

# A second or two of work for each.
JOBS = {OURS: 10_000, PGQUEUER: 6000, OBAN: 2000, DBOS: 400, AWA: 5000, ABSURD: 1500, GRAPHILE: 50_000}
_STEP_JOBS = {OURS: 3000, DBOS: 200, ABSURD: 500}
_TRIAL_JOBS = 1500
# Which is faster depends on the machine, so each peer tries all of its own.
_VARIANTS = {
    PGQUEUER: ("one connection", "pool"),
    OBAN: ("default debounce", "no debounce"),
    AWA: ("one claimer", "two claimers", "four claimers"),
}


async def defaults(stage: Stage) -> list[Figure]:
    samples = await _rates(stage, stage.among(OURS, PGQUEUER, OBAN, DBOS), JOBS, Plan(""))
    label = "Draining a backlog, each at its defaults"
    return [Figure.of("defaults", label, "jobs/s", samples, at_least(1.5, PGQUEUER.name))]


async def drain100(stage: Stage) -> list[Figure]:
    plan = Plan("", concurrency=100)
    chosen = {}
    for peer in stage.among(*_VARIANTS):
        trials = [replace(plan, jobs=_TRIAL_JOBS, variant=variant) for variant in _VARIANTS[peer]]
        _, chosen[peer] = max([(await rate(stage, peer, trial), trial.variant) for trial in trials])
    samples: Samples = {}
    uncapped = []
    for contender in stage.rounds(stage.among(*JOBS)):
        own = replace(plan, jobs=JOBS[contender], variant=chosen.get(contender, ""))
        samples.setdefault(contender.name, []).append(await rate(stage, contender, own))
        if contender == PGQUEUER:
            uncapped.append(await rate(stage, contender, replace(own, capped=False)))
    label = "Draining a backlog at concurrency 100"
    goals = at_least(2, PGQUEUER.name), at_least(4, AWA.name), at_least(0.75, GRAPHILE.name)
    figures = [Figure.of("drain100", label, "jobs/s", samples, *goals)]
    if uncapped:
        label = "Draining in batches of 100, PgQueuer with no cap"
        samples = {OURS.name: samples[OURS.name], PGQUEUER.name: uncapped}
        figures.append(Figure.of("drain100.uncapped", label, "jobs/s", samples))
    return figures


async def steps(stage: Stage) -> list[Figure]:
    samples = await _rates(stage, stage.among(*_STEP_JOBS), _STEP_JOBS, Plan("", job="steps", concurrency=100))
    goals = at_least(25, DBOS.name), at_least(10, ABSURD.name)
    return [Figure.of("steps", "Jobs of three steps at concurrency 100", "jobs/s", samples, *goals)]


async def rate(stage: Stage, contender: Contender, plan: Plan) -> float:
    """Jobs a second, on a database of its own."""
    async with stage.scene() as scene:
        url = await scene.database(contender, plan.jobs, plan.job)
        worker = await scene.start(contender, "worker", replace(plan, url=url))
        await worker.logged("All jobs have started", PATIENCE)
        end = await scene.finished(contender, url, plan.jobs)
        starts = await scene.stamps(worker)
    verify(f"Jobs of {contender.name} that started", len(starts), plan.jobs)
    return plan.jobs / (end - starts[0])


async def _rates(stage: Stage, contenders: list[Contender], jobs: dict[Contender, int], plan: Plan) -> Samples:
    samples: Samples = {}
    for contender in stage.rounds(contenders):
        samples.setdefault(contender.name, []).append(await rate(stage, contender, replace(plan, jobs=jobs[contender])))
    return samples
