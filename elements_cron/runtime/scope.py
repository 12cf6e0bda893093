"""Which app, run and transaction the calling code belongs to."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from elements_cron.runtime.open_transaction import Transaction
from elements_cron.runtime.runs.execution import Execution
from elements_cron.runtime.runtime import OPEN_RUNTIMES, Runtime


class Scope(NamedTuple):
    runtime: Runtime
    loop: asyncio.AbstractEventLoop
    execution: Execution | None = None
    transaction: Transaction | None = None


SCOPE: ContextVar[Scope | None] = ContextVar("elements_cron", default=None)


def current() -> Scope:
    scope = SCOPE.get()
    if scope and scope.runtime in OPEN_RUNTIMES:
        return scope
    # Threads and test fixtures inherit no context. With one app there is no doubt what they mean.
    if len(OPEN_RUNTIMES) == 1 and not (scope and scope.execution):
        return Scope(OPEN_RUNTIMES[0], OPEN_RUNTIMES[0].loop)
    problem = "Several apps are running, and this code belongs to none" if OPEN_RUNTIMES else "No app is running"
    raise RuntimeError(
        f"{problem}. Call this from a route, a task, a job or the lifespan, "
        "or inside `async with cron.connect():`, or `with cron.connect():` in plain code."
    )


def current_execution() -> Execution | None:
    scope = SCOPE.get()
    return scope.execution if scope else None


@contextmanager
def entered(scope: Scope) -> Iterator[None]:
    # Not reset(): a fixture may be left in another context than it was entered in.
    previous = SCOPE.get()
    SCOPE.set(scope)
    try:
        yield
    finally:
        SCOPE.set(previous)
