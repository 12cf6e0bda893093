"""The ends of a range of time, as people type them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from elements_cron.schedule import ScheduleError, parse_duration
from elements_cron.store.text import aware

_LONGEST_AGO = timedelta(days=36_500)
_DAYS_AGO = {"TODAY": 0, "YESTERDAY": 1}


def read_moment(what: str, text: str, now: datetime, zone: tzinfo = UTC, *, is_end: bool = False) -> datetime:
    """A time with no offset is in `zone`. A day stands for its start, or with `is_end` for its last instant."""
    words = " ".join(text.upper().split())
    with suppress(ValueError, OverflowError):
        if day := _day(words, now.astimezone(zone).date()):
            midnight = aware(what, datetime.combine(day + timedelta(days=is_end), time(), zone))
            return midnight.astimezone(UTC) - timedelta(microseconds=is_end)
        instant = now if words == "NOW" else datetime.fromisoformat(words.replace(" UTC", "Z"))
        return aware(what, instant if instant.tzinfo else instant.replace(tzinfo=zone)).astimezone(UTC)
    with suppress(ScheduleError):
        return ago(now, parse_duration(words.lower().removesuffix(" ago")))
    raise ValueError(
        f'{what} is {text!r:.80}. Give how long ago, like "2h", a day, like "yesterday" or "2025-01-31", or a date and '
        'time, like "2025-01-31 02:00Z".'
    )


def ago(now: datetime, length: timedelta) -> datetime:
    return now - min(abs(length), _LONGEST_AGO)


def _day(words: str, today: date) -> date | None:
    if words in _DAYS_AGO:
        return today - timedelta(days=_DAYS_AGO[words])
    parts = re.fullmatch(r"([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})", words)
    return date(*map(int, parts.groups())) if parts else None
