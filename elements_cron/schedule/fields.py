"""Schedules given as fields of the clock rather than as words."""

from .days import EVERY_DAY, Days, Pick
from .errors import ScheduleError
from .schedule import Schedule, on_days
from .times import clock_interval, times_of_day
from .units import HOUR, MINUTE
from .vocabulary import WEEKDAYS
from .zones import load_zone


def wall_clock(
    *,
    minute: int | None = None,
    hour: int | None = None,
    day_of_week: int | str | None = None,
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
        days = Days(weekdays=_weekdays(day_of_week))
    elif day_of_month is not None:
        days = Days(picks=frozenset([Pick(day_of_month)]))
    elif hour is not None:
        days = EVERY_DAY
    elif minute is not None:
        return on_days(EVERY_DAY, clock_interval(HOUR, minutes=[minute]), zone)
    else:
        raise ScheduleError("No time is given. Give minute, hour, day_of_week or day_of_month, as in hour=9.")
    if hour is None and minute is not None:
        raise ScheduleError(
            f"minute={minute} with a day but no hour could mean once that day or every hour of it. "
            "Give hour too, as in hour=0."
        )
    return on_days(days, times_of_day([(hour or 0) * HOUR + (minute or 0) * MINUTE]), zone)


def _check(field: str, value: object, low: int, high: int) -> None:
    if value is not None and not _is_within(value, low, high):
        raise ScheduleError(f"{field}={value!r} is not allowed. Give a whole number from {low} to {high}.")


def _is_within(value: object, low: int, high: int) -> bool:
    return isinstance(value, int) and not isinstance(value, bool) and low <= value <= high


def _weekdays(day: int | str) -> frozenset[int]:
    if isinstance(day, str) and day.strip().lower() in WEEKDAYS:
        return WEEKDAYS[day.strip().lower()]
    # calendar.MONDAY is an enum worth 0, which here would quietly be Sunday.
    if type(day) is int and 0 <= day <= 6:
        return frozenset([(day - 1) % 7])
    raise ScheduleError(f'day_of_week={day!r} is not a day. Give a name such as "monday", or 0 to 6 where Sunday is 0.')
