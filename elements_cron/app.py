"""`Cron` holds an app's declarations and ties them to its lifespan. `App` is a Starlette with one attached."""

import logging
from asyncio import get_running_loop
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from datetime import datetime, timedelta
from functools import partial
from inspect import signature
from typing import Any, Literal, TypeVar, Unpack, overload

from starlette.applications import Starlette
from starlette.types import ASGIApp, Receive, Scope, Send

from elements_cron import admin, lifecycle
from elements_cron.errors import SetupError
from elements_cron.jobs.directory import Jobs
from elements_cron.runtime import logs, scope
from elements_cron.runtime.calling import must_be_awaited
from elements_cron.runtime.finished import FinishedRun, Hook
from elements_cron.runtime.runtime import Runtime
from elements_cron.runtime.service import Service
from elements_cron.schedule import parse_schedule
from elements_cron.settings import Keywords, Settings, read_keywords
from elements_cron.ticker import controls
from elements_cron.ticker.task import Task, TaskOptions

F = TypeVar("F", bound=Callable[..., object])
H = TypeVar("H", bound=Callable[[FinishedRun], object])

log = logging.getLogger("elements_cron")


class Cron:
    def __init__(self, **settings: Unpack[Keywords]) -> None:
        self.jobs = Jobs(self._connected)
        self._keywords = read_keywords(settings)
        self._tasks: dict[str, Task] = {}
        self._hooks: list[Hook] = []
        self._lifespan: lifecycle.UserLifespan | None = None
        self._runtime: Runtime | None = None
        self._site: admin.Site | None = None
        self._under_harness = False
        self._warned = False

    @overload
    def __call__(self, when: str | timedelta, name: str | None, fn: F, **options: Unpack[TaskOptions]) -> F: ...
    @overload
    def __call__(
        self, when: str | timedelta, name: str | None = None, **options: Unpack[TaskOptions]
    ) -> Callable[[F], F]: ...
    def __call__(self, when: str | timedelta, name: Any = None, fn: Any = None, **options: Unpack[TaskOptions]) -> Any:
        """Declares a task: `@cron("every 5m")`, or `cron("every 5m", "its name", function)`."""
        if callable(when):
            raise TypeError('The schedule is missing. Write @cron("every 5m") above the function.')
        parse_schedule(when, options.get("tz") or self._keywords.get("tz", "UTC"))
        if fn is None and name is not None and not isinstance(name, str):
            name, fn = None, name
        declare = partial(self._declare, when, name, options)
        return declare if fn is None else declare(fn)

    def attach(self, app: Starlette) -> None:
        """Runs the tasks while `app` is served, and adds `/_elements/cron` to it."""
        if not isinstance(app, Starlette):
            raise TypeError(f"attach() takes the Starlette or FastAPI app itself, not a {type(app).__name__}.")
        if app.middleware_stack is not None:
            raise RuntimeError("This app has started already. Call attach() where the app is made.")
        if cron_of(app):
            raise RuntimeError("This app has a Cron already. Declare every task on that one.")
        app.state._elements_cron = self
        self._lifespan = lifespan = partial(app.router.lifespan_context, app)
        app.router.lifespan_context = lambda _: self._serve(lifespan)  # type: ignore[assignment]
        app.router.routes.insert(0, admin.mount(lambda: self._site))
        # Outside all middleware, even what is added later, so that middleware can use `sql` too.
        build = app.build_middleware_stack
        app.build_middleware_stack = lambda: partial(self._handle, build())  # type: ignore[method-assign]

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        """For scripts: makes `sql`, `schedule`, `jobs` and the controls work. Runs no tasks and no jobs."""
        if self._runtime:
            with scope.entered(scope.Scope(self._runtime, self._runtime.loop)):
                yield
            return
        async with self._opened(lifecycle.connected(self._settings(), self._hooks)):
            yield

    def on_finish(self, hook: H) -> H:
        """Has `hook` called with every finished run of a task, and every finished attempt at a job."""
        if not callable(hook):
            raise TypeError("on_finish takes a function. Write @cron.on_finish above it, with no brackets.")
        self._hooks.append(hook)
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

    def _declare(self, when: str | timedelta, name: str | None, options: TaskOptions, function: F) -> F:
        task = Task(when, name, function, options)
        if self._site:
            raise RuntimeError(
                f"Task {task.name!r} is declared after start-up, so other replicas would not know it. Declare it "
                "at import. For a schedule made at run time, use a job: await job.schedule(repeat=..., key=...)."
            )
        if task.name in self._tasks:
            raise ValueError(
                f"Two tasks are called {task.name!r}, and a task's claim and history go by its name. "
                f'Give this one another: cron({when!r}, "another name", ...).'
            )
        self._tasks[task.name] = task
        return function

    async def _control(
        self,
        action: Literal["pause", "resume", "run"],
        name: str,
        by: str | None,
        note: str | None,
        scheduled_at: datetime | None = None,
    ) -> bool:
        runtime = self._connected()
        by = by or f"code on {runtime.name}"
        return await controls.control(
            runtime.reports, action, name, by=by, note=note, scheduled_at=scheduled_at, declared=self._tasks
        )

    def _settings(self) -> Settings:
        return Settings.load(self._keywords)

    def _connected(self) -> Runtime:
        if self._runtime is None:
            raise RuntimeError("This app is not running. Serve it, or use `async with cron.connect():`.")
        return self._runtime

    @asynccontextmanager
    async def _opened(self, connection: AbstractAsyncContextManager[Runtime]) -> AsyncIterator[Runtime]:
        if self._runtime:
            raise RuntimeError("This Cron is running already. It serves one app, or one harness, at a time.")
        async with connection as self._runtime:
            try:
                yield self._runtime
            finally:
                self._runtime = self._site = None

    @asynccontextmanager
    async def _started(
        self, runtime: Runtime, lifespan: lifecycle.UserLifespan | None, services: Callable[[], list[Service]]
    ) -> AsyncIterator[Mapping[str, Any] | None]:
        async with lifecycle.users_lifespan(runtime, lifespan) as state:
            self._site = admin.Site(runtime, self._tasks, self.jobs, services())
            async with admin.metrics(self._site), lifecycle.running(runtime, self._site.services):
                yield state

    @asynccontextmanager
    async def _serve(self, lifespan: lifecycle.UserLifespan) -> AsyncIterator[Mapping[str, Any] | None]:
        if self._under_harness:
            async with lifespan() as state:
                yield state
            return
        try:
            async with (
                self._opened(lifecycle.connected(self._settings(), self._hooks)) as runtime,
                self._started(
                    runtime, lifespan, lambda: lifecycle.services_of_app(runtime, list(self._tasks.values()))
                ) as state,
            ):
                yield state
        except SetupError as error:
            raise error.with_traceback(None) from None  # The server prints the traceback, which would bury it.

    async def _handle(self, app: ASGIApp, request: Scope, receive: Receive, send: Send) -> None:
        if request["type"] == "lifespan":
            return await app(request, receive, send)
        if runtime := self._runtime:
            if self._under_harness:  # httpx's ASGITransport runs no lifespan.
                request["state"] = runtime.state | request.get("state", {})
            with scope.entered(scope.Scope(runtime, get_running_loop())):
                return await app(request, receive, send)
        if not self._warned:
            self._warned = True
            logs.show_unless_configured()
            log.error(
                "Requests are arriving, but this app's lifespan never ran, so NO CRON TASK WILL RUN. A mounted app "
                "gets no lifespan: attach the Cron to the outermost app. Don't start uvicorn with --lifespan off."
            )
        return await app(request, receive, send)


class App(Starlette):
    """Takes Starlette's arguments, and the settings as keywords."""

    def __init__(self, *args: Any, **keywords: Any) -> None:
        own = signature(Starlette).parameters
        self.cron = Cron(**{name: value for name, value in keywords.items() if name not in own})
        super().__init__(*args, **{name: value for name, value in keywords.items() if name in own})
        self.cron.attach(self)


def cron_of(target: object) -> Cron | None:
    """The Cron of an app, or a Cron itself."""
    return target if isinstance(target, Cron) else getattr(getattr(target, "state", None), "_elements_cron", None)
