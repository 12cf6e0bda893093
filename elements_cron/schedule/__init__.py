"""Schedules and durations: reading them, and the arithmetic of their ticks. Pure, with no I/O."""

from .durations import describe_duration, parse_duration
from .errors import ScheduleError
from .fields import wall_clock
from .notes import caveat, clock_change_notes
from .parsing import parse_schedule
from .schedule import Schedule, count_ticks, latest_tick
from .zones import load_zone

__all__ = [
    "Schedule",
    "ScheduleError",
    "caveat",
    "clock_change_notes",
    "count_ticks",
    "describe_duration",
    "latest_tick",
    "load_zone",
    "parse_duration",
    "parse_schedule",
    "wall_clock",
]
