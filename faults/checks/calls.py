"""The spans of time in which a call of a job had the right to run."""

import math
from itertools import pairwise, takewhile
from typing import NamedTuple

from faults.evidence import Evidence, grouped
from faults.ledger import Event

# A thawed process tries to renew its leases before it stops their work, and a step may make several calls meanwhile.
_REPRIEVE = 1.0


class Call(NamedTuple):
    """`until` is when it ended or, if that came first, when its lease had run out and was taken from it."""

    start: Event
    until: float


def ends(evidence: Evidence) -> dict[str, float]:
    """By call. A child process may be killed by its worker at any time, so its call ends with its last sign of life."""
    return {event.run: event.at for event in evidence.events if event.child or event.kind in ("finish", "unwound")}


def calls(evidence: Evidence) -> list[Call]:
    """In the order of their starts, without those that a thawed process began when they were no longer its own."""
    ended = ends(evidence)
    dismissed = {event.pid: event.at for event in evidence.of_kind("dismissed")}
    starts = sorted((event for event in evidence.of_kind("start") if event.job is not None), key=lambda e: e.at)
    by_owner = grouped(starts, lambda event: (event.job, event.pid))
    taken = dict[str, float]()
    for lapse in evidence.lapses:
        candidates = by_owner[lapse.job, lapse.pid]
        held = [start for start in candidates if lapse.claimed_at <= start.at <= lapse.at]
        later = [start for start in candidates if start.at > lapse.at]
        for start in [*(held or later[:1]), *_run_on(held[-1:] or later[:1], later, ended)]:
            taken.setdefault(start.run, lapse.at)
    spans = (
        Call(start, min(ended.get(start.run, dismissed.get(start.pid, math.inf)), taken.get(start.run, math.inf)))
        for start in starts
    )
    return [call for call in spans if call.until >= call.start.at]


def _run_on(frozen: list[Event], later: list[Event], ended: dict[str, float]) -> list[Event]:
    """The calls that the same attempt went on to make just after the `frozen` one, if there is one, had ended."""
    if not frozen or (thawed := ended.get(frozen[0].run)) is None:
        return []
    return [*takewhile(lambda start: start.attempt == frozen[0].attempt and start.at < thawed + _REPRIEVE, later)]


def overlapping(spans: list[Call]) -> list[tuple[Event, Event]]:
    return [(a.start, b.start) for a, b in pairwise(spans) if b.start.at < a.until]
