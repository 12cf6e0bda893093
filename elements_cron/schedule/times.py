"""When in the day a schedule runs."""

from array import array
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from .units import DAY, HOUR, MINUTE
from .wording import clock_face, every_interval, listed, spans


@dataclass(frozen=True, slots=True)
class Times:
    # Ascending, and less than a day from first to last. Past a day where a window crosses midnight.
    seconds: Sequence[int]
    # Whether it runs whenever the clock shows a match, rather than once for each time of day.
    follows_clock: bool
    wording: str


def times_of_day(seconds: Collection[int]) -> Times:
    ordered = tuple(sorted(set(seconds)))
    return Times(ordered, follows_clock=False, wording=f"at {listed(map(clock_face, ordered))}")


def clock_interval(
    step: int,
    window: tuple[int, int] | None = None,
    minutes: Collection[int] = (),
    seconds: Collection[int] = (),
) -> Times:
    """Run each `step` from the start of the window or the day, at these minutes and seconds of the clock."""
    first, last = window or (0, DAY - 1)
    ticks = _ticks(step, first, last, minutes, seconds)
    if DAY % step == 0 and _same(ticks, _ticks(step, 0, DAY - 1, minutes, seconds)):
        window, first, last = None, 0, DAY - 1
    wording = every_interval(step)
    if not _same(ticks, _ticks(step, first, last, (), ())):
        if minutes and not _same(ticks, _ticks(step, first, last, (), seconds)):
            wording += f" at minute {listed(spans(minutes))}"
        if any(seconds) or (seconds and first % MINUTE):
            wording += f" at second {listed(spans(seconds))}"
    if window:
        wording += _between(first, last)
    return Times(ticks, follows_clock=step <= HOUR, wording=wording)


def _between(first: int, last: int) -> str:
    ends = [clock_face(first), clock_face(last)]
    if last >= DAY and all("10" <= end < "13" for end in ends):
        # "between 11:00 and 10:00" doesn't show that it goes the long way round.
        ends = [end + ("pm" if end >= "12" else "am") for end in ends]
    return f" between {listed(ends)}"


def _ticks(step: int, first: int, last: int, minutes: Collection[int], seconds: Collection[int]) -> Sequence[int]:
    if not minutes and not seconds:
        return range(first, last + 1, step)
    dial = HOUR if minutes else MINUTE
    offsets = sorted({minute * MINUTE + second for minute in minutes or [0] for second in seconds or [0]})
    origin = first - first % dial
    if step > dial and origin + offsets[-1] < first:
        origin += dial
    ticks = (start + offset for start in range(origin, last + 1, step) for offset in offsets)
    return array("i", (tick for tick in ticks if first <= tick <= last))


def _same(left: Sequence[int], right: Sequence[int]) -> bool:
    return left == right or (len(left) == len(right) and list(left) == list(right))
