"""When in the day a schedule runs, in seconds after midnight."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from .units import DAY, HOUR, MINUTE

# Both ends are included. The second is past a day where the window crosses midnight.
Window = tuple[int, int]


class Times(NamedTuple):
    # Ascending, and less than a day from first to last. Past a day where a window crosses midnight.
    seconds: Sequence[int]
    # Whether it runs whenever the clock shows a match, rather than once for each time of day.
    follows_clock: bool
    # For the description of an interval. A part that changes no tick is left empty.
    step: int | None = None
    window: Window | None = None
    at_minutes: Collection[int] = ()
    at_seconds: Collection[int] = ()


def times_of_day(seconds: Collection[int]) -> Times:
    return Times(tuple(sorted(set(seconds))), follows_clock=False)


def clock_interval(
    step: int, window: Window | None = None, minutes: Collection[int] = (), seconds: Collection[int] = ()
) -> Times:
    """Run each `step` from the start of the window or the day, at these minutes and seconds of the clock."""
    first, last = window or (0, DAY - 1)
    ticks = _ticks(step, first, last, minutes, seconds)
    if DAY % step == 0 and _same(ticks, _ticks(step, 0, DAY - 1, minutes, seconds)):
        window, first, last = None, 0, DAY - 1
    if _same(ticks, _ticks(step, first, last, (), ())):
        minutes = seconds = ()
    elif _same(ticks, _ticks(step, first, last, (), seconds)):
        minutes = ()
    return Times(ticks, step <= HOUR, step, window, minutes, seconds if any(seconds) or first % MINUTE else ())


def _ticks(step: int, first: int, last: int, minutes: Collection[int], seconds: Collection[int]) -> Sequence[int]:
    if not minutes and not seconds:
        return range(first, last + 1, step)
    dial = HOUR if minutes else MINUTE
    offsets = sorted({minute * MINUTE + second for minute in minutes or [0] for second in seconds or [0]})
    origin = first - first % dial
    if step > dial and origin + offsets[-1] < first:
        origin += dial
    ticks = (start + offset for start in range(origin, last + 1, step) for offset in offsets)
    return tuple(tick for tick in ticks if first <= tick <= last)


def _same(left: Sequence[int], right: Sequence[int]) -> bool:
    return left == right or (len(left) == len(right) and list(left) == list(right))
