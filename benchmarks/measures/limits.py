"""What jobs that a limit holds back cost the others, and how much of a rate is used."""

import asyncio
from dataclasses import replace

from benchmarks.figure import Figure, Samples, at_least, at_most
from benchmarks.plan import RATE, Plan
from benchmarks.roster import BASELINE, OURS
from benchmarks.stage import PATIENCE, Scene, Stage, query, verify
from benchmarks.usage import time_in_functions
from tests.support.waiting import eventually

# The jobs and the tenants that are there beforehand. Each tenant's first job runs, and the rest are held back.
_BACKLOGS = {BASELINE: (1, 1), "100,000 held-back jobs": (100_001, 1), "10,000 keys": (20_000, 10_000)}
_CLAIMED = 1000
_PACED_SECONDS = 4
# A worker looks at a full partition once, and leaves it until it has room.
_ALL_PARKED = "select not exists (select from elements.job_partitions where ready_at <= now())"


async def held(stage: Stage) -> list[Figure]:
    samples: Samples = {}
    async with stage.scene() as scene:
        plans = {name: await _settled(scene, *backlog) for name, backlog in _BACKLOGS.items()}
        for number, name in enumerate(stage.rounds(list(plans))):
            others = replace(plans[name], jobs=_CLAIMED, tenants=_CLAIMED, variant=f"round {number}")
            await scene.play(OURS, "fill", others)
            before = await time_in_functions(others.url)
            await _work(stage, others)
            samples.setdefault(name, []).append((await time_in_functions(others.url) - before) / _CLAIMED * 1000)
    alone, goal = samples.pop(BASELINE), at_most(1.5, BASELINE, "a claim without them")
    return [
        Figure.of(f"held.{number}", f"A claim beside {name}", "µs a job", {OURS.name: times, BASELINE: alone}, goal)
        for number, (name, times) in enumerate(samples.items())
    ]


async def paced(stage: Stage) -> list[Figure]:
    """The runs go side by side, since each mostly waits."""
    async with stage.scene() as scene:
        jobs = RATE * (_PACED_SECONDS + 1)
        urls = [await scene.database(OURS, jobs, "paced") for _ in range(stage.runs)]
        runs = await asyncio.gather(*(_work(stage, Plan(url, job="paced", jobs=jobs)) for url in urls))
    # The first second's starts need not wait, and so say nothing.
    used = {OURS.name: [100 * _PACED_SECONDS / (starts[-1] - starts[RATE - 1]) for starts in runs]}
    return [Figure.of("paced", f"A backlog under a limit of {RATE} a second", "% of the rate", used, at_least(90))]


async def _settled(scene: Scene, jobs: int, tenants: int) -> Plan:
    plan = Plan(await scene.database(OURS), job="limited", jobs=jobs, tenants=tenants, variant="earlier")
    await scene.play(OURS, "fill", plan)
    async with scene.stage.scene() as working:
        await working.start(OURS, "worker", replace(plan, concurrency=100))
        await working.finished(OURS, plan.url, tenants)
        await eventually(lambda: query(plan.url, _ALL_PARKED), PATIENCE)
    await query(plan.url, "vacuum analyze")
    await query(plan.url, f"alter database {plan.url.rpartition('/')[2]} set track_functions = 'pl'")
    return plan


async def _work(stage: Stage, plan: Plan) -> list[float]:
    """Runs a worker until the plan's number of jobs more have succeeded, and returns their starts."""
    earlier = await query(plan.url, f"select count(*) from {OURS.succeeded}")
    async with stage.scene() as scene:
        worker = await scene.start(OURS, "worker", plan)
        await worker.logged("All jobs have started", PATIENCE)
        await scene.finished(OURS, plan.url, earlier + plan.jobs)
        verify("Jobs that started", len(starts := await scene.stamps(worker)), plan.jobs)
    return starts
