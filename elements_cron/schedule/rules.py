"""The three ways in which ticks fall on real time. Instants are whole seconds since the Unix epoch."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

from .clock_changes import changes, first_reached, highest_reading, offset_at
from .readings import Readings
from .units import DAY


@dataclass(frozen=True, slots=True)
class EqualGaps:
    """Ticks that ignore the local clock."""

    gap: int
    start: int | None = None

    def next_after(self, instant: int) -> int:
        return (self.start or 0) + (self._number(instant) + 1) * self.gap

    def latest(self, instant: int) -> int | None:
        if self.start is not None and instant < self.start:
            return None
        return self.next_after(instant) - self.gap

    def count(self, after: int, until: int) -> int:
        return self._number(until) - self._number(after)

    def _number(self, instant: int) -> int:
        return instant // self.gap if self.start is None else max(-1, (instant - self.start) // self.gap)


@dataclass(frozen=True, slots=True)
class OncePerReading:
    """Times of day. Each ticks when the clock first shows it or jumps over it."""

    readings: Readings
    zone: ZoneInfo

    def next_after(self, instant: int) -> int:
        return first_reached(self.zone, self.readings.first_after(highest_reading(self.zone, instant)))

    def latest(self, instant: int) -> int | None:
        reading = self.readings.last_until(highest_reading(self.zone, instant))
        return None if reading is None else first_reached(self.zone, reading)

    def count(self, after: int, until: int) -> int:
        total = self.readings.count(highest_reading(self.zone, after), highest_reading(self.zone, until))
        for change in changes(self.zone, after, until):
            # All the times in a gap, and the one at its end, are a single tick.
            total -= max(0, self.readings.count(change.old_reading - 1, change.new_reading) - 1)
        return total


@dataclass(frozen=True, slots=True)
class WheneverShown:
    """Short intervals. They tick at each match: twice in a repeated hour, and never in a gap."""

    readings: Readings
    zone: ZoneInfo

    def next_after(self, instant: int) -> int:
        while True:
            offset = offset_at(self.zone, instant + 1)
            tick = self.readings.first_after(instant + offset) - offset
            change = next(changes(self.zone, instant + 1, tick), None)
            if change is None:
                return tick
            instant = change.instant - 1

    def latest(self, instant: int) -> int | None:
        while True:
            offset = offset_at(self.zone, instant)
            reading = self.readings.last_until(instant + offset)
            if reading is None and highest_reading(self.zone, instant) == instant + offset:
                return None
            # With no earlier reading, the first pass through a repeated hour may still have had one.
            since = instant - DAY if reading is None else reading - offset
            change = max(changes(self.zone, since, instant), default=None)
            if change is None:
                return since
            instant = change.instant - 1

    def count(self, after: int, until: int) -> int:
        total, offset = 0, offset_at(self.zone, after)
        for change in changes(self.zone, after, until):
            total += self.readings.count(after + offset, change.old_reading - 1)
            after, offset = change.instant - 1, change.new_offset
        return total + self.readings.count(after + offset, until + offset)


Rule = EqualGaps | OncePerReading | WheneverShown
