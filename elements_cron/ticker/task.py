"""A task as it was declared."""

import inspect
from collections.abc import Callable
from datetime import timedelta
from typing import Any, Literal, TypedDict

from elements_cron.errors import refuse_unknown
from elements_cron.runtime import scope
from elements_cron.runtime.calls.queries import session_for
from elements_cron.runtime.catching_up import read_catch_up
from elements_cron.runtime.chain.parameters import read_parameters
from elements_cron.runtime.options import read_duration, read_time_allowed
from elements_cron.runtime.tick import Tick
from elements_cron.schedule import Schedule, parse_schedule
from elements_cron.settings import Duration, Settings
from elements_cron.store.text import checked
from elements_cron.store.ticks import runs


class TaskOptions(TypedDict, total=False):
    tz: str | None
    holidays: str | None
    serial: bool | None
    atomic: bool
    timeout: Duration | None
    catch_up: Literal["latest", "all"]
    max_lateness: Duration | None
    jitter: Duration | None
    every_replica: bool
    monitor: bool


class Task:
    """Checks all that can be checked at import. The app's zone, holidays and `serial` are known only at start-up."""

    def __init__(self, when: str | timedelta, name: str | None, function: Any, options: TaskOptions) -> None:
        refuse_unknown("A task has no option", options, TaskOptions.__annotations__)
        is_job = hasattr(function, "__job_options__")
        self.function: Callable[..., object] = _enqueuer(function) if is_job else _checked_function(function)
        self.job_name: str | None = function.__job_options__.name if is_job else None
        self.name = checked("A task's name", (self.job_name or _name_of(function, when)) if name is None else name)
        self.when = when
        self.tz = options.get("tz")
        self.holidays = options.get("holidays")
        self.serial = self._switch("serial", options.get("serial"))
        self.atomic = bool(self._switch("atomic", options.get("atomic", is_job)))
        self.every_replica = bool(self._switch("every_replica", options.get("every_replica")))
        self.monitor = bool(self._switch("monitor", options.get("monitor")))
        self.jitter = read_duration(f"The jitter of task {self.name!r}", options.get("jitter") or 0) or None
        self.timeout = read_time_allowed(f"The timeout of task {self.name!r}", options.get("timeout"))
        self.max_lateness = read_time_allowed(f"The max_lateness of task {self.name!r}", options.get("max_lateness"))
        self.catch_up: str = function.__job_options__.catch_up if is_job else "latest"
        if "catch_up" in options:
            self.catch_up = read_catch_up(f"Task {self.name!r}", options["catch_up"])
        self.parameters = read_parameters(f"Task {self.name!r}", self.function)
        if is_job and (self.every_replica or not self.atomic):
            raise ValueError(
                f"Task {self.name!r} enqueues a job once a tick, in the commit that records the tick. "
                "Leave every_replica and atomic out."
            )
        if self.every_replica and (self.atomic or self.serial):
            raise ValueError(
                f"Task {self.name!r} runs on every replica with no claim, so it can't be atomic or wait in line. "
                "Leave atomic and serial out. For a transaction, use `async with transaction():`."
            )

    def schedule(self, settings: Settings) -> Schedule:
        return parse_schedule(self.when, self.tz or settings.tz, holidays=self.holidays or settings.holidays)

    def _switch(self, option: str, value: bool | None) -> bool | None:
        if value not in (None, True, False):
            raise TypeError(f"Task {self.name!r} has {option}={value!r}. Write True or False, with no quotes.")
        return value


def _enqueuer(job: Any) -> Callable[[Tick], object]:
    """A class is made afresh for each tick, so that its default factories run again."""
    name = job.__job_options__.name
    if not name:
        raise TypeError("This job has no run() method, so no worker could run it. Add one.")
    if isinstance(job, type):
        job_class: Any = job
        if required := [field for field, info in job_class.model_fields.items() if info.is_required()]:
            raise TypeError(
                f"The job {name} needs a value for {', '.join(required)}, and a tick has none to give. Give it a "
                f"default, or pass an instance: cron(when, {job.__name__}({required[0]}=...))."
            )

    async def enqueue(tick: Tick) -> None:
        job_id = await (job() if isinstance(job, type) else job).schedule()
        await runs.tell_job(
            session_for(scope.current(), None), job_id, tick.name, tick.scheduled_at, tick.idempotency_key
        )

    return enqueue


def _checked_function(function: Any) -> Any:
    if inspect.iscoroutine(function):
        function.close()
        raise TypeError(
            f"{function.__name__}() was called here, once, instead of being passed. "
            "Pass the function with no brackets, or put `lambda:` before the call."
        )
    if not callable(function):
        raise TypeError(
            f"A task must be a function or a job, not a {type(function).__name__}. Write cron(when, name, fn)."
        )
    bodies = (function, type(function).__call__)
    if any(inspect.isgeneratorfunction(body) or inspect.isasyncgenfunction(body) for body in bodies):
        raise TypeError(
            f"{getattr(function, '__name__', function)} yields, so calling it would run nothing. Take the yield out."
        )
    return function


def _name_of(function: object, when: object) -> str:
    name: str = getattr(function, "__name__", "<lambda>")
    if name == "<lambda>":
        raise TypeError(
            f"This task has no name, and its history and its claim go by one. "
            f'Write cron({when!r}, "a name", lambda: ...).'
        )
    return name
