"""Each wake-up of a calendar job has run, or is counted in exactly one record of missed ones."""

import math
from collections import Counter
from collections.abc import Iterator

from faults.evidence import Evidence, Violation
from faults.roster import CALENDAR_PERIOD, CALENDARS


def every_wake_up(evidence: Evidence) -> Iterator[Violation]:
    for job in (job for job in evidence.jobs if job.name in CALENDARS):
        # A turn's attempts share its number.
        turns = {(event.due, event.number) for event in evidence.of_kind("finish") if event.job == job.id}
        accounted = Counter(round(due or 0) for due, _ in turns)
        for gap in (gap for gap in evidence.missed_wake_ups if gap.job == job.id):
            ticks = range(gap.first, gap.last + 1, CALENDAR_PERIOD)
            accounted.update(ticks)
            if len(ticks) != gap.ticks:
                yield Violation("wrong missed count", f"{job.name}: {gap}")
            if CALENDARS[job.name] == "all":
                yield Violation("wake-up not caught up", f"{job.name}: {gap}")
        first = math.floor(job.created_at / CALENDAR_PERIOD + 1) * CALENDAR_PERIOD
        owed = range(first, math.floor(evidence.horizon) + 1, CALENDAR_PERIOD)
        if vanished := [tick for tick in owed if not accounted[tick]]:
            yield Violation("wake-up vanished", f"{job.name} at {vanished}")
        if twice := sorted(tick for tick, count in accounted.items() if count > 1):
            yield Violation("wake-up counted twice", f"{job.name} at {twice}")
