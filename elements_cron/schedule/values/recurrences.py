"""Days and times together. A schedule is the union of one or more of these."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Protocol

from .days import Limited
from .times import Times, Window
from .units import DAY, HOUR


class Recurrence(Protocol):
    @property
    def follows_clock(self) -> bool:
        """Whether it runs whenever the clock shows a match, rather than once for each time of day."""

    @property
    def is_interval(self) -> bool:
        """Whether it runs each so many seconds, minutes or hours."""

    @property
    def days(self) -> Limited: ...

    def seconds_on(self, day: int, offset: int) -> list[Sequence[int]]:
        """Return the times that are due on this date, in rising runs. The clock is `offset` seconds ahead of UTC."""

    def nearest_day(self, day: int, direction: int) -> int | None:
        """Return the first day that may have a run, going forward (1) or back (-1) from `day`."""


@dataclass(frozen=True, slots=True)
class OnDays:
    """The same times on each of some days."""

    days: Limited
    times: Times
    outside: frozenset[Window] = frozenset()

    @property
    def follows_clock(self) -> bool:
        return self.times.follows_clock

    @property
    def is_interval(self) -> bool:
        # The times of day in "0 9,13,17 * * *" are stored as a step within a window.
        return self.times.step is not None and (self.times.step <= HOUR or not self.times.window)

    def seconds_on(self, day: int, offset: int) -> list[Sequence[int]]:
        seconds = self.times.seconds
        runs = [between(seconds, 0, DAY)] if self.days.has(day) else []
        if seconds[-1] >= DAY and self.days.has(day - 1):
            runs.append(_a_day_earlier(between(seconds, DAY, 2 * DAY)))
        return _without(runs, self.outside)

    def nearest_day(self, day: int, direction: int) -> int | None:
        return self.days.nearest(day, direction)


@dataclass(frozen=True, slots=True)
class OnDate(OnDays):
    """Times on a single date."""


def on_date(day: date, times: Times) -> OnDate:
    return OnDate(Limited(start=day, end=day), times)


@dataclass(frozen=True, slots=True)
class EqualGaps:
    """Ticks that ignore the local clock, counted from an instant."""

    days: Limited
    gap: int
    origin: int
    outside: frozenset[Window] = frozenset()
    follows_clock = is_interval = True

    def seconds_on(self, day: int, offset: int) -> list[Sequence[int]]:
        first = (self.origin + offset - day * DAY) % self.gap
        return _without([range(first, DAY, self.gap)] if self.days.has(day) else [], self.outside)

    def nearest_day(self, day: int, direction: int) -> int | None:
        if (found := self.days.nearest(day, direction)) is None:
            return None
        # A local date begins and ends less than a day from the UTC one.
        edge = (found - direction + (direction < 0)) * DAY
        tick = edge + direction * ((self.origin - edge) * direction % self.gap)
        return direction * max(direction * found, direction * (tick // DAY) - 1)


def between(seconds: Sequence[int], low: int, high: int) -> Sequence[int]:
    """Return the rising times from `low` up to but not including `high`."""
    return seconds[bisect_left(seconds, low) : bisect_left(seconds, high)]


def _a_day_earlier(seconds: Sequence[int]) -> Sequence[int]:
    if isinstance(seconds, range):
        return range(seconds.start - DAY, seconds.stop - DAY, seconds.step)
    return tuple(second - DAY for second in seconds)


def _without(runs: list[Sequence[int]], windows: frozenset[Window]) -> list[Sequence[int]]:
    for first, last in windows:
        kept = [(last + 1 - DAY, first), (last + 1, DAY)]
        runs = [piece for run in runs for low, high in kept if (piece := between(run, low, high))]
    return runs
