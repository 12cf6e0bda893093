"""`Job`: typed fields, a `run` method, and the timers that `run` may use."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, ClassVar, ParamSpec, TypeVar, Unpack, overload

from pydantic import BaseModel, ConfigDict

from elements_cron.jobs.attempt import Attempt, JobContext
from elements_cron.jobs.enqueueing import ScheduleOptions, enqueue, enqueue_many
from elements_cron.jobs.errors import JobFailed
from elements_cron.jobs.registry import JobOptions, register
from elements_cron.jobs.timer import Wake, spec_of
from elements_cron.runtime.calling import from_thread, must_be_awaited
from elements_cron.schedule import parse_duration, wall_clock
from elements_cron.settings import Duration
from elements_cron.store.text import aware, storable

P = ParamSpec("P")
T = TypeVar("T")

_SHORTEST_INTERVAL = timedelta(milliseconds=10)
_NO_ZONE: Any = None


class Job(BaseModel):
    """Class keywords: `name`, `queue`, `priority`, `max_attempts`, `timeout`, `retention` and `backoff`."""

    __slots__ = ("_attempt",)
    __job_options__: ClassVar[JobOptions] = JobOptions()
    model_config = ConfigDict(extra="forbid")

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__()
        # Pydantic only warns of this, and the method would be gone.
        for base in cls.__mro__:
            for name in () if base in Job.__mro__ else inspect.get_annotations(base):
                if not name.startswith(("_", "model_config")) and name in dir(Job):
                    raise TypeError(f"The field {name!r} of {cls.__name__} would hide Job.{name}. Rename the field.")
        if inspect.isgeneratorfunction(cls.run) or inspect.isasyncgenfunction(cls.run):
            raise TypeError(f"{cls.__name__}.run yields, so calling it would run nothing. Take the yield out.")
        try:
            inspect.signature(cls.run, follow_wrapped=False).bind(None)
        except TypeError:
            raise TypeError(
                f"{cls.__name__}.run has parameters that nothing can fill. Write `run(self)`, and use the job's "
                "fields and `self.context`."
            ) from None
        options = cls.__job_options__.updated(cls.__name__, keywords)
        # A class with no run() only lends its fields and options to others.
        cls.__job_options__ = replace(options, name="") if cls.run is Job.run else options

    @classmethod
    def __pydantic_init_subclass__(cls, **keywords: Any) -> None:
        if cls.__job_options__.name:
            register(cls)

    def run(self) -> Awaitable[object] | None:
        """The work. Override it with an async method, or a plain one to run in a thread."""
        raise NotImplementedError

    @must_be_awaited
    async def schedule(self, **options: Unpack[ScheduleOptions]) -> int:
        """Stores the job, inside the current transaction if there is one, and returns its id."""
        return await enqueue(self, options)

    def schedule_sync(self, **options: Unpack[ScheduleOptions]) -> int:
        """`schedule` for plain functions, which run in a thread."""
        return from_thread("schedule", lambda: enqueue(self, options))

    @staticmethod
    @must_be_awaited
    async def schedule_many(
        jobs: Iterable["Job"],
        *,
        delay: Duration | None = None,
        at: datetime | None = None,
        connection: object = None,
    ) -> list[int]:
        """Stores jobs of any classes in one statement, and returns their ids in order."""
        return await enqueue_many(jobs, at, delay, connection)

    @property
    def context(self) -> JobContext:
        return _attempt_of(self).context

    @property
    def wake(self) -> Wake | None:
        """The wake-up that began this turn. None on a turn that no timer began."""
        return _attempt_of(self).wake

    @overload
    async def step(self, function: Callable[P, Awaitable[T]], /, *args: P.args, **keywords: P.kwargs) -> T: ...
    @overload
    async def step(self, function: Callable[P, T], /, *args: P.args, **keywords: P.kwargs) -> T: ...
    @must_be_awaited
    async def step(self, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
        """Runs `function` and saves its result, which replays return without running it again."""
        return await _attempt_of(self).journal.step(function, args, keywords)

    @must_be_awaited
    async def wait(
        self,
        duration: Duration | None = None,
        *,
        until: datetime | None = None,
        reason: str | None = None,
        preserve_worker_affinity: bool = False,
    ) -> None:
        """Sleeps without holding a worker. On waking, `run` starts again from the top."""
        await _attempt_of(self).journal.wait(lambda: _end(duration, until), _reason(reason), preserve_worker_affinity)

    @must_be_awaited
    async def cron(self, interval_seconds: Duration, reason: str | None = None) -> None:
        """Has `run` called afresh at this interval, counted from now."""
        with _bad_input("cron"):
            if (interval := parse_duration(interval_seconds)) < _SHORTEST_INTERVAL:
                raise ValueError(f"An interval of {interval_seconds!r} is too short. Use 10ms or more.")
        await _attempt_of(self).arm(spec_of(interval, _reason(reason)))

    @must_be_awaited
    async def cron_at(
        self,
        *,
        minute: int | None = None,
        hour: int | None = None,
        day_of_week: int | str | None = None,
        day_of_month: int | None = None,
        tz: str = _NO_ZONE,
        max_fires: int | None = None,
        reason: str | None = None,
    ) -> None:
        """Has `run` called afresh whenever the clock in `tz`, which is required, shows these fields."""
        with _bad_input("cron_at"):
            if tz is None:
                raise ValueError('tz is required. Pass an IANA zone, like tz="America/New_York".')
            if max_fires is not None and (type(max_fires) is not int or max_fires < 1):
                raise ValueError(f"max_fires is {max_fires!r}. Pass a whole number from 1, or leave it out.")
            schedule = wall_clock(minute=minute, hour=hour, day_of_week=day_of_week, day_of_month=day_of_month, tz=tz)
        await _attempt_of(self).arm(spec_of(schedule, _reason(reason), max_fires))

    @must_be_awaited
    async def cancel_cron(self) -> None:
        """Ends the recurring timer, so that this turn is the last."""
        await _attempt_of(self).arm(None)


def _attempt_of(job: Job) -> Attempt:
    attempt: Attempt | None = getattr(job, "_attempt", None)
    if attempt is None:
        raise RuntimeError(
            f"This {type(job).__name__} is not being run by a worker, so it has no context or timers. "
            "Schedule it instead of calling run(). In tests, use elements_cron.testing.harness."
        )
    return attempt


def _end(duration: Duration | None, until: datetime | None) -> timedelta | datetime:
    with _bad_input("wait"):
        if (duration is None) == (until is None) or isinstance(duration, datetime):
            raise ValueError('Pass either a duration, like wait("3 days"), or until= a datetime.')
        return aware("until=", until) if duration is None else parse_duration(duration)


def _reason(reason: object) -> str | None:
    return None if reason is None else storable(str(reason)[:1000])


@contextmanager
def _bad_input(method: str) -> Iterator[None]:
    """Trying again would not mend it."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise JobFailed(f"{method}(): {error}") from None
