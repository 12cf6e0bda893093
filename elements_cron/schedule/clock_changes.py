"""A zone's clock against real time.

An instant is whole seconds since the Unix epoch. A reading is what the local clock shows, on the same scale.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from .units import DAY

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECOND = timedelta(seconds=1)
_BLOCK = 256 * DAY


class ClockChange(NamedTuple):
    instant: int
    old_offset: int
    new_offset: int

    @property
    def old_reading(self) -> int:
        return self.instant + self.old_offset

    @property
    def new_reading(self) -> int:
        return self.instant + self.new_offset


def to_instant(moment: datetime) -> int:
    if moment.utcoffset() is None:
        raise ValueError(f"{moment} has no time zone. Pass an aware datetime, such as datetime.now(UTC).")
    return (moment - _EPOCH) // _SECOND


def to_datetime(instant: int) -> datetime:
    return _EPOCH + instant * _SECOND


def offset_at(zone: ZoneInfo, instant: int) -> int:
    return (to_datetime(instant).astimezone(zone).utcoffset() or timedelta()) // _SECOND


def changes(zone: ZoneInfo, after: int, until: int) -> Iterator[ClockChange]:
    """Yield the changes in (after, until], in order."""
    for block in range(after // _BLOCK, until // _BLOCK + 1):
        for change in _changes_in_block(zone, block):
            if after < change.instant <= until:
                yield change


def highest_reading(zone: ZoneInfo, instant: int) -> int:
    """Return the furthest that the clock has got, which in a repeated hour is more than it shows."""
    reading = instant + offset_at(zone, instant)
    for change in changes(zone, instant - DAY, instant):
        reading = max(reading, change.old_reading - 1)
    return reading


def first_reached(zone: ZoneInfo, reading: int) -> int:
    """Return the instant at which the clock first shows this reading, or jumps over it."""
    for change in changes(zone, reading - DAY, reading + DAY):
        if change.old_reading <= reading < change.new_reading:
            return change.instant
    return to_instant(to_datetime(reading).replace(tzinfo=zone))


@lru_cache(maxsize=4096)
def _changes_in_block(zone: ZoneInfo, block: int) -> tuple[ClockChange, ...]:
    # zoneinfo doesn't list its transitions. No zone has two in a day, so a daily probe finds them all.
    found = []
    old = offset_at(zone, block * _BLOCK - 1)
    for low in range(block * _BLOCK - 1, (block + 1) * _BLOCK - 1, DAY):
        high = low + DAY
        new = offset_at(zone, high)
        if new != old:
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if offset_at(zone, middle) == old else (low, middle)
            found.append(ClockChange(high, old, new))
            old = new
    return tuple(found)
