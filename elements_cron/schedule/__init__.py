"""Schedules and durations: reading them, and the arithmetic of their ticks. Pure, with no I/O."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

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
_DAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_UNITS = {
    "ms": 0.001,
    "s": 1,
    "sec": 1,
    "second": 1,
    "m": 60,
    "min": 60,
    "minute": 60,
    "h": 3600,
    "hour": 3600,
    "d": 86400,
    "day": 86400,
    "w": 604800,
    "week": 604800,
}


class ScheduleError(ValueError):
    """A phrase, duration or zone that can't be read."""


@dataclass(frozen=True)
class Schedule:
    _period: int
    _phase: int
    _text: str
    zone: ZoneInfo

    def _index(self, instant: datetime) -> int:
        if instant.tzinfo is None:
            raise ValueError("The instant has no time zone.")
        offset = instant.astimezone(self.zone).utcoffset() or timedelta()
        return (math.floor((instant + offset).timestamp()) - self._phase) // self._period

    def _tick(self, index: int) -> datetime:
        wall = datetime.fromtimestamp(index * self._period + self._phase, UTC)
        return wall.replace(tzinfo=self.zone).astimezone(UTC)

    def next_after(self, instant: datetime) -> datetime:
        return self._tick(self._index(instant) + 1)

    def describe(self) -> str:
        return self._text if self.zone.key == "UTC" else f"{self._text} in {self.zone.key}"


def load_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ScheduleError(f'"{name}" is not a time zone. Write one like "Europe/Berlin".') from None


def parse_duration(value: float | timedelta | str) -> timedelta:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, str):
        part = r"([\d.]*)\s*(" + "|".join(sorted(_UNITS, key=len, reverse=True)) + r")s?\s*"
        if re.fullmatch(r"\d+(\.\d+)?", value):
            value = float(value)
        elif re.fullmatch(f"(?:{part})+", value):
            value = sum(float(n or 1) * _UNITS[unit] for n, unit in re.findall(part, value))
    if isinstance(value, str | bool) or not 0 <= value < 1e10:
        raise ScheduleError(f'{value!r} is not a duration. Write one like "90s".')
    return timedelta(seconds=value)


def describe_duration(duration: timedelta) -> str:
    return f"{duration.total_seconds():g} seconds"


def parse_schedule(text: str | timedelta, tz: str = "UTC") -> Schedule:
    if isinstance(text, timedelta):
        text = f"every {text.total_seconds()}s"
    text, _, named = text.partition(" in ")
    zone, text = load_zone(named or tz), text.lower().strip()
    if match := re.fullmatch(r"every (\w+) at (\d+)(?::(\d\d))?(am|pm)?", text):
        day, hour, minute, half = match.groups()
        hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
        if (minute or half) and day in ["day", *_DAYS]:
            return _at(day, hours, int(minute or 0), zone)
    elif text.startswith("every "):
        seconds = parse_duration(text[6:]).total_seconds()
        if seconds >= 1 and seconds.is_integer():
            return Schedule(int(seconds), 0, f"every {int(seconds)} seconds", zone)
    raise ScheduleError(f'"{text}" is not a schedule. Write one like "every 5m".')


def _at(day: str, hour: int, minute: int, zone: ZoneInfo) -> Schedule:
    phase, text = hour * 3600 + minute * 60, f"every {day} at {hour:02}:{minute:02}"
    if day == "day":
        return Schedule(86400, phase, text, zone)
    return Schedule(604800, phase + (_DAYS.index(day) + 4) % 7 * 86400, text, zone)


def wall_clock(
    *,
    minute: int | None = None,
    hour: int | None = None,
    day_of_week: int | str | None = None,
    day_of_month: int | None = None,
    tz: str,
) -> Schedule:
    zone = load_zone(tz)
    if day_of_month is not None:
        raise ScheduleError("day_of_month is not supported yet.")
    if hour is None and day_of_week is None:
        return Schedule(3600, (minute or 0) * 60, f"every hour at minute {minute}", zone)
    day = _DAYS[day_of_week - 1] if isinstance(day_of_week, int) else day_of_week or "day"
    return _at(day.lower(), hour or 0, minute or 0, zone)


def latest_tick(schedule: Schedule, instant: datetime) -> datetime | None:
    return schedule._tick(schedule._index(instant))


def count_ticks(schedule: Schedule, after: datetime, until: datetime) -> int:
    return max(0, schedule._index(until) - schedule._index(after))


def caveat(schedule: Schedule) -> str | None:
    return None


def clock_change_notes(schedule: Schedule, after: datetime, until: datetime) -> list[str]:
    return []
