"""Schedules and durations: reading them, and the arithmetic of their ticks. Pure, with no I/O."""

from .describing.exporting import crontab_of, interval_of
from .describing.notes import caveat, clock_change_notes
from .describing.wording import describe_duration
from .errors import ScheduleError
from .parsing import parse_schedule
from .reading.durations import parse_duration
from .reading.fields import wall_clock
from .schedule import Schedule, count_ticks, is_calendar, latest_tick
from .values.holidays import check_holidays
from .zones import load_zone

__all__ = [
    "Schedule",
    "ScheduleError",
    "caveat",
    "check_holidays",
    "clock_change_notes",
    "count_ticks",
    "crontab_of",
    "describe_duration",
    "interval_of",
    "is_calendar",
    "latest_tick",
    "load_zone",
    "parse_duration",
    "parse_schedule",
    "wall_clock",
]
