"""How a job's own code ends an attempt."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from elements_cron.runtime.runs.ending import Unwinding
from elements_cron.schedule import parse_duration
from elements_cron.settings import Duration
from elements_cron.store.text import aware

_LONGEST_RETRY = timedelta(days=366)
# A provider's "now" must not make the job spin.
_SHORTEST_RETRY = timedelta(milliseconds=100)


class JobFailed(Exception):
    """Raise this in `run` or a step to give up without further attempts."""


class ChildFailed(JobFailed):
    """A child of `gather` failed or was cancelled. `job_id` is its id."""

    def __init__(self, message: str, job_id: int | None = None) -> None:
        super().__init__(message)
        self.job_id = job_id


class Mismatch(JobFailed):
    """A replay makes a call that does not fit what is saved."""


class BadDelay(JobFailed, ValueError):
    pass


class RetryLater(Exception):
    """Raise this in `run` or a step to be tried again after `delay`, or at `until`. It uses no attempt."""

    reason: str | None = None  # For the job's page.

    def __init__(self, delay: Duration | None = None, *, until: datetime | None = None) -> None:
        try:
            if (delay is None) == (until is None) or isinstance(delay, datetime):
                raise ValueError('Pass either a delay, like RetryLater("90s"), or until= a datetime.')
            self.delay = None if delay is None else parse_duration(delay)
            self.until = None if until is None else aware("until=", until)
        except (ValueError, TypeError) as error:
            raise BadDelay(f"RetryLater(): {error}") from None
        if self.delay:
            _check_retry(self.delay)
        super().__init__(f"until {until}" if until else f"in {self.delay}")

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(RetryLater, until=self.until), (self.delay,)

    def due(self, now: datetime) -> datetime:
        delay = self.until - now if self.until else self.delay or timedelta()
        _check_retry(delay)
        return now + (delay if delay > timedelta() else _SHORTEST_RETRY)


def _check_retry(delay: timedelta) -> None:
    if delay > _LONGEST_RETRY:
        raise BadDelay(
            f"RetryLater(): {delay.days:,} days is more than the limit of a year. A number is a count of seconds from "
            "now, so pass a timestamp as until=, and for a longer sleep use wait()."
        )


class StepMustRetry(Unwinding):
    """Unwinds `run` when a step has failed and has attempts left, so that `run` does not see the error."""

    def __init__(self, error: BaseException, delay: timedelta) -> None:
        super().__init__("a step will be tried again")
        self.error = error
        self.delay = delay


class NewerJob(Unwinding):
    """The worker's class is older than the job, and running it would lose something."""


class Rehearsed(Unwinding):
    """`elements jobs check --replay` has replayed all that is saved, and must not go on to anything new."""


class RehearsedToTheEnd(Rehearsed):
    """In such a replay `run` has returned. Raising this keeps its dependencies from committing."""


class Suspension(Unwinding):
    """Unwinds `run` for a wait. Not an `Exception`, so that `except Exception` lets it pass."""

    def __init__(self, until: datetime, reason: str | None, affinity: bool, *, to_retry: bool = False) -> None:
        super().__init__("the job is waiting")
        self.until = until
        self.reason = reason
        self.affinity = affinity
        self._retry = RetryLater(until=until) if to_retry else None

    @property
    def failure(self) -> BaseException | None:
        return self._retry


def due_later(errors: list[BaseException], now: datetime) -> datetime | None:
    """When to come back, if all of these are `RetryLater`. Raises `BadDelay`."""
    later = [each for each in errors if isinstance(each, RetryLater)]
    return max(each.due(now) for each in later) if later and len(later) == len(errors) else None


def is_final(error: BaseException | None) -> bool:
    return error is not None and any(isinstance(each, JobFailed) for each in members(error))


def members(error: BaseException) -> Iterator[BaseException]:
    """The error itself, or what a task group has wrapped."""
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            yield from members(inner)
    else:
        yield error


@contextmanager
def bad_input(method: str) -> Iterator[None]:
    """Turns an error in a call's arguments into `JobFailed`, since trying again would not mend it."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise JobFailed(f"{method}(): {error}") from None
