"""From the instant at which 1,000 tasks fall due until the last has started, with three replicas."""

from benchmarks.figure import Figure, Samples, at_most
from benchmarks.measures.lateness import REPLICAS
from benchmarks.plan import Plan
from benchmarks.roster import FLOOR, OBAN, OURS, PGQUEUER
from benchmarks.stage import Stage
from benchmarks.ticking import Fleet, window

TASKS = 1000
_PERIOD = 10
# The contender, whether its tasks run in line, and its phase.
_SLOTS = [
    (OURS, False, 0),
    (OBAN, False, 2),
    (OURS, True, 4),
    (FLOOR, True, 6),
    (PGQUEUER, False, 7),
]


async def burst(stage: Stage) -> list[Figure]:
    at_once: Samples = {}
    first: Samples = {}
    in_line: Samples = {}
    async with stage.scene() as scene:
        fleets = []
        for contender, serial, phase in _SLOTS:
            if contender in (*stage.contenders, FLOOR):
                plan = Plan(await scene.database(contender), tasks=TASKS, period=_PERIOD, phase=phase, serial=serial)
                fleets.append(await Fleet.start(scene, contender, plan, 1 if contender == FLOOR else REPLICAS))
        start, end = await window(_PERIOD * stage.runs, grace=2)
        for fleet in fleets:
            (in_line if fleet.plan.serial else at_once)[fleet.contender.name] = await fleet.lateness(start, end)
            if not fleet.plan.serial:
                first[fleet.contender.name] = await fleet.lateness(start, end, min)
    return [
        Figure.of("burst", f"Last start of {TASKS:,} tasks, all at once", "ms", at_once, at_most(1 / 8, OBAN.name)),
        Figure.of("burst.first", f"First start of {TASKS:,} tasks, all at once", "ms", first),
        Figure.of("burst.line", f"Last start of {TASKS:,} tasks, in line", "ms", in_line),
    ]
