"""The job classes that this process knows. A stored job names one of these, and so never causes an import."""

from __future__ import annotations

import inspect
from typing import TYPE_CHECKING

from elements_cron.errors import did_you_mean, near_names
from elements_cron.jobs.declaring.limits import terms_of
from elements_cron.jobs.declaring.spelling import is_filled_in, spelling_of
from elements_cron.store.text import checked

if TYPE_CHECKING:  # An app with no jobs is spared pydantic's memory.
    from elements_cron.jobs.declaring.model import JobModel

JOB_CLASSES: dict[str, type[JobModel]] = {}
_ORIGINS: dict[str, tuple[object, ...]] = {}


def name_of(job: object) -> str:
    """The name that jobs are stored under, given their class or that name."""
    name = getattr(getattr(job, "__job_options__", None), "name", None) or job
    if not isinstance(name, str):
        raise TypeError(f"{job!r:.80} is not a job's class or name. Pass one, like SendInvoice.")
    return checked("The job's name", name)


def register(job_class: type[JobModel]) -> None:
    name, origin = job_class.__job_options__.name, _origin(job_class)
    if (other := JOB_CLASSES.get(name)) and _ORIGINS[name] != origin:
        raise TypeError(
            f"Two jobs are called {name!r}: {other.__module__}.{other.__qualname__} and "
            f"{job_class.__module__}.{job_class.__qualname__}. Stored jobs go by that name, so give one another: "
            f'class {job_class.__name__}(Job, name="...").'
        )
    _check_limits(job_class)
    JOB_CLASSES[name], _ORIGINS[name] = job_class, origin


def _check_limits(job_class: type[JobModel]) -> None:
    options, fields = job_class.__job_options__, job_class.model_fields
    for limit in options.limits:
        if limit.per is not None and limit.per not in fields:
            advice = did_you_mean(near_names(limit.per, fields)) or f" Its fields are: {', '.join(fields) or 'none'}."
            raise TypeError(f"A limit of {options.name} is per {limit.per!r}, which is not a field of it.{advice}")
        others = (other.__job_options__ for name, other in JOB_CLASSES.items() if name != options.name)
        for owner in (options, *others) if limit.name else ():
            for shared in owner.limits:
                if shared.name == limit.name and terms_of(shared) != terms_of(limit):
                    raise ValueError(
                        f"Two limits are called {limit.name!r} and differ: {shared} of {owner.name}, and {limit} of "
                        f"{options.name}. Give both jobs one Limit, or give each limit its own name."
                    )


def _origin(job_class: type[JobModel]) -> tuple[object, ...]:
    """Where its `class` statement is. The same for one that is executed again, as in a test run twice."""
    # `Publish[Mail]` has no class statement, and two classes called Mail would give it one name.
    if is_filled_in(job_class):
        return (spelling_of(job_class),)
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__") != job_class.__module__:
        frame = frame.f_back
    return job_class.__qualname__, *((frame.f_code.co_filename, frame.f_lineno) if frame else (job_class.__module__,))
