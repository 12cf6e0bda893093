"""A recurrence rule of RFC 5545.

dateutil only picks the days, a year at a time: for ticks it would walk from the start, and ignore clock changes.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import lru_cache
from itertools import groupby, product

from .days import Limited, period_number
from .units import DAY, HOUR, MINUTE, Period, date_of, day_number

Numbers = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Rule:
    """An RRULE with its defaults filled in from DTSTART. A frequency under a day has `unit` and `step`, in seconds."""

    start: datetime
    cycle: Period
    unit: int
    step: int
    week_start: int
    weekdays: tuple[tuple[int, int | None], ...]  # each with its position, as in -1FR
    by_date: tuple[tuple[str, Numbers], ...]  # dateutil's keywords
    hours: Numbers
    minutes: Numbers
    seconds: Numbers
    positions: Numbers

    def in_month(self, year: int, month: int) -> Iterable[date]:
        return (day for day in _times_by_date(self, year) if day.month == month)


@dataclass(frozen=True, slots=True)
class ByRule:
    days: Limited
    rule: Rule

    @property
    def follows_clock(self) -> bool:
        return self.rule.step <= HOUR

    @property
    def is_interval(self) -> bool:
        return self.rule.unit < DAY

    def seconds_on(self, day: int, offset: int) -> list[Sequence[int]]:
        if not self.days.has(day):
            return []
        rule, start = self.rule, self.rule.start
        if rule.unit == DAY:
            return [_times_by_date(rule, date_of(day).year)[date_of(day)]]
        origin = day_number(start.date()) * DAY + start.hour * HOUR + start.minute * MINUTE + start.second
        return [_within_day(rule, min((origin - origin % rule.unit - day * DAY) % rule.step, DAY))]

    def nearest_day(self, day: int, direction: int) -> int | None:
        return self.days.nearest(day, direction)


@lru_cache(maxsize=256)
def _within_day(rule: Rule, phase: int) -> Numbers:
    """Return a day's times, where the rule's first step falls `phase` seconds after midnight."""
    fields = [(HOUR, 24, rule.hours), (MINUTE, 60, rule.minutes), (1, 60, rule.seconds)]
    within = sorted(
        map(sum, product(*([n * size for n in numbers] for size, _, numbers in fields if size < rule.unit)))
    )
    if rule.positions and rule.cycle.measure == "day":
        within = [within[index] for index in _indexes(rule.positions, len(within))]
    limits = [(size, most, set(numbers)) for size, most, numbers in fields if size >= rule.unit and numbers]
    starts = (s for s in range(phase, DAY, rule.step) if all(s // size % most in kept for size, most, kept in limits))
    return tuple(start + second for start in starts for second in within)


@lru_cache(maxsize=256)
def _times_by_date(rule: Rule, year: int) -> dict[date, Numbers]:
    def period(day: date) -> int:
        return period_number(rule.cycle, day, rule.week_start)

    times, first = _within_day(rule, 0), period(rule.start.date())
    found: dict[date, Numbers] = {}
    by_position = bool(rule.positions) and rule.cycle.measure != "day"
    # A week that BYSETPOS counts in may cross the new year.
    years = range(year - 1, year + 2) if by_position and rule.cycle.measure == "week" else [year]
    for number, group in groupby((day for each in years for day in _candidates(rule, each)), period):
        days = list(group) if (number - first) % rule.cycle.size == 0 else []
        for index in _indexes(rule.positions, len(days) * len(times)) if by_position else ():
            day = days[index // len(times)]
            found[day] = (*found.get(day, ()), times[index % len(times)])
        found |= {} if by_position else dict.fromkeys(days, times)
    return {day: times for day, times in found.items() if day.year == year}


@lru_cache(maxsize=8)
def _candidates(rule: Rule, year: int) -> list[date]:
    from dateutil import rrule

    # Counted days get a rule of their own, as dateutil takes "MO,1TU" to need both.
    kinds = [[rrule.weekday(*day) for day in rule.weekdays if bool(day[1]) == counted] for counted in (True, False)]
    first = datetime.combine(date(year, 1, 1), time())
    # An interval of 10,000 years keeps it from searching on to the year 9999.
    rules = (
        rrule.rrule(rrule.YEARLY, first, 10_000, rule.week_start, byweekday=days, **dict(rule.by_date))  # type: ignore[arg-type]
        for days in kinds
        if days
    )
    return sorted({moment.date() for each in rules for moment in each})


def _indexes(positions: Numbers, length: int) -> list[int]:
    return sorted({place - 1 if place > 0 else length + place for place in positions if abs(place) <= length})
