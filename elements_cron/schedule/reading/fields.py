"""Schedules given as fields of the clock rather than as words."""

import re
from collections.abc import Collection

from ..describing.descriptions import described
from ..errors import ScheduleError, check_length
from ..schedule import Schedule
from ..values.days import EVERY_DAY, Limited, Pattern, Pick, shared
from ..values.recurrences import OnDays
from ..values.times import clock_interval, times_of_day
from ..values.units import HOUR, MINUTE, WEEKDAY_NAMES, WHOLE_WEEK, Kinds
from ..zones import load_zone

_Day = int | str


def wall_clock(
    *,
    minute: int | None = None,
    hour: int | None = None,
    day_of_week: _Day | Collection[_Day] | None = None,
    day_of_month: int | None = None,
    tz: str,
) -> Schedule:
    """Return the schedule that runs whenever the clock in `tz` matches these fields."""
    zone = load_zone(tz)
    _check("minute", minute, 0, 59)
    _check("hour", hour, 0, 23)
    _check("day_of_month", day_of_month, 1, 31)
    if day_of_week is not None and day_of_month is not None:
        raise ScheduleError(
            "day_of_week and day_of_month together could mean either day or both at once. Give only one."
        )
    if day_of_week is not None:
        days = Pattern(weekdays=_weekdays(day_of_week))
    elif day_of_month is not None:
        days = Pattern(picks=frozenset([Pick(day_of_month)]))
    elif hour is not None:
        days = EVERY_DAY
    elif minute is not None:
        return described([OnDays(shared(Limited()), clock_interval(HOUR, minutes=[minute]))], zone)
    else:
        raise ScheduleError("No time is given. Give minute, hour, day_of_week or day_of_month, as in hour=9.")
    if hour is None and minute is not None:
        raise ScheduleError(
            f"minute={minute} with a day but no hour could mean once that day or every hour of it. "
            "Give hour too, as in hour=0."
        )
    return described([OnDays(shared(Limited(days)), times_of_day([(hour or 0) * HOUR + (minute or 0) * MINUTE]))], zone)


def _check(field: str, value: object, low: int, high: int) -> None:
    if value is not None and not _is_within(value, low, high):
        raise ScheduleError(f"{field}={value!r} is not allowed. Give a whole number from {low} to {high}.")


def _is_within(value: object, low: int, high: int) -> bool:
    return isinstance(value, int) and not isinstance(value, bool) and low <= value <= high


def _weekdays(days: _Day | Collection[_Day]) -> Kinds:
    found = [_named(day) for day in (days if isinstance(days, list | tuple | set | frozenset) else [days])]
    if not found or not all(kinds and kinds <= WHOLE_WEEK for kinds in found):
        repair = 'Give a name such as "monday", or 0 to 6 where Sunday is 0, or several: "mon-fri", [1, 3].'
        raise ScheduleError(f"day_of_week={days!r:.80} is not a day. {repair}")
    return frozenset().union(*found)


def _named(days: object) -> Kinds:
    # calendar.MONDAY is an enum worth 0, which here would quietly be Sunday.
    if not isinstance(days, str) and type(days) is not int:
        return frozenset()
    from .transformer import readings

    text = re.sub(r"(?<![\w.])[0-6](?![\w.])", lambda number: WEEKDAY_NAMES[int(number[0]) - 1], str(days))
    try:
        check_length(text)
        return frozenset(next(readings(text, "days_of_week")))
    except ScheduleError:
        return frozenset()
