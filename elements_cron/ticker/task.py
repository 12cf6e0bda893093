"""A task as it was declared, and the `Tick` that it is given."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, TypedDict

import asyncpg

from elements_cron.errors import refuse_unknown
from elements_cron.runtime.options import read_limit
from elements_cron.runtime.runtime import State
from elements_cron.schedule import Schedule, parse_schedule
from elements_cron.settings import Duration
from elements_cron.store.text import checked


@dataclass(frozen=True, slots=True)
class Tick:
    """One instant of a task's schedule. `idempotency_key` is the same for every run of that instant."""

    name: str
    scheduled_at: datetime
    idempotency_key: str
    state: State = field(repr=False)
    _connection: asyncpg.Connection | None = field(default=None, repr=False)

    @property
    def connection(self) -> asyncpg.Connection:
        """The connection that an atomic task's transaction is on."""
        if self._connection is None:
            raise AttributeError(f"Only an atomic task has a connection. Declare {self.name!r} with atomic=True.")
        return self._connection


class TaskOptions(TypedDict, total=False):
    tz: str | None
    serial: bool | None
    atomic: bool
    timeout: Duration | None
    catch_up: Literal["latest", "all"]
    max_lateness: Duration | None


class Task:
    """Checks all that can be checked at import. The app's zone and `serial` are known only at start-up."""

    def __init__(self, when: str | timedelta, name: str | None, function: Any, options: TaskOptions) -> None:
        refuse_unknown("A task has no option", options, TaskOptions.__annotations__)
        self.function: Callable[..., object] = _checked_function(function)
        self.name = checked("A task's name", _name_of(function, when) if name is None else name)
        self.when = when
        self.tz = options.get("tz")
        self.serial = self._switch("serial", options.get("serial"))
        self.atomic = bool(self._switch("atomic", options.get("atomic")))
        self.timeout = read_limit(f"The timeout of task {self.name!r}", options.get("timeout"))
        self.max_lateness = read_limit(f"The max_lateness of task {self.name!r}", options.get("max_lateness"))
        self.catch_up = str(options.get("catch_up", "latest")).strip().lower()
        if self.catch_up not in ("latest", "all"):
            raise ValueError(f'Task {self.name!r} has catch_up={options["catch_up"]!r}. Write "latest" or "all".')
        self.tick_parameter = self._tick_parameter()

    def schedule(self, default_tz: str) -> Schedule:
        return parse_schedule(self.when, self.tz or default_tz)

    def _switch(self, option: str, value: bool | None) -> bool | None:
        if value not in (None, True, False):
            raise TypeError(f"Task {self.name!r} has {option}={value!r}. Write True or False, with no quotes.")
        return value

    def _tick_parameter(self) -> inspect.Parameter | None:
        """The one annotated `Tick` or called `tick`, or else the only one that needs a value."""
        parameters = [
            parameter
            for parameter in inspect.signature(self.function).parameters.values()
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        ]
        wanted = [parameter for parameter in parameters if _needs_value(parameter) or _is_tick(parameter)]
        unfillable = [parameter for parameter in wanted if not _is_tick(parameter)]
        if len(wanted) == 1 and wanted[0].annotation is wanted[0].empty and wanted[0].default is wanted[0].empty:
            return wanted[0]
        for parameter in unfillable or wanted[1:]:
            raise TypeError(
                f"Task {self.name!r} has a parameter {parameter.name!r} that nothing can fill: a task runs outside "
                "any request, so there is no Depends. Take only `tick: Tick`, and find shared objects in "
                "`tick.state`, or bind the value with functools.partial."
            )
        return wanted[0] if wanted else None


def _needs_value(parameter: inspect.Parameter) -> bool:
    return parameter.default is parameter.empty or type(parameter.default).__module__ == "fastapi.params"


def _is_tick(parameter: inspect.Parameter) -> bool:
    if parameter.annotation is parameter.empty:
        return parameter.name == "tick"
    spelled = parameter.annotation if isinstance(parameter.annotation, str) else repr(parameter.annotation)
    return "Tick" in "".join(letter if letter.isalnum() else " " for letter in spelled).split()


def _checked_function(function: Any) -> Any:
    if inspect.iscoroutine(function):
        function.close()
        raise TypeError(
            f"{function.__name__}() was called here, once, instead of being passed. "
            "Pass the function with no brackets, or put `lambda:` before the call."
        )
    if hasattr(function, "schedule_many"):
        job = getattr(function, "__name__", type(function).__name__)
        raise TypeError(f"{job} is a job, not a function. Write `lambda: {job}(...).schedule()`.")
    if not callable(function):
        raise TypeError(f"A task must be a function, not a {type(function).__name__}. Write cron(when, name, fn).")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"{function.__name__} yields, so calling it would run nothing. Take the yield out.")
    return function


def _name_of(function: object, when: object) -> str:
    name: str = getattr(function, "__name__", "<lambda>")
    if name == "<lambda>":
        raise TypeError(
            f"This task has no name, and its history and its claim go by one. "
            f'Write cron({when!r}, "a name", lambda: ...).'
        )
    return name
