"""Nothing is early, a saved step stays saved, and each wake-up comes once."""

from collections.abc import Iterator
from itertools import pairwise

from faults.evidence import Evidence, Violation, grouped
from faults.ledger import Event
from faults.roster import TIMERS, WAITS


def _place(event: Event) -> tuple[int | None, int, str]:
    """The job, its turn, and the position in that turn's journal."""
    return event.job, event.number, event.value.split()[0]


def earliness(evidence: Evidence) -> Iterator[Violation]:
    for event in evidence.of_kind("start"):
        if event.due is not None and event.at < event.due:
            yield Violation("early", f"{event.name} due at {event.due} started {event.due - event.at:.3f} s before")
    # A step's result is noted just before the wait that follows it.
    results = grouped(evidence.of_kind("result"), _place)
    for place, wakings in grouped(evidence.of_kind("woke"), _place).items():
        slept = min(event.at for event in wakings) - min(event.at for event in results[place])
        if slept < WAITS[wakings[0].name]:
            yield Violation("early", f"{wakings[0].name} {place} slept only {slept:.3f} s")


def steps(evidence: Evidence) -> Iterator[Violation]:
    began = {event.run: event for event in evidence.of_kind("start")}
    calls = grouped(evidence.of_kind("step"), _place)
    for place, results in grouped(evidence.of_kind("result"), _place).items():
        if len(values := {event.value for event in results}) > 1:
            yield Violation("step result changed", f"{results[0].name} {place}: {sorted(values)}")
        # An earlier attempt that thaws may still be in the step. Whatever was claimed after the save may not.
        saved = results[0]
        for call in calls[place]:
            if call.attempt >= saved.attempt and began[call.run].at > saved.at:
                yield Violation("saved step ran again", f"{call.name} {place}, in attempt {call.attempt}")


def wake_ups(evidence: Evidence) -> Iterator[Violation]:
    turns = grouped((event for event in evidence.of_kind("start") if event.number), lambda event: event.name)
    finished = {(event.name, event.number) for event in evidence.of_kind("finish")}
    for name, period in TIMERS.items():
        fired = sorted({(event.number, event.due or 0) for event in turns[name]})
        for (number, due), (next_number, next_due) in pairwise(fired):
            story = f"{name}: number {number} for {due}, then number {next_number} for {next_due}"
            periods = (next_due - due) / period
            if number == next_number or next_due <= due:
                yield Violation("timer doubled", story)
            elif abs(periods - round(periods)) > 1e-5:
                yield Violation("timer drifted", story)
        if not fired or fired[-1][1] <= evidence.horizon:
            yield Violation("timer lost", f"{name} stopped waking, after {fired[-1:]}")
        elif unfinished := [number for number in range(1, fired[-1][0]) if (name, number) not in finished]:
            yield Violation("timer lost", f"{name} never finished wake-ups {unfinished}")
