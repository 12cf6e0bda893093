"""Every tick has run, or is counted in exactly one missed row."""

import math
from collections.abc import Iterator

from faults.evidence import Evidence, Violation, grouped
from faults.roster import TASKS, TaskSpec


def every_tick(evidence: Evidence) -> Iterator[Violation]:
    releases = {event.pid: event.number for event in evidence.of_kind("boot")}
    history = grouped(evidence.runs, lambda run: run.name)
    for name, spec in TASKS.items():
        ran, written_off = set[int](), set[int]()
        for run in history[name]:
            period = spec.period(releases[run.pid])
            if run.tick % period:
                yield Violation("tick off schedule", f"{name} at {run.tick}, row {run.id}")
            if run.status != "missed":
                if run.tick in written_off:
                    yield Violation("tick counted twice", f"{name} at {run.tick} was missed, and ran as row {run.id}")
                ran.add(run.tick)
                continue
            # Where two schedules overlap, a row may span ticks that the other ran. It must not count those.
            span = range(run.tick, (run.missed_until or 0) + 1)
            new = [tick for tick in span[::period] if tick not in ran and tick not in written_off]
            if len(new) != run.missed_count or not new or (new[0], new[-1]) != (span[0], span[-1]):
                yield Violation("wrong missed count", f"{name}, row {run.id}: {run.missed_count} for {span}, not {new}")
            if spec.catch_up_all:
                yield Violation("tick not caught up", f"{name}, row {run.id}: {span}")
            written_off.update(span)
        if vanished := sorted(_owed(evidence, name, spec, releases) - ran - written_off):
            yield Violation("tick vanished", f"{name} at {vanished}")


def _owed(evidence: Evidence, name: str, spec: TaskSpec, releases: dict[int, int]) -> set[int]:
    if len(spec.periods) == 1:
        return _ticks(spec.period(0), evidence.began, evidence.horizon)
    # A changed schedule counts from now, and an old one ends with its last replica. So a schedule owes its
    # ticks between any two that one process of it took, and while its release was the only one.
    owed = set[int]()
    taken = [event for event in evidence.of_kind("start") if event.name == name]
    for pid, events in grouped(taken, lambda event: event.pid).items():
        owed |= _ticks(spec.period(releases[pid]), events[0].due or 0, events[-1].due or 0)
    alone_from = {0: evidence.began} | {event.number: event.at for event in evidence.of_kind("deployed")}
    # What is still unrun when the next deploy begins may be overtaken by the next schedule.
    alone_until = {
        deploy.number - 1: max((event.due or 0 for event in taken if event.at < deploy.at), default=0)
        for deploy in evidence.of_kind("deploying")
    }
    for release, start in alone_from.items():
        owed |= _ticks(spec.period(release), start, alone_until.get(release, evidence.horizon))
    return owed


def _ticks(period: int, first: float, last: float) -> set[int]:
    return set(range(math.ceil(first / period) * period, math.floor(last) + 1, period))
