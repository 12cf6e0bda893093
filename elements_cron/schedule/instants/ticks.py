"""Finds and counts a schedule's ticks, a day at a time from the instant asked about, however old the schedule is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from itertools import islice
from typing import NamedTuple
from zoneinfo import ZoneInfo

from ..values.recurrences import Recurrence, between
from ..values.units import DAY, FIRST_DATE, LAST_DATE, day_number
from .clock_changes import ClockChange, changes, first_reached, offset_at

EARLIEST, LATEST = day_number(FIRST_DATE) * DAY, day_number(LAST_DATE) * DAY
_ANY_DAY = date(2024, 1, 1)
_MOST_EMPTY_DAYS = 2000


class _Stretch(NamedTuple):
    """The instants from `start` up to `end`, through which the clock shows one date and doesn't change."""

    start: int
    end: int
    day: int
    offset: int
    last_change: ClockChange | None


class Batch(NamedTuple):
    """The ticks of one stretch: `base` plus each number in `runs`, which may overlap."""

    base: int
    runs: list[Sequence[int]]

    def in_order(self) -> list[int]:
        return [self.base + second for second in sorted(set().union(*self.runs))]

    def size(self) -> int:
        return _distinct(*self.runs) if len(self.runs) > 1 else sum(map(len, self.runs))


@dataclass(frozen=True, slots=True)
class Ticks:
    """A union of recurrences in a zone, from `first` to `last` and without the `removed` instants.

    The `added` instants are further ticks, in rising order, which none of the recurrences has.
    """

    recurrences: tuple[Recurrence, ...]
    zone: ZoneInfo
    first: int = EARLIEST
    last: int = LATEST
    removed: frozenset[int] = frozenset()
    added: tuple[int, ...] = ()

    def next_after(self, instant: int) -> int | None:
        found = (base + min(run[0] for run in runs) for base, runs in self.batches(instant + 1, LATEST) if runs)
        return min([*islice(found, 1), *between(self.added, instant + 1, LATEST)], default=None)

    def latest(self, instant: int) -> int | None:
        found = (base + max(run[-1] for run in runs) for base, runs in self.batches(EARLIEST, instant, -1) if runs)
        return max([*islice(found, 1), *between(self.added, EARLIEST, instant + 1)], default=None)

    def count(self, after: int, until: int) -> int:
        added = between(self.added, after + 1, until + 1)
        return len(added) + sum(batch.size() for batch in self.batches(after + 1, until))

    def ever_runs(self, *, has_cycle: bool) -> bool:
        """Tell whether the first recurrence has a tick at all, without a long search."""
        days = self.recurrences[0].days
        direction = -1 if days.end and not days.start else 1
        # Any 40 years have all 14 calendars that a year can have. "Every N" may need 400 to meet them all.
        years = 400 if has_cycle or days.skipped.dates else 40
        if (first := days.nearest(day_number(days.start or days.end or _ANY_DAY), direction, years)) is None:
            return False
        low, high = ((first - 1) * DAY, LATEST) if direction > 0 else (EARLIEST, (first + 3) * DAY)
        return any(batch.runs for batch in islice(self.batches(low, high, direction), _MOST_EMPTY_DAYS))

    def batches(self, low: int, high: int, direction: int = 1) -> Iterator[Batch]:
        """Yield the recurrences' ticks from `low` to `high`, or back from `high`, leaping over empty days."""
        low, high = max(low, self.first), min(high, self.last)
        cursor = low if direction > 0 else high
        while low <= cursor <= high:
            offset = offset_at(self.zone, cursor)
            stretch = _stretch(self.zone, (cursor + offset) // DAY, offset)
            yield (batch := self._batch(stretch, max(low, stretch.start), min(high + 1, stretch.end)))
            cursor = stretch.end if direction > 0 else stretch.start - 1
            if batch.runs:
                continue
            # The leap stops short, as a window past midnight and a gap in the clock can put a tick two days late.
            days = [each.nearest_day(stretch.day - direction, direction) for each in self.recurrences]
            due = direction * min((direction * day for day in days if day is not None), default=LATEST)
            midnight = (due if direction > 0 else due + 3) * DAY
            if not (midnight - DAY <= high if direction > 0 else midnight >= low):
                return
            if (midnight - cursor) * direction > DAY:
                cursor = first_reached(self.zone, midnight)

    def _batch(self, stretch: _Stretch, low: int, high: int) -> Batch:
        base, change = stretch.day * DAY - stretch.offset, stretch.last_change
        runs: list[Sequence[int]] = []
        for recurrence in self.recurrences:
            first = low - base
            if change and not recurrence.follows_clock:
                # A time of day runs once: not again in a repeated hour, and at the end of a gap that it falls in.
                first = max(first, change.old_reading - stretch.day * DAY)
                if low == change.instant and due_while_clock_shows(recurrence, change.old_reading, change.new_reading):
                    runs.append((low - base,))
            runs += [between(run, first, high - base) for run in recurrence.seconds_on(stretch.day, stretch.offset)]
        for hole in (instant - base for instant in self.removed if low <= instant < high):
            runs = [piece for run in runs for piece in (between(run, 0, hole), between(run, hole + 1, DAY))]
        return Batch(base, [run for run in runs if run])


def due_while_clock_shows(recurrence: Recurrence, low: int, high: int) -> list[int]:
    """Return the readings from `low` up to `high` at which a recurrence on the local clock is due."""
    runs = [(day * DAY, run) for day in range(low // DAY, high // DAY + 1) for run in recurrence.seconds_on(day, 0)]
    return [midnight + second for midnight, run in runs for second in between(run, low - midnight, high - midnight)]


@lru_cache(maxsize=1024)
def _stretch(zone: ZoneInfo, day: int, offset: int) -> _Stretch:
    start, end, last_change = day * DAY - offset, (day + 1) * DAY - offset, None
    for change in changes(zone, start - DAY, end):
        if change.new_offset == offset:
            start, last_change = max(start, change.instant), change
        elif change.instant > start:
            end = change.instant
    return _Stretch(start, end, day, offset, last_change)


@lru_cache(maxsize=64)
def _distinct(*runs: Sequence[int]) -> int:
    return len(set().union(*runs))
