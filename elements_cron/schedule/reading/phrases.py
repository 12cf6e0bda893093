"""From a phrase's clauses to a schedule: one recurrence, or the union of several."""

from dataclasses import replace
from datetime import date
from zoneinfo import ZoneInfo

from ..describing.descriptions import described
from ..describing.wording import every_interval, quoted_choices
from ..errors import TWO_SCHEDULES, ScheduleError
from ..instants.clock_changes import first_reached
from ..instants.ticks import Ticks
from ..schedule import Schedule, ticks_of
from ..values.days import EVERY_DAY, Limited, days_in, pattern_of
from ..values.holidays import check_holidays, years_covered
from ..values.recurrences import EqualGaps, OnDate, OnDays, Recurrence
from ..values.units import DAY, HOUR, MINUTE, day_number
from .clauses import TIME_CLAUSES, Clause, Clauses
from .combining.dates import read_single_date
from .combining.days import read_days
from .combining.order import check_order
from .combining.times import read_excepted_hours, read_interval, read_step, read_times_of_day
from .combining.unions import Part, loans, split, stands_alone, with_clauses
from .transformer import readings

_MOST_PARTS = 12


def read_phrase(phrase: str, zone: ZoneInfo, holidays: str | None) -> Schedule:
    found = {_Reading(each, zone, holidays).schedule(): each[0][0] for each in readings(phrase, "schedule")}
    if len(found) > 1:
        raise _two_readings(next(iter(found.values())), *found)
    [(schedule, first_clause)] = found.items()
    # A description may be stored, so it is read whatever today's data says of its calendar.
    for recurrence in ticks_of(schedule).recurrences if phrase != schedule.describe() else ():
        _check_calendar(first_clause, recurrence, schedule.zone)
    return schedule


class _Reading:
    """One way to take a phrase apart. Its zone and its calendar go for all of it."""

    def __init__(self, statements: list[Part], zone: ZoneInfo, holidays: str | None) -> None:
        self.statements, whole = statements, Clauses([clause for each in statements for clause in each])
        for kind in ("zone", "calendar"):
            if len({clause.value for clause in whole.all(kind)}) > 1:
                raise whole.all(kind)[-1].refused(f"names more than one {kind}", "Keep one.")
        calendar = whole.one("calendar")
        if calendar and not any(clause.find("BUSINESS_DAY", "HOLIDAY") for clause in whole.in_order):
            raise calendar.refused("names a calendar but doesn't use it", 'Add "except holidays", or leave it out.')
        self.zone: ZoneInfo = whole.value("zone") or zone
        self.holidays: str | None = whole.value("calendar") or holidays

    def schedule(self) -> Schedule:
        unions = [split(statement) for statement in self.statements]
        parts = [part for union in unions for part in union]
        if len(parts) > _MOST_PARTS:
            raise parts[_MOST_PARTS][0].refused(f"has over {_MOST_PARTS} parts", "Split it between tasks.")
        for part in parts if len(parts) > 1 else ():
            says_days = stands_alone(part) or Clauses(part).one("fixed_dates")
            if not says_days or Clauses(part).says_time != Clauses(parts[0]).says_time:
                raise part[0].refused("has a part that doesn't say both its days and its times", TWO_SCHEDULES)
        schedule = self._described(parts)
        for union in unions if len(parts) > 1 else ():
            for index, lent in loans(union):
                self._check_loan(schedule, parts, union[index], lent)
        return schedule

    def _check_loan(self, schedule: Schedule, parts: list[Part], part: Part, lent: Part) -> None:
        """Refuse the phrase if it matters whether `lent`, the clauses of another part, go for `part` as well."""
        try:
            own, narrowed = (self._recurrences(each)[0] for each in (part, with_clauses(part, lent)))
        except ScheduleError:
            if not lent[0].excepted:
                return
            repair = 'Put a comma before "except" if it goes for all of it, or ";" between the parts if not.'
            raise lent[0].refused("doesn't show which part the exception goes with", repair) from None
        if not _same_ticks(own, narrowed):
            other = self._described([with_clauses(part, lent) if each is part else each for each in parts])
            raise _two_readings(lent[0], schedule, other)

    def _described(self, parts: list[Part]) -> Schedule:
        return described([each for part in parts for each in self._recurrences(part)], self.zone)

    def _recurrences(self, part: Part) -> list[OnDays] | list[EqualGaps]:
        check_order(part)
        clauses = Clauses(part)
        if all(each.is_limit for each in part):
            raise clauses.refused("doesn't say when to run", 'Add "every day at 9am" or "every 5m", say.')
        if dates := clauses.one("fixed_dates"):
            once: OnDays = read_single_date(clauses, dates)
            _check_night(clauses, once)
            return [once]
        step = read_step(clauses)
        days = read_days(clauses, self.holidays, has_interval=step is not None)
        found: list[OnDays] | list[EqualGaps]
        if step and DAY % step and not (step < DAY and clauses.one("window")):
            _check_ignores_clock(clauses, step, days)
            origin = first_reached(self.zone, day_number(days.start) * DAY) if days.start else 0
            found = [EqualGaps(days, step, origin, read_excepted_hours(clauses, None))]
        else:
            windows: list[Clause | None] = [*clauses.all("window")] or [None]
            times = [read_interval(clauses, step, each) for each in windows] if step else [read_times_of_day(clauses)]
            found = [OnDays(days, each, read_excepted_hours(clauses, each)) for each in times]
        for recurrence in found:
            _check_runs(clauses, recurrence, self.zone)
            _check_night(clauses, recurrence)
            _check_count(clauses, recurrence, step)
        return found


def _two_readings(clause: Clause, *schedules: Schedule) -> ScheduleError:
    choices = quoted_choices(schedule.describe() for schedule in schedules)
    return clause.refused("can be read in more than one way", f"Write {choices}.")


def _same_ticks(one: OnDays | EqualGaps, other: OnDays | EqualGaps) -> bool:
    # Dates and days of the week repeat together every 28 years.
    first = (other.days.start or date(2024, 1, 1)).year
    named = [day.year for ends in other.days.skipped.dates for day in ends]
    months = (year * 12 + month for year in {*range(first, first + 28), *named} for month in range(12))
    same_days = one.days.end == other.days.end and one.days.start == other.days.start
    same_days = same_days and all(days_in(one.days, month) == days_in(other.days, month) for month in months)
    return same_days and replace(other, days=one.days) == one


def _check_ignores_clock(clauses: Clauses, step: int, days: Limited) -> None:
    on_clock = clauses.one(*TIME_CLAUSES)
    hours = step > DAY and any(clause.kind in ("window", "times") for clause in clauses.excepted)
    if not on_clock and not hours and len(clauses.frequencies) == 1 and days.days == EVERY_DAY:
        return
    if step < DAY:
        repair = f'Count from a time each day: "{every_interval(step)} between 00:00 and 23:59".'
    else:
        repair = f'Count days, as in "every {max(2, step // DAY)} days at 9am", or give the interval alone.'
    cause = "has an interval that doesn't divide a day, so it can't keep to days or times on the clock"
    raise (on_clock or clauses).refused(cause, repair)


def _ever_runs(recurrence: Recurrence, zone: ZoneInfo) -> bool:
    return Ticks((recurrence,), zone).ever_runs(has_cycle=pattern_of(recurrence.days).cycle.size > 1)


def _outlasts_calendar(days: Limited) -> bool:
    """Tell whether a start or an end is in the last year of its calendar's data, or outside that data."""
    bounds = filter(None, (days.start, days.end))
    return any(days.holidays and day.year not in years_covered(days.holidays)[:-1] for day in bounds)


def _check_calendar(clause: Clause, recurrence: Recurrence, zone: ZoneInfo) -> None:
    if not (calendar := recurrence.days.holidays):
        return
    try:
        check_holidays(calendar)
    except ScheduleError as error:
        raise clause.refused("names a calendar that leaves holidays out", str(error)) from None
    if _outlasts_calendar(recurrence.days) and not _ever_runs(recurrence, zone):
        years = years_covered(calendar)
        cause = f"never runs from {years[0]} to {years[-1]}, the years for which the holidays of {calendar} are known"
        raise clause.refused(cause, "Keep to those years, or upgrade the holidays package.")


def _check_runs(clauses: Clauses, recurrence: OnDays | EqualGaps, zone: ZoneInfo) -> None:
    if not _outlasts_calendar(recurrence.days) and not _ever_runs(recurrence, zone):
        culprit = clauses.excepted[0] if clauses.excepted else clauses.in_order[-1]
        raise culprit.refused(
            f"never runs, as no {'time' if recurrence.outside else 'day'} fits all of it",
            "Leave a condition out, or widen it.",
        )


def _check_night(clauses: Clauses, recurrence: OnDays | EqualGaps) -> None:
    if isinstance(recurrence, EqualGaps) or recurrence.times.seconds[0] >= 12 * HOUR:
        return
    nights = [
        w for each in clauses.in_order for w in each.find("DAY_PART", "EVERY_PART", "WEEKNIGHT") if "night" in w.text
    ]
    names_days = isinstance(recurrence, OnDate) or replace(recurrence.days, start=None, end=None) != Limited()
    if nights and names_days:
        repair = 'Leave "night" out and name the day that the time falls on, as in "saturday at 2am".'
        raise nights[0].refused("could mean the start of that day or of the next", repair)


def _check_count(clauses: Clauses, recurrence: OnDays | EqualGaps, step: int | None) -> None:
    """Check a count such as "twice" against the runs in the period that it stands before."""
    if not (count := clauses.one("count")):
        return
    following = clauses.in_order[clauses.in_order.index(count) + 1]
    measure = following.value.measure if following.kind == "frequency" else "day"
    seconds = recurrence.times.seconds if isinstance(recurrence, OnDays) else [0]
    days = pattern_of(recurrence.days)
    picks = len(days.picks) // (4 if measure == "quarter" and any(pick.month for pick in days.picks) else 1)
    runs = len(seconds) * {"day": 1, "week": len(days.weekdays)}.get(measure, picks)
    if measure == "second" and step:
        runs = len({time % step for time in seconds}) if step >= MINUTE else 1
    if count.value != runs:
        repair = 'Name them, as in "at 9am and 5pm" or "on mon and thu", or give an interval: "every 12 hours".'
        raise count.refused("counts its runs, but doesn't name exactly that many times", repair)
