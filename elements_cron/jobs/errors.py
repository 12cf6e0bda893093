"""How a job's own code ends an attempt."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from elements_cron.runtime.runs.ending import Unwinding


class JobFailed(Exception):
    """Raise this in `run` to give up without further attempts."""


class ChildFailed(JobFailed):
    """A child of `gather` failed or was cancelled. `job_id` is its id."""

    def __init__(self, message: str, job_id: int | None = None) -> None:
        super().__init__(message)
        self.job_id = job_id


class Suspension(Unwinding):
    """Unwinds `run` for a wait. Not an `Exception`, so that `except Exception` lets it pass."""

    def __init__(self, until: datetime, reason: str | None, affinity: bool) -> None:
        super().__init__("the job is waiting")
        self.until = until
        self.reason = reason
        self.affinity = affinity


def is_final(error: BaseException | None) -> bool:
    """A task group wraps what its tasks raise."""
    return isinstance(error, JobFailed) or (isinstance(error, BaseExceptionGroup) and bool(error.subgroup(JobFailed)))


@contextmanager
def bad_input(method: str) -> Iterator[None]:
    """Trying again would not mend it."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise JobFailed(f"{method}(): {error}") from None
