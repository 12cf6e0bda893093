"""The schedule as a value."""

from dataclasses import dataclass, field
from datetime import datetime
from zoneinfo import ZoneInfo

from .instants.clock_changes import to_datetime, to_instant
from .instants.ticks import Ticks
from .values.recurrences import EqualGaps, OnDays


@dataclass(frozen=True, slots=True, repr=False)
class Schedule:
    """When something runs. Two schedules are equal when their descriptions are."""

    zone: ZoneInfo = field(compare=False)
    _description: str
    _ticks: Ticks = field(compare=False)

    def next_after(self, instant: datetime) -> datetime | None:
        """Return the first tick strictly after an aware `instant`, in UTC, or None if the schedule has ended."""
        tick = self._ticks.next_after(to_instant(instant))
        return None if tick is None else to_datetime(tick)

    def describe(self) -> str:
        """Say what was understood, in words that `parse_schedule` reads back as an equal schedule."""
        return self._description

    def __repr__(self) -> str:
        return f"<Schedule {self._description}>"


def latest_tick(schedule: Schedule, instant: datetime) -> datetime | None:
    """Return the latest tick at or before `instant`, or None if the schedule had not started."""
    tick = schedule._ticks.latest(to_instant(instant))
    return None if tick is None else to_datetime(tick)


def count_ticks(schedule: Schedule, after: datetime, until: datetime) -> int:
    """Count the ticks in (after, until]."""
    return schedule._ticks.count(to_instant(after), to_instant(until))


def is_calendar(schedule: Schedule) -> bool:
    """Tell whether it names times of day, weekdays or dates, and is not just an interval such as "every 5 minutes"."""
    return (
        not all(recurrence.is_interval for recurrence in schedule._ticks.recurrences) or not schedule._ticks.recurrences
    )


def sole_recurrence(schedule: Schedule) -> OnDays | EqualGaps | None:
    """Return a schedule's recurrence, unless it is a union or an RRULE, or has excepted hours."""
    only, *others = schedule._ticks.recurrences
    return only if not others and isinstance(only, OnDays | EqualGaps) and not only.outside else None


def ticks_of(schedule: Schedule) -> Ticks:
    return schedule._ticks
