"""Which of the ticks that passed unrun are run late, for tasks and for jobs' timers."""

from datetime import timedelta

from elements_cron.schedule import Schedule, is_calendar

MOST_CAUGHT_UP = 1000
# The default for jobs: all on a calendar schedule, and the latest on an interval.
BY_CALENDAR = "calendar"


def read_catch_up(what: str, value: object) -> str:
    if (catch_up := str(value).strip().lower()) not in ("latest", "all"):
        raise ValueError(f'{what} has catch_up={value!r:.80}. Write "latest" or "all".')
    return catch_up


def runs_all(catch_up: str | None, when: Schedule | timedelta) -> bool:
    return catch_up == "all" or (catch_up == BY_CALENDAR and isinstance(when, Schedule) and is_calendar(when))
