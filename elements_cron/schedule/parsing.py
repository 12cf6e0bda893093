"""From a phrase, an expression or a timedelta to a schedule."""

import re
from datetime import timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from .describing.wording import describe_duration, every_interval
from .errors import MAX_LENGTH, ScheduleError, check_length, refusal
from .reading.crontab import is_cron, read_cron
from .reading.durations import parse_duration
from .reading.timestamps import read_timestamp
from .schedule import Schedule
from .values.holidays import check_holidays
from .zones import load_zone

_RRULE = re.compile(r"(?<![a-z])((DTSTART|RRULE|RDATE)[;:]|BEGIN:V|FREQ=)", re.I)
_MAX_RRULE_LENGTH = 4000
_EVENT = re.compile(r"\s*BEGIN:V", re.I)
_MAX_EVENT_LENGTH = 50_000
# Signs that other schedulers use, as in "cron(...)", "Mon..Fri" and "0:0/15".
_DIALECT = re.compile(r"[?(=#]|\.\.|:[0-9]+/[0-9]+(?![0-9:ap])|\bH\b")


def parse_schedule(text: str | timedelta, tz: str = "UTC", *, holidays: str | None = None) -> Schedule:
    """Read a phrase, a cron expression, an RRULE or a timedelta. A zone or calendar named in it wins."""
    if isinstance(text, timedelta):
        text = _as_phrase(text)
    if not isinstance(text, str):
        raise ScheduleError(f'A schedule is a phrase or a timedelta, not {text!r}. Write "every 5m", say.')
    # A whole event is too large to keep in the cache.
    read = _read if len(text) <= _MAX_RRULE_LENGTH else _read.__wrapped__
    return read(text, load_zone(tz).key, None if holidays is None else check_holidays(holidays))


def _as_phrase(interval: timedelta) -> str:
    if not parse_duration(interval) or interval.microseconds:
        raise ScheduleError(
            f"{describe_duration(interval)} can't be a schedule's interval. Give whole seconds, at least one."
        )
    return every_interval(interval // timedelta(seconds=1))


@lru_cache(maxsize=16_384)
def _read(text: str, tz: str, holidays: str | None) -> Schedule:
    limit = _MAX_RRULE_LENGTH if _RRULE.search(text, 0, _MAX_RRULE_LENGTH) else MAX_LENGTH
    check_length(text, _MAX_EVENT_LENGTH if _EVENT.match(text, 0, _MAX_RRULE_LENGTH) else limit)
    if quoted := re.fullmatch(r"""\s*(["'`]).*\1\s*""", text, re.S):
        raise refusal(text, quoted.start(1), "has quotes of its own around it", "Leave them out.")
    schedule = _read_by_kind(text, load_zone(tz), holidays)
    if len(schedule.describe()) > limit:
        cause = f"is over {limit} characters when written out in full"
        raise refusal(text[:limit], 0, cause, "Use an interval or a range, or split it between tasks.")
    return schedule


def _read_by_kind(text: str, zone: ZoneInfo, holidays: str | None) -> Schedule:
    # The larger readers are imported on first use, so that an app pays only for the kinds that it has.
    if _RRULE.search(text):
        from .reading.rrule import read_rrule

        return read_rrule(text, zone)
    if once := read_timestamp(text, zone):
        return once
    if _DIALECT.search(text) or ("*" in text and (":" in text or len(text.split()) != 5)):
        from .reading.dialects import refuse_dialects

        refuse_dialects(text, zone)
    if is_cron(text):
        return read_cron(text, zone)
    from .reading.phrases import read_phrase

    return read_phrase(text, zone, holidays)
