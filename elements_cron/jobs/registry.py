"""The job classes that this process knows. A stored job names one of these, and so never causes an import."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from elements_cron.errors import did_you_mean, near_names
from elements_cron.schedule import ScheduleError, parse_duration
from elements_cron.store.text import checked

if TYPE_CHECKING:
    from elements_cron.jobs.job import Job

JOB_CLASSES: dict[str, type[Job]] = {}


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
    if option in ("timeout", "retention", "backoff"):
        try:
            duration = None if value is None and option != "backoff" else parse_duration(value)
        except ScheduleError as error:
            raise ScheduleError(f"{what} is wrong: {error}") from None
        if option == "timeout" and duration == timedelta(0):
            raise ValueError(f"{what} is zero, so it could never run. Leave it out for no timeout.")
        return duration
    known = JobOptions.__slots__
    advice = did_you_mean(near_names(option, known)) or f" The options are {', '.join(known)}."
    raise TypeError(f"A job has no option {option!r}.{advice}")


def register(job_class: type[Job]) -> None:
    name = job_class.__job_options__.name
    if (other := JOB_CLASSES.get(name)) and _origin(other) != _origin(job_class):
        raise TypeError(
            f"Two jobs are called {name!r}: {other.__module__}.{other.__qualname__} and "
            f"{job_class.__module__}.{job_class.__qualname__}. Stored jobs go by that name, so give one another: "
            f'class {job_class.__name__}(Job, name="...").'
        )
    JOB_CLASSES[name] = job_class


def _origin(job_class: type[Job]) -> tuple[object, ...]:
    """The same for one definition that is executed again, as under reload or in a test run twice."""
    code = getattr(job_class.run, "__code__", None)
    return job_class.__qualname__, code and code.co_filename, code and code.co_firstlineno
