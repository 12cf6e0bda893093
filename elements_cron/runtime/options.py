"""Checks that the options of tasks and of jobs have in common."""

from datetime import timedelta

from elements_cron.schedule import ScheduleError, parse_duration
from elements_cron.settings import Duration


def read_duration(what: str, value: Duration) -> timedelta:
    try:
        return parse_duration(value)
    except ScheduleError as error:
        raise ScheduleError(f"{what} is wrong: {error}") from None


def read_time_allowed(what: str, value: Duration | None) -> timedelta | None:
    limit = None if value is None else read_duration(what, value)
    if limit == timedelta(0):
        raise ValueError(f"{what} is zero, so it could never run. Leave it out for no limit.")
    return limit
