"""`Job`: typed fields, a `run` method, and the timers that `run` may use."""

import inspect
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, ParamSpec, TypeVar, Unpack, overload

from elements_cron.jobs.declaring.handlers import check_handler, has_handler
from elements_cron.jobs.declaring.model import JobModel
from elements_cron.jobs.declaring.registry import register
from elements_cron.jobs.declaring.typed import JobKeywords
from elements_cron.jobs.enqueueing import ScheduleOptions, enqueue, enqueue_many, enqueue_sync
from elements_cron.jobs.errors import bad_input
from elements_cron.jobs.running.attempt import Attempt
from elements_cron.jobs.running.calling import dependencies_of
from elements_cron.jobs.running.context import JobContext
from elements_cron.jobs.running.steps import step
from elements_cron.jobs.running.waits import wait_for_signal, wait_for_time
from elements_cron.jobs.signals import Signal, signal_names
from elements_cron.jobs.steps.calls import StepCall
from elements_cron.jobs.steps.options import SessionStep
from elements_cron.jobs.timer import Wake, spec_of, warn_of_caveat
from elements_cron.runtime import scope
from elements_cron.runtime.annotations import annotations_of
from elements_cron.runtime.calls.calling import must_be_awaited
from elements_cron.runtime.containment.tasks import frames_here
from elements_cron.schedule import parse_duration, parse_schedule, wall_clock
from elements_cron.settings import Duration
from elements_cron.store.text import aware, storable

P = ParamSpec("P")
T = TypeVar("T")
Later = Coroutine[Any, Any, T]

_SHORTEST_INTERVAL = timedelta(milliseconds=10)
_NO_ZONE: Any = None


class Job(JobModel):
    """Subclass it, with the keywords of `JobOptions`.

    Add no public attribute here: a user's field may have its name.
    """

    def __init_subclass__(cls, **keywords: Unpack[JobKeywords]) -> None:
        super().__init_subclass__()
        # Pydantic only warns of this, and the method would be gone.
        for base in cls.__mro__:
            for name in () if base in Job.__mro__ else annotations_of(base):
                if not name.startswith(("_", "model_config")) and name in dir(Job):
                    raise TypeError(f"The field {name!r} of {cls.__name__} would hide Job.{name}. Rename the field.")
        if inspect.isgeneratorfunction(cls.run) or inspect.isasyncgenfunction(cls.run):
            raise TypeError(f"{cls.__name__}.run yields, so calling it would run nothing. Take the yield out.")
        check_handler(cls)
        if has_handler(cls):
            dependencies_of(cls.__name__, inspect.getattr_static(cls, "on_failure"), is_handler=True)
        options = cls.__job_options__.updated(cls.__name__, dict(keywords))
        if dependencies_of(cls.__name__, cls.run) and options.process:
            raise TypeError(
                f"{cls.__name__} has process=True, and what Depends gives can't pass to another process. "
                "Make those objects in run(), or leave process out."
            )
        # A class with no run() only lends its fields and options to others.
        cls.__job_options__ = replace(options, name="") if cls.run is Job.run or options.abstract else options

    @classmethod
    def __pydantic_init_subclass__(cls, **keywords: Any) -> None:
        if not cls.__job_options__.name:
            return
        if cls.__job_options__.process:
            from elements_cron.jobs.child_process import prepare_class  # Only for the apps that use it.

            prepare_class(cls)
        register(cls)

    @must_be_awaited
    async def schedule(self, **options: Unpack[ScheduleOptions]) -> int:
        """Stores the job, inside the current transaction if there is one, and returns its id."""
        return await enqueue(self, options)

    def schedule_sync(self, **options: Unpack[ScheduleOptions]) -> int:
        """`schedule` for plain functions, which run in a thread."""
        return enqueue_sync(self, options)

    @staticmethod
    @must_be_awaited
    async def schedule_many(
        jobs: Iterable["Job"],
        *,
        delay: Duration | None = None,
        at: datetime | None = None,
        expires: Duration | datetime | None = None,
        connection: object = None,
    ) -> list[int]:
        """Stores jobs of any classes in one statement, and returns their ids in order."""
        return await enqueue_many(jobs, at, delay, expires, connection)

    @property
    def context(self) -> JobContext:
        return attempt_of(self).context(self)

    @property
    def wake(self) -> Wake | None:
        """The wake-up that began this turn. None on a turn that no timer began."""
        return attempt_of(self).wake

    @overload
    def step(self, function: SessionStep[P, Awaitable[T]], /, *args: P.args, **keywords: P.kwargs) -> Later[T]: ...
    @overload
    def step(self, function: SessionStep[P, T], /, *args: P.args, **keywords: P.kwargs) -> Later[T]: ...
    @overload
    def step(self, function: Callable[P, Awaitable[T]], /, *args: P.args, **keywords: P.kwargs) -> Later[T]: ...
    @overload
    def step(self, function: Callable[P, T], /, *args: P.args, **keywords: P.kwargs) -> Later[T]: ...
    @must_be_awaited
    def step(self, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Later[Any]:
        """Runs `function` and saves its result or its failure, which replays get without running it again."""
        journal = attempt_of(self).journal
        # The call stack is read now, since under `asyncio.gather` the call is awaited from another task.
        return step(journal, StepCall(function, args, keywords, frames_here(journal.branches)))

    @must_be_awaited
    async def wait(
        self,
        duration: Duration | None = None,
        *,
        until: datetime | None = None,
        signal: str | Iterable[str] | None = None,
        reason: str | None = None,
        preserve_worker_affinity: bool = False,
    ) -> Signal | None:
        """Sleeps without holding a worker, until the time or a signal comes. Then `run` starts again from the top."""
        journal, reason = attempt_of(self).journal, _reason(reason)
        if signal is None:
            await wait_for_time(journal, lambda: _end(duration, until), reason, preserve_worker_affinity)
            return None
        with bad_input("wait"):
            names = signal_names(signal)
        endless = duration is None and until is None
        return await wait_for_signal(
            journal, names, lambda: None if endless else _end(duration, until), reason, preserve_worker_affinity
        )

    @must_be_awaited
    async def cron(self, interval_seconds: Duration, reason: str | None = None, *, name: str | None = None) -> None:
        """Has `run` called afresh at this interval, counted from now."""
        with bad_input("cron"):
            if (interval := parse_duration(interval_seconds)) < _SHORTEST_INTERVAL:
                raise ValueError(f"An interval of {interval_seconds!r} is too short. Use 10ms or more.")
        await attempt_of(self).triggers.arm(name, spec_of(interval, _reason(reason)))

    @must_be_awaited
    async def cron_at(
        self,
        *,
        minute: int | None = None,
        hour: int | None = None,
        day_of_week: int | str | Sequence[int | str] | None = None,
        day_of_month: int | None = None,
        when: str | None = None,
        tz: str = _NO_ZONE,
        holidays: str | None = None,
        max_fires: int | None = None,
        reason: str | None = None,
        name: str | None = None,
    ) -> None:
        """Has `run` called afresh whenever the clock in `tz`, which is required, fits the fields or the phrase."""
        triggers = attempt_of(self).triggers
        fields: dict[str, Any] = {
            "minute": minute,
            "hour": hour,
            "day_of_week": day_of_week,
            "day_of_month": day_of_month,
        }
        with bad_input("cron_at"):
            if tz is None:
                raise ValueError('tz is required. Pass an IANA zone, like tz="America/New_York".')
            if max_fires is not None and (type(max_fires) is not int or max_fires < 1):
                raise ValueError(f"max_fires is {max_fires!r}. Pass a whole number from 1, or leave it out.")
            if when is None:
                if holidays is not None:
                    raise ValueError('holidays goes with a phrase, like when="every business day at 9am".')
                schedule = wall_clock(**fields, tz=tz)
            elif given := [field for field, value in fields.items() if value is not None]:
                raise ValueError(f"when and {given[0]} both say when it fires. Put all of it in when.")
            else:
                schedule = parse_schedule(when, tz, holidays=holidays or scope.current().runtime.settings.holidays)
        warn_of_caveat(self.__job_options__.name, schedule)
        await triggers.arm(name, spec_of(schedule, _reason(reason), max_fires))

    @must_be_awaited
    async def cancel_cron(self, name: str | None = None) -> None:
        """Ends that timer. The job finishes with this turn if nothing else would begin another."""
        await attempt_of(self).triggers.arm(name, None)


def attempt_of(job: Job) -> Attempt:
    attempt: Attempt | None = getattr(job, "_attempt", None)
    if attempt is None:
        raise RuntimeError(
            f"This {type(job).__name__} is not being run by a worker, so it has no context or timers. "
            "Schedule it instead of calling run(). In tests, use elements_cron.testing.harness."
        )
    return attempt


def _end(duration: Duration | None, until: datetime | None) -> timedelta | datetime:
    with bad_input("wait"):
        if (duration is None) == (until is None) or isinstance(duration, datetime):
            raise ValueError('Pass either a duration, like wait("3 days"), or until= a datetime.')
        return aware("until=", until) if duration is None else parse_duration(duration)


def _reason(reason: object) -> str | None:
    return None if reason is None else storable(str(reason)[:1000])
