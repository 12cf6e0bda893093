"""The dates in a model's `when`. Each `ValueError` is written for the model, and gives the repair. Pure."""

import re
from datetime import datetime, timedelta

from elements_cron.schedule import Schedule, ScheduleError, load_zone, parse_schedule

_RELATIVE_DAY = re.compile(r"\b(today|tonight|(?:the )?day after tomorrow|tomorrow)\b", re.IGNORECASE)
_DAYS_AHEAD = {"today": 0, "tonight": 0, "tomorrow": 1}
_YEAR = re.compile(r"\b20\d\d\b")
_WEEKDAY = re.compile(r"\b(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?\b", re.IGNORECASE)
_REPEATS = re.compile(r"\b(every|each|yearly|annually)\b", re.IGNORECASE)
# The parser's repairs are for programmers, and name options that a model doesn't have.
_FOR_PROGRAMMERS = re.compile(r"(?:^|(?<=\. ))[^.\n]*`?\b(?:at|delay)=[^.\n]*\.?", re.MULTILINE)
_JUST_PASSED = timedelta(days=7)
_A_YEAR = timedelta(days=365)


def with_dates(when: str, tz: str, now: datetime) -> str:
    """Replaces words like "tomorrow" with dates, since a stored timer must mean the same on a later day."""
    today = now.astimezone(load_zone(tz)).date()
    return _RELATIVE_DAY.sub(lambda day: str(today + timedelta(_DAYS_AHEAD.get(day[0].lower(), 2))), when)


def read_when(when: str, tz: str) -> Schedule:
    try:
        return parse_schedule(when, tz, holidays="US")  # Any calendar will do. The timer itself gets the app's.
    except ScheduleError as error:
        advice = _FOR_PROGRAMMERS.sub("For one delay from now, call wait.", str(error))
        raise ValueError(advice) from None


def check_one_off(schedule: Schedule, when: str, first: datetime, now: datetime, *, fires_once: bool) -> None:
    """A date with no year is taken for its next occurrence, which is not what was meant if that is a year away."""
    if _YEAR.search(when) or (_REPEATS.search(when) and not fires_once) or first - now < _A_YEAR - _JUST_PASSED:
        return
    local, first = now.astimezone(schedule.zone), first.astimezone(schedule.zone)
    if _WEEKDAY.search(when) and first - now > _A_YEAR:
        raise ValueError(
            f"That date next falls on that weekday in {first.year}. Today is {local:%A %Y-%m-%d}. "
            "Correct the weekday or the date, or ask the user which was meant."
        )
    if fires_once:
        raise ValueError(
            f"It is {local:%A %Y-%m-%d %H:%M} there, so that would next come in {first.year}. If it has just passed, "
            f'tell the user. If {first.year} is meant, give the year, like "{first:%Y-%m-%d %H:%M}".'
        )
