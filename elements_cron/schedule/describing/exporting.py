"""A schedule in the two forms that monitoring services take."""

from collections.abc import Collection
from datetime import timedelta

from ..schedule import Schedule, sole_recurrence
from ..values.days import EVERY_DAY, Limited, Pattern
from ..values.recurrences import EqualGaps, OnDays
from ..values.units import DAY, HOUR, MINUTE, WHOLE_WEEK


def crontab_of(schedule: Schedule) -> str | None:
    """Return five plain cron fields with the same ticks in the schedule's zone, if there are any."""
    only = _unlimited(schedule)
    if not isinstance(only, OnDays) or not isinstance(days := only.days.days, Pattern) or days.cycle.size > 1:
        return None
    seconds, dates = only.times.seconds, {pick.position for pick in days.picks}
    minutes, hours = {second % HOUR // MINUTE for second in seconds}, {second // HOUR for second in seconds}
    months = {pick.month for pick in days.picks if pick.month} or days.months
    picks = {(date, WHOLE_WEEK, month) for date in dates if 0 < date <= 28 for month in {p.month for p in days.picks}}
    if list(seconds) != sorted(hour * HOUR + minute * MINUTE for hour in hours if hour < 24 for minute in minutes):
        return None
    if picks != days.picks or (dates and days.weekdays != WHOLE_WEEK):
        return None
    weekdays = [(day + 1) % 7 for day in days.weekdays]
    return " ".join(map(_field, (minutes, hours, dates, months & days.months, weekdays), (60, 24, 0, 12, 7)))


def interval_of(schedule: Schedule) -> timedelta | None:
    """Return the time from each tick to the next, where that is always the same but for clock changes."""
    only = _unlimited(schedule)
    if not isinstance(only, OnDays):
        return timedelta(seconds=only.gap) if only else None
    seconds, gap = only.times.seconds, DAY // len(only.times.seconds)
    is_even = list(seconds) == list(range(seconds[0], seconds[0] + DAY, gap))
    return timedelta(seconds=gap) if is_even and only.days.days == EVERY_DAY else None


def _unlimited(schedule: Schedule) -> OnDays | EqualGaps | None:
    only = sole_recurrence(schedule)
    return only if only and only.days == Limited(only.days.days) else None


def _field(numbers: Collection[int], most: int) -> str:
    return "*" if len(numbers) == most else ",".join(map(str, sorted(numbers)))
