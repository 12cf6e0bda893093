"""A job's class keywords."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Self

from elements_cron.errors import refuse_unknown
from elements_cron.jobs.declaring.backoff import DEFAULT_BACKOFF, Backoff, read_backoff
from elements_cron.jobs.declaring.limits import Limit, rules_of
from elements_cron.runtime.catching_up import BY_CALENDAR, read_catch_up
from elements_cron.runtime.options import read_duration, read_time_allowed
from elements_cron.store.text import checked

_LEAST = {"priority": -1_000_000, "max_attempts": 1, "version": 1}


@dataclass(frozen=True, slots=True)
class JobOptions:
    """A subclass inherits all but `name` and `abstract`. A class that can't be run has no name."""

    name: str = ""
    queue: str = "default"
    priority: int = 0
    max_attempts: int = 5
    timeout: timedelta | None = None
    retention: timedelta | None = None
    backoff: Backoff = DEFAULT_BACKOFF
    version: int = 1
    limits: tuple[Limit, ...] = ()
    catch_up: str = BY_CALENDAR
    process: bool = False
    abstract: bool = False

    def updated(self, class_name: str, keywords: dict[str, Any]) -> Self:
        refuse_unknown("A job has no option", keywords, JobOptions.__slots__)
        values: dict[str, Any] = {"name": class_name, "abstract": False} | keywords
        for option, value in values.items():
            if option == "catch_up":
                values[option] = read_catch_up(f"Job {class_name}", value)
            else:
                values[option] = read_option(f"The {option} of job {class_name}", option, value)
        return replace(self, **values)


def read_option(what: str, option: str, value: Any) -> Any:
    if option in ("name", "queue"):
        return checked(what, value)
    if least := _LEAST.get(option):
        if type(value) is not int or not least <= value <= 1_000_000:
            raise ValueError(f"{what} is {value!r}. Give a whole number from {least:,} to 1,000,000.")
        return value
    if option in ("process", "abstract"):
        if not isinstance(value, bool):
            raise TypeError(f"{what} is {value!r:.80}. Write {option}=True, or leave it out.")
        return value
    if option == "limits":
        return _read_limits(what, value)
    if option == "backoff":
        return read_backoff(what, value)
    if option == "timeout":
        return read_time_allowed(what, value)
    return None if value is None and option == "retention" else read_duration(what, value)


def _read_limits(what: str, value: object) -> tuple[Limit, ...]:
    limits = tuple(value) if isinstance(value, Iterable) else () if value is None else (value,)
    if not all(isinstance(limit, Limit) for limit in limits):
        raise TypeError(f"{what} are {value!r:.80}. Write them like limits=[Limit(concurrency=1)].")
    buckets = [rule["bucket"] for rule in rules_of(limits, "")]
    if len(set(buckets)) < len(buckets):
        raise ValueError(f"{what} limit the same thing twice. Keep the stricter one.")
    if sum(limit.ordered for limit in limits) > 1:
        raise ValueError(f"{what} ask for two orders, and a job can stand in only one. Take ordered=True off one.")
    return limits
