"""The job classes that this process knows. A stored job names one of these, and so never causes an import."""

from __future__ import annotations

import inspect
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from elements_cron.errors import refuse_unknown
from elements_cron.runtime.options import read_duration, read_limit
from elements_cron.store.text import checked

if TYPE_CHECKING:
    from elements_cron.jobs.job import Job

JOB_CLASSES: dict[str, type[Job]] = {}
_ORIGINS: dict[str, tuple[object, ...]] = {}


@dataclass(frozen=True, slots=True)
class JobOptions:
    """A job's class keywords. A subclass inherits all but the name."""

    name: str = ""
    queue: str = "default"
    priority: int = 0
    max_attempts: int = 5
    timeout: timedelta | None = None
    retention: timedelta | None = None
    backoff: timedelta = timedelta(seconds=10)

    def updated(self, class_name: str, keywords: dict[str, Any]) -> JobOptions:
        refuse_unknown("A job has no option", keywords, JobOptions.__slots__)
        values: dict[str, Any] = {"name": class_name} | keywords
        for option, value in values.items():
            values[option] = _read(f"The {option} of job {class_name}", option, value)
        return replace(self, **values)


def _read(what: str, option: str, value: Any) -> Any:
    if option in ("name", "queue"):
        return checked(what, value)
    if option in ("priority", "max_attempts"):
        least = 1 if option == "max_attempts" else -1_000_000
        if type(value) is not int or not least <= value <= 1_000_000:
            raise ValueError(f"{what} is {value!r}. Give a whole number from {least:,} to 1,000,000.")
        return value
    if option == "timeout":
        return read_limit(what, value)
    return None if value is None and option == "retention" else read_duration(what, value)


def register(job_class: type[Job]) -> None:
    name, origin = job_class.__job_options__.name, _origin(job_class)
    if (other := JOB_CLASSES.get(name)) and _ORIGINS[name] != origin:
        raise TypeError(
            f"Two jobs are called {name!r}: {other.__module__}.{other.__qualname__} and "
            f"{job_class.__module__}.{job_class.__qualname__}. Stored jobs go by that name, so give one another: "
            f'class {job_class.__name__}(Job, name="...").'
        )
    JOB_CLASSES[name], _ORIGINS[name] = job_class, origin


def _origin(job_class: type[Job]) -> tuple[object, ...]:
    """Where its `class` statement is. The same for one that is executed again, as in a test run twice."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__") != job_class.__module__:
        frame = frame.f_back
    return job_class.__qualname__, *((frame.f_code.co_filename, frame.f_lineno) if frame else (job_class.__module__,))
