"""Starting and stopping an app: the database first, then the user's lifespan, then the ticker and the worker."""

import asyncio
import logging
import sys
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from contextvars import copy_context
from typing import Any

from elements_cron.admin.site import Site
from elements_cron.errors import SetupError
from elements_cron.runtime import logs, scope
from elements_cron.runtime.calls import declared
from elements_cron.runtime.runs.finished import Hook
from elements_cron.runtime.runs.service import Service
from elements_cron.runtime.runtime import Around, Runtime
from elements_cron.runtime.telemetry import Telemetry
from elements_cron.schedule import caveat
from elements_cron.settings import EMBEDDED, Settings
from elements_cron.store.connections.choice import database_url, given_url
from elements_cron.store.connections.database import Database
from elements_cron.ticker.task import Task
from elements_cron.ticker.ticker import Ticker

log = logging.getLogger("elements_cron")

LifespanState = Mapping[str, Any] | None
UserLifespan = Callable[[], AbstractAsyncContextManager[LifespanState]]


class Lifecycle:
    """What one `Cron` has declared, and what of it is running. The server, the worker and the harness share this."""

    def __init__(self, keywords: dict[str, Any]) -> None:
        self.keywords = keywords
        declared.declare(keywords)
        Telemetry()  # Keeps fields out of Sentry's events even where the app never starts, as under WSGI.
        self.tasks: dict[str, Task] = {}
        self.hooks: list[Hook] = []
        self.arounds: list[Around] = []
        self.runtime: Runtime | None = None
        self.site: Site | None = None
        self.under_harness = False
        self._scripts: list[Runtime] = []

    def settings(self) -> Settings:
        return Settings.load(self.keywords)

    def database_url(self) -> str:
        if runtime := self._any_open():
            return runtime.database.url.dsn
        if (settings := self.settings()).database_url == EMBEDDED:
            raise RuntimeError(
                "The embedded database has a URL only while the app runs, and a test gets another. Read "
                "cron.database_url in the app's lifespan, or inside `with cron.connect():`."
            )
        return given_url(settings).dsn

    def connected(self) -> Runtime:
        if runtime := self._any_open():
            return runtime
        raise RuntimeError("This app is not running. Serve it, or use `async with cron.connect():`.")

    @asynccontextmanager
    async def script(self) -> AsyncIterator[scope.Scope]:
        if self._in_scope():  # A new scope would leave the caller's transaction.
            yield scope.current()
        elif self.runtime:
            yield scope.Scope(self.runtime, self.runtime.loop)
        else:  # `connect()` blocks may overlap, on any loops, and end in any order. So each has its own runtime.
            async with self._open_runtime() as runtime:
                self._scripts.append(runtime)
                try:
                    yield scope.Scope(runtime, runtime.loop)
                finally:
                    self._scripts.remove(runtime)

    @asynccontextmanager
    async def serve(self, app: object, lifespan: UserLifespan) -> AsyncIterator[LifespanState]:
        try:
            async with lifespan() if self.under_harness else self.running(app, lifespan, self._services) as state:
                yield state
        except SetupError as error:
            raise error.with_traceback(None) from None  # The server prints the traceback, which would bury it.

    @asynccontextmanager
    async def running(
        self,
        app: object,
        lifespan: UserLifespan | None,
        services: Callable[[Runtime], list[Service]],
        opening: AbstractAsyncContextManager[Runtime] | None = None,
    ) -> AsyncIterator[LifespanState]:
        """`services` is called once the lifespan has started, which may declare more tasks and jobs."""
        if self.runtime:
            raise RuntimeError("This Cron is running already. It serves one app, or one harness, at a time.")
        async with _entered(opening or self._open_runtime()) as runtime:
            self.runtime, runtime.app, runtime.arounds = runtime, app, self.arounds
            runtime.announcer.workload.context = copy_context()
            try:
                async with (lifespan or nullcontext)() as state:
                    runtime.state.update(state or {})
                    runtime.telemetry = Telemetry()  # Only now, since the lifespan may set up Sentry or tracing.
                    runtime.announcer.observers += runtime.telemetry.observers
                    self.site = site = Site(runtime, self.tasks, services(runtime))
                    async with _metrics(site), _started(runtime, site.services):
                        yield state
            finally:
                self.runtime = self.site = None

    def _any_open(self) -> Runtime | None:
        return self._in_scope() or self.runtime or next(iter(self._scripts), None)

    def _in_scope(self) -> Runtime | None:
        here = scope.SCOPE.get()
        return here.runtime if here and here.runtime in (self.runtime, *self._scripts) else None

    @asynccontextmanager
    async def _open_runtime(self) -> AsyncIterator[Runtime]:
        settings = self.settings()
        logs.show_unless_configured()
        async with database_url(settings) as url:
            runtime = Runtime(settings, Database(url, settings.schema, migrate=settings.migrate), self.hooks)
            async with runtime.opened():
                yield runtime

    def _services(self, runtime: Runtime) -> list[Service]:
        settings, services = runtime.settings, list[Service]()
        if settings.database_url == EMBEDDED:
            log.info("Using the embedded database in .elements/. It is for one machine: set DATABASE_URL to deploy.")
        if settings.ticker:
            services.append(ticker := Ticker(runtime, list(self.tasks.values())))
            items = ticker.items
            for item in items:
                if warning := caveat(item.schedule):
                    log.warning("Task %r: %s", item.task.name, warning)
            if not runtime.telemetry.has_sentry and any(item.task.monitor for item in items):
                log.warning("A task has monitor=True, but Sentry is not set up. Call sentry_sdk.init() at start-up.")
            log.info("Replica %s is ticking (tasks: %d). See /_elements/cron", runtime.name, len(items))
        if settings.worker:
            from elements_cron.jobs.working.worker import Worker  # An app with no jobs is spared pydantic's memory.

            services.append(Worker(runtime))
        return services


@asynccontextmanager
async def _entered(opening: AbstractAsyncContextManager[Runtime]) -> AsyncIterator[Runtime]:
    async with opening as runtime:
        with scope.entered(scope.Scope(runtime, runtime.loop)):
            yield runtime


def _metrics(site: Site) -> AbstractAsyncContextManager[None]:
    """An app that is scraped has imported the library by start-up, and any other pays nothing."""
    if "prometheus_client" not in sys.modules:
        return nullcontext()
    from elements_cron.admin.metrics import recording

    return recording(site)


@asynccontextmanager
async def _started(runtime: Runtime, services: list[Service]) -> AsyncIterator[None]:
    """At the end the services drain side by side, and then the hooks do, all within one `drain_timeout`."""
    try:
        for service in services:
            await service.start()
        yield
    finally:
        deadline = time.monotonic() + runtime.settings.drain_timeout.total_seconds()
        await asyncio.gather(*(service.stop() for service in services))
        await runtime.announcer.workload.drain(deadline)
