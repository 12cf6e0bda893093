"""From the instant at which 1,000 tasks fall due until the last has started."""

from benchmarks.figure import Figure, Samples, Target, times
from benchmarks.plan import Plan
from benchmarks.roster import FLOOR, OBAN, OURS, PGQUEUER
from benchmarks.stage import Stage
from benchmarks.ticking import Fleet, window

TASKS = 1000
# The contender, whether its tasks run in line, and its phase. PgQueuer has no line.
_SLOTS = [(OURS, False, 0), (OURS, True, 2), (FLOOR, True, 4), (OBAN, False, 6), (OBAN, True, 9), (PGQUEUER, False, 15)]


async def burst(stage: Stage) -> list[Figure]:
    period = 6 if stage.contenders == [OURS] else 20
    at_once: Samples = {}
    in_line: Samples = {}
    async with stage.scene() as scene:
        fleets = []
        for contender, serial, phase in _SLOTS:
            if contender in (*stage.contenders, FLOOR):
                plan = Plan(await scene.database(contender), tasks=TASKS, period=period, phase=phase, serial=serial)
                fleets.append(await Fleet.start(scene, contender, plan))
        start, end = await window(period * stage.runs, grace=period * 0.4 + 1)
        for fleet in fleets:
            (in_line if fleet.plan.serial else at_once)[fleet.contender.name] = await fleet.lateness(start, end)
    sooner = Target("5 times sooner than Oban", "at most", times(1 / 5, at_once, OBAN.name))
    no_later = Target("No later than Oban all at once", "at most", times(1, at_once, OBAN.name))
    return [
        Figure.of("burst", f"Last start of {TASKS:,} tasks, all at once", "ms", at_once, sooner),
        Figure.of("burst.line", f"Last start of {TASKS:,} tasks, in line", "ms", in_line, no_later),
    ]
