"""Lengths of time, as durations."""

import math
import re
from datetime import timedelta
from functools import lru_cache

from ..errors import ScheduleError, check_length
from ..values.units import MOST_SECONDS, MOST_YEARS

_BARE_NUMBER = re.compile(r"\s*[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)\s*")
_EXAMPLE = 'Give seconds, a timedelta or words such as "90s".'


def parse_duration(value: float | timedelta | str) -> timedelta:
    """Read seconds, a timedelta, or words such as "1h 30m"."""
    if isinstance(value, str):
        check_length(value)
        microseconds = float(value) * 10**6 if _BARE_NUMBER.fullmatch(value) else _microseconds_in(value)
    elif isinstance(value, timedelta):
        microseconds = value // timedelta.resolution
    elif isinstance(value, int | float) and not isinstance(value, bool):
        microseconds = value * 10**6
    else:
        raise ScheduleError(f"{value!r} is not a duration. {_EXAMPLE}")
    if isinstance(value, float) and not math.isfinite(value):
        raise ScheduleError(f"{value!r} is not a finite duration. {_EXAMPLE}")
    if abs(microseconds) > MOST_SECONDS * 10**6:
        raise ScheduleError(f"A duration can't be over {MOST_YEARS} years. Give a shorter one, in seconds or words.")
    if microseconds < 0:
        raise ScheduleError(f"{value!r} is a negative duration. Give zero or more.")
    return timedelta(microseconds=round(microseconds))


@lru_cache(maxsize=256)
def _microseconds_in(phrase: str) -> int:
    from .transformer import readings

    if phrase.lstrip().startswith("-"):
        raise ScheduleError(f"{phrase!r} is a negative duration. Give zero or more.")
    microseconds: int = round(next(readings(phrase, "duration")) * 10**6)
    return microseconds
