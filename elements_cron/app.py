"""`Cron` takes an app's declarations and controls. `App` is a Starlette with one attached."""

import os
from collections.abc import AsyncIterator, Callable, Iterator
from datetime import datetime, timedelta
from functools import cached_property, partial
from inspect import isasyncgenfunction, isgeneratorfunction
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeVar, Unpack, overload

from starlette.applications import Starlette

from elements_cron.attachment import Attachment, attachment_of
from elements_cron.lifecycle import Lifecycle, UserLifespan
from elements_cron.runtime.annotations import signature_of
from elements_cron.runtime.calls.calling import must_be_awaited
from elements_cron.runtime.calls.script import Script
from elements_cron.runtime.chain.links import CurrentRun
from elements_cron.runtime.runs.finished import FinishedRun
from elements_cron.schedule import parse_schedule
from elements_cron.settings import Keywords, read_keywords
from elements_cron.ticker import controls
from elements_cron.ticker.backfill import backfill
from elements_cron.ticker.missed import dismiss
from elements_cron.ticker.task import Task, TaskOptions

if TYPE_CHECKING:
    from elements_cron.jobs.finding.directory import Jobs


class _JobInstance(Protocol):
    """Stands for `Job`, whose import would cost an app with no jobs pydantic's memory."""

    def schedule_sync(self) -> int: ...


F = TypeVar("F", bound=Callable[..., object] | _JobInstance)
H = TypeVar("H", bound=Callable[[FinishedRun], object])
A = TypeVar("A", bound=Callable[[CurrentRun], Iterator[object] | AsyncIterator[object]])


class Cron:
    def __init__(self, **settings: Unpack[Keywords]) -> None:
        self._lifecycle = Lifecycle(read_keywords(settings))
        self._attachment: Attachment | None = None

    @cached_property
    def jobs(self) -> "Jobs":
        from elements_cron.jobs.finding.directory import Jobs  # An app with no jobs is spared its memory.

        return Jobs(self._lifecycle.connected, self._lifecycle.settings)

    @property
    def database_url(self) -> str:
        """The database in use, for the app's own engine. It has the password, if the URL that was given has."""
        return self._lifecycle.database_url()

    @overload
    def __call__(self, when: str | timedelta, name: str | None, fn: F, **options: Unpack[TaskOptions]) -> F: ...
    @overload
    def __call__(self, when: str | timedelta, name: F, **options: Unpack[TaskOptions]) -> F: ...
    @overload
    def __call__(
        self, when: str | timedelta, name: str | None = None, **options: Unpack[TaskOptions]
    ) -> Callable[[F], F]: ...
    def __call__(self, when: str | timedelta, name: Any = None, fn: Any = None, **options: Unpack[TaskOptions]) -> Any:
        """Declares a task: `@cron("every 5m")`, or `cron("every 5m", "its name", function)`.

        In place of the function, a `Job` class or instance is enqueued at each tick.
        """
        if callable(when):
            raise TypeError('The schedule is missing. Write @cron("every 5m") above the function.')
        keywords = self._lifecycle.keywords
        holidays = options.get("holidays") or keywords.get("holidays") or os.environ.get("ELEMENTS_HOLIDAYS")
        parse_schedule(when, options.get("tz") or keywords.get("tz", "UTC"), holidays=holidays or None)
        if fn is None and name is not None and not isinstance(name, str):
            name, fn = None, name
        declare = partial(self._declare, when, name, options)
        return declare if fn is None else declare(fn)

    def attach(self, app: Starlette) -> None:
        """Runs the tasks while `app` is served, and adds `/_elements/cron` to it."""
        self._attachment = Attachment(app, self._lifecycle)

    def connect(self) -> Script:
        """For scripts, async or plain: makes `sql`, `schedule`, `jobs` and the controls work. Runs nothing itself."""
        return Script(self._lifecycle.script())

    def around(self, middleware: A) -> A:
        """Wraps each run of a task, and each call of a job's `run`, in a generator. The work happens at its `yield`."""
        if not (isgeneratorfunction(middleware) or isasyncgenfunction(middleware)):
            raise TypeError(
                "around takes a function that yields once. Write @cron.around right above it, with no brackets and "
                "no @contextmanager."
            )
        try:
            signature_of(middleware).bind(None)
        except TypeError:
            raise TypeError("A function under @cron.around takes one argument, the run. Give it just that.") from None
        self._lifecycle.arounds.append(middleware)
        return middleware

    def on_finish(self, hook: H) -> H:
        """Has `hook` called with every finished run of a task, and every finished attempt at a job."""
        if not callable(hook):
            raise TypeError("on_finish takes a function. Write @cron.on_finish above it, with no brackets.")
        self._lifecycle.hooks.append(hook)
        return hook

    @must_be_awaited
    async def pause(self, name: str, *, by: str | None = None, note: str | None = None) -> bool:
        """Stops the task's ticks on every replica until `resume`. False if it was paused already."""
        return await self._control("pause", name, by, note)

    @must_be_awaited
    async def resume(self, name: str, *, by: str | None = None, note: str | None = None) -> bool:
        """The task counts from now, and nothing is caught up. False if it was not paused."""
        return await self._control("resume", name, by, note)

    @must_be_awaited
    async def run_now(
        self,
        name: str,
        scheduled_at: datetime | None = None,
        *,
        by: str | None = None,
        note: str | None = None,
    ) -> bool:
        """Has one replica run the task, or repeat a past tick. False if that has just been asked for."""
        return await self._control("run", name, by, note, scheduled_at)

    @must_be_awaited
    async def backfill(
        self,
        name: str,
        since: datetime,
        until: datetime,
        again: bool = False,
        *,
        by: str | None = None,
        note: str | None = None,
    ) -> int:
        """Has each tick from `since` to `until` run that has no successful run, oldest first, and returns how many.

        With `again` they all run, under new idempotency keys.
        """
        runtime, declared = self._lifecycle.connected(), self._lifecycle.tasks
        by = by or f"code on {runtime.name}"
        return await backfill(runtime.reports, name, since, until, again=again, by=by, note=note, declared=declared)

    @must_be_awaited
    async def dismiss(
        self,
        name: str,
        since: datetime | None = None,
        until: datetime | None = None,
        *,
        by: str | None = None,
        note: str | None = None,
    ) -> int:
        """Takes the task's missed ticks, or those in a range, off the list of problems, and returns how many."""
        runtime, declared = self._lifecycle.connected(), self._lifecycle.tasks
        by = by or f"code on {runtime.name}"
        return await dismiss(runtime.reports, name, since, until, by=by, note=note, declared=declared)

    def _declare(self, when: str | timedelta, name: str | None, options: TaskOptions, function: F) -> F:
        task = Task(when, name, function, options)
        if self._lifecycle.site:
            raise RuntimeError(
                f"Task {task.name!r} is declared after start-up, so other replicas would not know it. Declare it "
                "at import. For a schedule made at run time, use a job: await job.schedule(repeat=..., key=...)."
            )
        if task.name in self._lifecycle.tasks:
            raise ValueError(
                f"Two tasks are called {task.name!r}, and a task's claim and history go by its name. "
                f'Give this one another: cron({when!r}, "another name", ...).'
            )
        self._lifecycle.tasks[task.name] = task
        return function

    async def _control(
        self,
        action: Literal["pause", "resume", "run"],
        name: str,
        by: str | None,
        note: str | None,
        scheduled_at: datetime | None = None,
    ) -> bool:
        runtime, declared = self._lifecycle.connected(), self._lifecycle.tasks
        by = by or f"code on {runtime.name}"
        return await controls.control(
            runtime.reports, action, name, by=by, note=note, scheduled_at=scheduled_at, declared=declared
        )


class App(Starlette):
    """Takes Starlette's arguments, and the settings as keywords."""

    def __init__(self, *args: Any, **keywords: Any) -> None:
        # Instrumentors replace Starlette with a subclass that takes **kwargs.
        own = {name for base in Starlette.__mro__[:-1] for name in signature_of(base).parameters}
        self.cron = Cron(**{name: value for name, value in keywords.items() if name not in own})
        super().__init__(*args, **{name: value for name, value in keywords.items() if name in own})
        self.cron.attach(self)


class Target(NamedTuple):
    lifecycle: Lifecycle
    app: Starlette | None = None
    lifespan: UserLifespan | None = None


def target_of(app_or_cron: object) -> Target | None:
    """A `Cron` stands for the app that it was last attached to, if any."""
    if isinstance(app_or_cron, Cron) and not app_or_cron._attachment:
        return Target(app_or_cron._lifecycle)
    attachment = app_or_cron._attachment if isinstance(app_or_cron, Cron) else attachment_of(app_or_cron)
    return Target(attachment.lifecycle, attachment.app, attachment.lifespan()) if attachment else None
