"""Sets of days: a pattern, a shift of it, and the exceptions and bounds that limit either."""

from bisect import bisect_left, bisect_right
from calendar import monthrange
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import MAXYEAR, MINYEAR, date, datetime, time, timedelta
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple, Protocol

from cronsim import CronSim

from .holidays import days_of_kind, years_covered
from .units import (
    BUSINESS_DAYS,
    DAILY,
    EPOCH_DATE,
    FIRST_DATE,
    LAST_DATE,
    MONTHLY,
    WHOLE_WEEK,
    WHOLE_YEAR,
    WORKING_WEEK,
    Kinds,
    Period,
    date_of,
    day_number,
)


class DaySet(Protocol):
    def in_month(self, year: int, month: int) -> Iterable[date]: ...

    def __hash__(self) -> int: ...


class Pick(NamedTuple):
    """A day by its position in a month: the 15th, the last friday, the 2nd weekday of june."""

    position: int  # negative counts back from the end
    among: Kinds = WHOLE_WEEK
    month: int | None = None

    def find(self, dates: list[date], holidays: str | None, *, or_last: bool) -> date | None:
        if self.month not in (None, dates[0].month):
            return None
        candidates = _of_kind(dates, self.among, holidays)
        if abs(self.position) <= len(candidates):
            return candidates[self.position - 1 if self.position > 0 else self.position]
        return dates[-1] if or_last and self.may_overshoot else None

    @property
    def may_overshoot(self) -> bool:
        return self.position > 28 and self.among == WHOLE_WEEK and self.month is None


@dataclass(frozen=True, slots=True)
class Pattern:
    """The days that pass every one of these tests."""

    cycle: Period = DAILY
    weekdays: Kinds = WHOLE_WEEK
    months: frozenset[int] = WHOLE_YEAR
    picks: frozenset[Pick] = frozenset()
    counted_from: date = EPOCH_DATE
    holidays: str | None = None

    def in_month(self, year: int, month: int) -> Iterable[date]:
        if month not in self.months or (self.picks and all(p.month not in (None, month) for p in self.picks)):
            return ()
        dates = _dates(year, month)
        if self.picks:
            dates = sorted(filter(None, {pick.find(dates, self.holidays, or_last=True) for pick in self.picks}))
        first = period_number(self.cycle, self.counted_from)
        dates = [day for day in dates if (period_number(self.cycle, day) - first) % self.cycle.size == 0]
        return _of_kind(dates, self.weekdays, self.holidays)


EVERY_DAY = Pattern()


@dataclass(frozen=True, slots=True)
class CronDays:
    """The days of a cron expression that no pattern has."""

    day_of_month: str
    month: str
    day_of_week: str

    @property
    def either_day_field(self) -> bool:
        return not self.day_of_month.startswith("*") and not self.day_of_week.startswith("*")

    def in_month(self, year: int, month: int) -> Iterator[date]:
        return takewhile(lambda day: (day.year, day.month) == (year, month), self.since(date(year, month, 1)))

    def since(self, first: date) -> Iterator[date]:
        # Given no zone, cronsim only picks days. Clock changes are left to the rules that phrases use too.
        eve = datetime.combine(first, time()) - timedelta(seconds=1)
        return map(datetime.date, CronSim(f"0 0 {self.day_of_month} {self.month} {self.day_of_week}", eve))


class Shift(NamedTuple):
    """A move by so many days of a kind. Negative is back, and 0 is to the nearest in the same month."""

    steps: int
    among: Kinds
    inclusive: bool = False  # whether the day itself counts, as in "on or after"


@dataclass(frozen=True, slots=True)
class Shifted:
    days: DaySet
    shift: Shift
    holidays: str | None = None

    def in_month(self, year: int, month: int) -> Iterable[date]:
        (steps, among, inclusive), this = self.shift, year * 12 + month - 1
        fewest_a_month = {WHOLE_WEEK: 28, WORKING_WEEK: 20, BUSINESS_DAYS: 10}.get(among, 4)
        reach = steps and abs(steps) // fewest_a_month + 1
        months = range(this - reach, this + reach + 1)
        # Where business days are unknown, so is how far a day would move.
        around = [each for each in months if among <= WHOLE_WEEK or each // 12 in _years_of(self.holidays)]
        stops = [day for each in around for day in days_in(Pattern(weekdays=among, holidays=self.holidays), each)]
        landed = set()
        for day in (day for each in around for day in days_in(self.days, each) if stops):
            if not steps:
                landed.add(min((abs(stop - day), stop) for stop in stops)[1])
                continue
            passed = bisect_left(stops, day) if inclusive == (steps > 0) else bisect_right(stops, day)
            if 0 <= (index := passed + steps - (steps > 0)) < len(stops):
                landed.add(stops[index])
        return [day for day in _dates(year, month) if day_number(day) in landed]


@dataclass(frozen=True, slots=True)
class Skipped:
    """Excepted days."""

    kinds: Kinds = frozenset()
    months: frozenset[int] = frozenset()
    picks: frozenset[Pick] = frozenset()
    dates: frozenset[tuple[date, date]] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.kinds or self.months or self.picks or self.dates)


@dataclass(frozen=True, slots=True)
class Limited:
    """A set of days without its exceptions, from its start to its end, in the years that its calendar covers."""

    days: DaySet = EVERY_DAY
    skipped: Skipped = field(default_factory=Skipped)
    start: date | None = None
    end: date | None = None
    holidays: str | None = None

    def in_month(self, year: int, month: int) -> Iterator[date]:
        is_out = month in self.skipped.months or year not in _years_of(self.holidays)
        if is_out or not (days := days_in(self.days, year * 12 + month - 1)):
            return
        dates = _dates(year, month)
        skipped = {pick.find(dates, self.holidays, or_last=False) for pick in self.skipped.picks}
        skipped.update(_of_kind(dates, self.skipped.kinds, self.holidays))
        for day in map(date_of, days):
            is_skipped = day in skipped or any(first <= day <= last for first, last in self.skipped.dates)
            if not is_skipped and (self.start or day) <= day <= (self.end or day):
                yield day

    def has(self, day: int) -> bool:
        return self is ALWAYS or day in days_in(self, _month_of(day))

    def nearest(self, day: int, direction: int, years: int = 10_000) -> int | None:
        """Return the first of these days from `day` on, going forward (1) or back (-1) for so many years."""
        if self is ALWAYS:
            return day
        low, high = period_number(MONTHLY, self.start or FIRST_DATE), period_number(MONTHLY, self.end or LAST_DATE)
        covered, this = _years_of(self.holidays), _month_of(day)
        low, high = max(low, covered.start * 12), min(high, covered.stop * 12 - 1)
        months = range(max(this, low), high + 1) if direction > 0 else range(min(this, high), low - 1, -1)
        for month in months[: years * 12 + 12]:
            for found in days_in(self, month)[::direction]:
                if (found - day) * direction >= 0:
                    return found
        return None


ALWAYS = Limited()


def pattern_of(limited: Limited) -> Pattern:
    """Return the pattern that a phrase's days come from, before any shift."""
    days = limited.days.days if isinstance(limited.days, Shifted) else limited.days
    assert isinstance(days, Pattern)
    return days


@lru_cache(maxsize=256)
def shared(days: Limited) -> Limited:
    """Return one copy of equal sets. That saves memory, and lets `is ALWAYS` be a quick test."""
    return ALWAYS if days == ALWAYS else days


@lru_cache(maxsize=4096)
def days_in(days: DaySet, month: int) -> tuple[int, ...]:
    return tuple(map(day_number, days.in_month(month // 12, month % 12 + 1)))


def period_number(cycle: Period, day: date, week_start: int = 0) -> int:
    """Number the days, weeks, months or years, whichever the cycle counts."""
    match cycle.measure:
        case "week":
            return (day.toordinal() - 1 - week_start) // 7
        case "month":
            return day.year * 12 + day.month - 1
        case "year":
            return day.year
    return day.toordinal()


def _years_of(holidays: str | None) -> range:
    return years_covered(holidays) if holidays else range(MINYEAR, MAXYEAR + 1)


def _month_of(day: int) -> int:
    return period_number(MONTHLY, date_of(day))


def _dates(year: int, month: int) -> list[date]:
    return [date(year, month, day + 1) for day in range(monthrange(year, month)[1])]


def _of_kind(dates: list[date], kinds: Kinds, holidays: str | None) -> list[date]:
    listed = [days_of_kind(holidays, dates[0].year)[kind] for kind in kinds - WHOLE_WEEK if holidays and dates]
    return [day for day in dates if day.weekday() in kinds or any(day in days for days in listed)]
