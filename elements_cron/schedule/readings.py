"""Days and times together: the readings of a clock at which a schedule is due, whatever the zone."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from .days import Calendar, count_days, first_day_from, last_day_until
from .units import DAY


@dataclass(frozen=True, slots=True)
class Readings:
    calendar: Calendar
    seconds: Sequence[int]

    def first_after(self, reading: int) -> int:
        day, passed = self._locate(reading)
        if passed == len(self.seconds):
            day, passed = day + 1, 0
        due = first_day_from(self.calendar, day)
        if due is None:
            raise OverflowError("The next tick is after the year 9999.")
        return due * DAY + self.seconds[passed if due == day else 0]

    def last_until(self, reading: int) -> int | None:
        day, passed = self._locate(reading)
        due = last_day_until(self.calendar, day)
        return None if due is None else due * DAY + self.seconds[passed - 1 if due == day else -1]

    def count(self, after: int, until: int) -> int:
        """Count the readings in (after, until]."""
        if until <= after:
            return 0
        first_day, passed_first = self._locate(after)
        last_day, passed_last = self._locate(until)
        return (
            count_days(self.calendar, first_day, last_day - 1) * len(self.seconds)
            - count_days(self.calendar, first_day, first_day) * passed_first
            + count_days(self.calendar, last_day, last_day) * passed_last
        )

    def _locate(self, reading: int) -> tuple[int, int]:
        """Return the day whose times began last, and how many of them have passed."""
        day = (reading - self.seconds[0]) // DAY
        return day, bisect_right(self.seconds, reading - day * DAY)
