"""Which days a schedule runs on."""

from bisect import bisect_left, bisect_right
from calendar import monthrange
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import MAXYEAR, MINYEAR, date
from functools import lru_cache
from typing import NamedTuple, Protocol

from .units import DAILY, EPOCH_DATE, WHOLE_WEEK, WHOLE_YEAR, Period

_EPOCH_ORDINAL = EPOCH_DATE.toordinal()


class Calendar(Protocol):
    """A set of days, as a phrase or a cron expression gives it."""

    @property
    def start(self) -> date | None: ...

    def in_month(self, year: int, month: int) -> Iterable[date]: ...

    def __hash__(self) -> int: ...


class Pick(NamedTuple):
    """A day by its position in a month: the 15th, the last friday, the 2nd weekday of june."""

    position: int  # negative counts back from the end
    among: frozenset[int] = WHOLE_WEEK
    month: int | None = None

    def find(self, dates: list[date], *, or_last: bool) -> date | None:
        if self.month not in (None, dates[0].month):
            return None
        candidates = [day for day in dates if day.weekday() in self.among]
        if abs(self.position) <= len(candidates):
            return candidates[self.position - 1 if self.position > 0 else self.position]
        return dates[-1] if or_last and self.may_overshoot else None

    @property
    def may_overshoot(self) -> bool:
        return self.position > 28 and self.among == WHOLE_WEEK and self.month is None


@dataclass(frozen=True, slots=True)
class Days:
    """The days that pass every one of these tests."""

    cycle: Period = DAILY
    weekdays: frozenset[int] = WHOLE_WEEK
    months: frozenset[int] = WHOLE_YEAR
    picks: frozenset[Pick] = frozenset()
    skipped: frozenset[Pick] = frozenset()
    start: date | None = None

    def in_month(self, year: int, month: int) -> Iterable[date]:
        if month not in self.months or (self.picks and all(p.month not in (None, month) for p in self.picks)):
            return ()
        dates = [date(year, month, day + 1) for day in range(monthrange(year, month)[1])]
        picked = {pick.find(dates, or_last=True) for pick in self.picks}
        skipped = {pick.find(dates, or_last=False) for pick in self.skipped}
        first_period = period_number(self.cycle, self.start or EPOCH_DATE)
        return [
            day
            for day in dates
            if day.weekday() in self.weekdays
            and (day in picked or not self.picks)
            and day not in skipped
            and day >= (self.start or date.min)
            and (period_number(self.cycle, day) - first_period) % self.cycle.size == 0
        ]


EVERY_DAY = Days()


@lru_cache(maxsize=256)
def shared(calendar: Calendar) -> Calendar:
    """Return one copy of equal calendars. That saves memory, and lets `is` spot the one without gaps."""
    return EVERY_DAY if calendar == EVERY_DAY else calendar


def period_number(cycle: Period, day: date) -> int:
    """Number the days, weeks, months or years, whichever the cycle counts."""
    match cycle.measure:
        case "week":
            return (day.toordinal() - day.weekday()) // 7
        case "month":
            return day.year * 12 + day.month - 1
        case "year":
            return day.year
    return day.toordinal()


def day_number(day: date) -> int:
    return day.toordinal() - _EPOCH_ORDINAL


def date_of(number: int) -> date:
    return date.fromordinal(number + _EPOCH_ORDINAL)


def first_day_from(calendar: Calendar, day: int, last_year: int = MAXYEAR) -> int | None:
    if calendar is EVERY_DAY:
        return day
    for month in range(max(_month_of(day), _first_month(calendar)), (last_year + 1) * 12):
        days = _days_in(calendar, month)
        if days and days[-1] >= day:
            return days[bisect_left(days, day)]
    return None


def last_day_until(calendar: Calendar, day: int) -> int | None:
    if calendar is EVERY_DAY:
        return day
    for month in range(_month_of(day), _first_month(calendar) - 1, -1):
        days = _days_in(calendar, month)
        if days and days[0] <= day:
            return days[bisect_right(days, day) - 1]
    return None


def count_days(calendar: Calendar, first: int, last: int) -> int:
    """Count the calendar's days from `first` to `last`, both included."""
    if calendar is EVERY_DAY or last < first:
        return max(0, last - first + 1)
    months = (_days_in(calendar, month) for month in range(_month_of(first), _month_of(last) + 1))
    return sum(bisect_right(days, last) - bisect_left(days, first) for days in months)


def _month_of(day: int) -> int:
    return period_number(Period("month"), date_of(day))


def _first_month(calendar: Calendar) -> int:
    return _month_of(day_number(calendar.start)) if calendar.start else MINYEAR * 12


@lru_cache(maxsize=2048)
def _days_in(calendar: Calendar, month: int) -> tuple[int, ...]:
    return tuple(map(day_number, calendar.in_month(month // 12, month % 12 + 1)))
