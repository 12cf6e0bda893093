"""Lengths of time: as durations, and as the periods of schedules."""

import math
import re
from datetime import timedelta
from fractions import Fraction
from itertools import pairwise

from .errors import ScheduleError, check_length
from .syntax import Node, parse
from .units import DAILY, DAY, HOUR, MINUTE, Measure, Period
from .vocabulary import Unit

_SECONDS_IN = {"second": 1, "day": DAY, "week": 7 * DAY}
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_MOST_YEARS = 100
_MOST_SECONDS = _MOST_YEARS * 366 * DAY
_BARE_NUMBER = re.compile(r"\s*[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)\s*")
_EXAMPLE = 'Give seconds, a timedelta or words such as "90s".'


def parse_duration(value: float | timedelta | str) -> timedelta:
    """Read seconds, a timedelta, or words such as "1h 30m"."""
    seconds: float | Fraction
    if isinstance(value, str):
        check_length(value)
        seconds = float(value) if _BARE_NUMBER.fullmatch(value) else _seconds_in_words(value)
    elif isinstance(value, timedelta):
        seconds = Fraction(value // timedelta.resolution, 10**6)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        seconds = value
    else:
        raise ScheduleError(f"{value!r} is not a duration. {_EXAMPLE}")
    if isinstance(seconds, float) and not math.isfinite(seconds):
        raise ScheduleError(f"{value!r} is not a finite duration. {_EXAMPLE}")
    if not -_MOST_SECONDS <= seconds <= _MOST_SECONDS:
        raise ScheduleError(f"A duration can't be over {_MOST_YEARS} years. Give a shorter one, in seconds or words.")
    if seconds < 0:
        raise ScheduleError(f"{value!r} is a negative duration. Give zero or more.")
    return timedelta(microseconds=round(Fraction(seconds) * 10**6))


def describe_duration(duration: timedelta) -> str:
    """Say a duration in words, such as "1 hour 30 minutes"."""
    if duration < timedelta():
        return f"minus {describe_duration(-duration)}"
    if timedelta() < duration < timedelta(seconds=1):
        amounts = {"millisecond": duration.microseconds / 1000}
    else:
        hours, rest = divmod(duration.seconds, HOUR)
        seconds = rest % MINUTE + duration.microseconds / 10**6
        amounts = {"day": duration.days, "hour": hours, "minute": rest // MINUTE, "second": seconds}
    words = [f"{f'{n:f}'.rstrip('0').rstrip('.')} {unit}{'s' * (n != 1)}" for unit, n in amounts.items() if n]
    return " ".join(words) or "0 seconds"


def read_period(node: Node) -> Period:
    """Read what follows "every"."""
    length = node.child("length")
    amounts = _amounts(length) if length else [_amount(node)]
    measures = {unit.measure for unit in amounts}
    measure: Measure
    if measures <= _MONTHS_IN.keys():
        measure, size = "month", sum(Fraction(u.size) * _MONTHS_IN[u.measure] for u in amounts)
        limit = _MOST_YEARS * 12
    else:
        measure, size, limit = "second", _seconds(node, amounts), _MOST_SECONDS
    if size == 0:
        raise node.refused("never advances", 'Give an interval of a second or more, as in "every 5m".')
    if size > limit:
        raise node.refused(f"is longer than {_MOST_YEARS} years", "Give a shorter interval.")
    if len(amounts) == 1 and amounts[0].size % 1 == 0:
        measure, size = amounts[0].measure, Fraction(amounts[0].size)
    elif measures <= {"day", "week"} and size % DAY == 0:
        measure, size = "day", Fraction(size, DAY)
    if size % 1 and measure == "month":
        raise node.refused("has part of a month, and months differ in length", 'Name the days: "on the 1st and 15th".')
    if size % 1:
        raise node.refused("is finer than a second", 'Give whole seconds. The shortest is "every second".')
    period = Period(measure, int(size))
    return DAILY if period == Period("second", DAY) else period


def _seconds_in_words(phrase: str) -> Fraction:
    if phrase.lstrip().startswith("-"):
        raise ScheduleError(f"{phrase!r} is a negative duration. Give zero or more.")
    [length] = parse(phrase, "duration").children
    return _seconds(length, _amounts(length))


def _seconds(node: Node, amounts: list[Unit]) -> Fraction:
    for word in node.all("UNIT"):
        if word.value.measure in _MONTHS_IN:
            raise word.refused("has no fixed length, as months and years vary", 'Give days, as in "30 days".')
    return sum((Fraction(unit.size) * _SECONDS_IN[unit.measure] for unit in amounts), Fraction())


def _amounts(length: Node) -> list[Unit]:
    order = [*_SECONDS_IN, *_MONTHS_IN]
    ranked = [((order.index(word.value.measure), word.value.size), word) for word in length.all("UNIT")]
    for (earlier, _), (later, word) in pairwise(ranked):
        if earlier <= later:
            raise word.refused("has more than one length of time", 'Give one, largest unit first: "1h 30m".')
    return [_amount(amount) for amount in length.children]


def _amount(node: Node) -> Unit:
    [unit] = node.all("UNIT")
    lead = node.words[0]
    if lead.kind == "ORDINAL" and lead.value < 2:
        raise lead.refused("gives a position where it needs an interval", 'Write "every month on the 1st", say.')
    count = {"OTHER": 2, "UNIT": 1}.get(lead.kind, lead.value) + Fraction(len(node.all("AND_A_HALF")), 2)
    return Unit(unit.value.measure, unit.value.size * count)
