"""`on_failure`. Each call of it is a job of its own, which the commit that fails a job or a turn stores."""

import inspect
from dataclasses import replace
from datetime import timedelta
from typing import Any, TypedDict

from elements_cron.jobs.declaring.options import JobOptions
from elements_cron.runtime.annotations import signature_of
from elements_cron.store.pruning import FAILURES_STAY_LONGER

HANDLER = ".on_failure"


class FailedJob(TypedDict):
    """What the job that calls `on_failure` is told of the job that failed. It is stored in its `hints`."""

    id: int
    error: str
    wake: dict[str, Any] | None


def has_handler(job_class: type) -> bool:
    return inspect.isfunction(getattr(job_class, "on_failure", None))


def check_handler(job_class: Any) -> None:
    if not has_handler(job_class):
        return
    name, method = f"{job_class.__name__}.on_failure", job_class.on_failure
    if inspect.isgeneratorfunction(method) or inspect.isasyncgenfunction(method):
        raise TypeError(f"{name} yields, so calling it would run nothing. Take the yield out.")
    try:
        signature_of(method, follow_wrapped=False).bind_partial(None, "")
    except TypeError:
        raise TypeError(
            f"{name} is called with the error's text when the job fails. Write `on_failure(self, error)`, or give "
            "this method another name."
        ) from None


def handler_options(options: JobOptions, retention: timedelta) -> JobOptions:
    """The job that calls `on_failure` is kept as long as the failed job, whose retry must know what it did."""
    kept = (retention if options.retention is None else options.retention) * FAILURES_STAY_LONGER
    return replace(options, name=options.name + HANDLER, retention=kept, limits=(), process=False)
