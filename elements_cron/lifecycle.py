"""Starting and stopping an app: the database first, then the user's lifespan, then the ticker and the worker."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from typing import Any

from elements_cron.runtime import logs
from elements_cron.runtime.finished import Hook
from elements_cron.runtime.runtime import Runtime, database_url
from elements_cron.runtime.service import Service
from elements_cron.runtime.tracing import Tracing
from elements_cron.schedule import caveat
from elements_cron.settings import EMBEDDED, Settings, misspelt_variables
from elements_cron.store.database import Database
from elements_cron.ticker.task import Task
from elements_cron.ticker.ticker import Ticker

log = logging.getLogger("elements_cron")

UserLifespan = Callable[[], AbstractAsyncContextManager[Mapping[str, Any] | None]]


@asynccontextmanager
async def connected(settings: Settings, hooks: list[Hook]) -> AsyncIterator[Runtime]:
    logs.show_unless_configured()
    for warning in misspelt_variables():
        log.warning(warning)
    async with database_url(settings) as url:
        runtime = Runtime(settings, Database(url, settings.schema, migrate=settings.migrate), hooks)
        async with runtime.opened():
            yield runtime


@asynccontextmanager
async def users_lifespan(runtime: Runtime, lifespan: UserLifespan | None) -> AsyncIterator[Mapping[str, Any] | None]:
    async with AsyncExitStack() as stack:
        state = await stack.enter_async_context(lifespan()) if lifespan else None
        runtime.state.update(state or {})
        runtime.tracing = Tracing.if_in_use()
        yield state


def services_of_app(runtime: Runtime, tasks: list[Task]) -> list[Service]:
    settings, services = runtime.settings, list[Service]()
    if settings.database_url == EMBEDDED:
        log.info("Using the embedded database in .elements/. It is for one machine: set DATABASE_URL to deploy.")
    if settings.ticker:
        services.append(ticker := Ticker(runtime, tasks))
        for entry in ticker.agenda.entries:
            if warning := caveat(entry.schedule):
                log.warning("Task %r: %s", entry.task.name, warning)
        log.info("Replica %s is ticking (tasks: %d). See /_elements/cron", runtime.name, len(ticker.agenda.entries))
    if settings.worker:
        from elements_cron.jobs.worker import Worker  # An app with no jobs is spared pydantic's memory.

        services.append(Worker(runtime))
    return services


@asynccontextmanager
async def running(runtime: Runtime, services: list[Service]) -> AsyncIterator[None]:
    """They drain side by side, and then the hooks do, all within one `drain_timeout`."""
    try:
        for service in services:
            await service.start()
        yield
    finally:
        deadline = time.monotonic() + runtime.settings.drain_timeout.total_seconds()
        await asyncio.gather(*(service.stop() for service in services))
        await runtime.announcer.workload.drain(deadline)
