"""Calling the user's functions, async or plain, and being called back from their threads."""

import asyncio
import functools
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec, TypeVar, cast

from elements_cron.internals import mark_as_async
from elements_cron.runtime import scope
from elements_cron.runtime.containment.threads import invoke
from elements_cron.runtime.runs.ending import LEASE_LOST
from elements_cron.store.drivers import resolved

P = ParamSpec("P")
T = TypeVar("T")

# In a job's child process, this holds the way to its worker.
FORWARD: list[Callable[..., Any]] = []


async def call(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    execution = scope.current_execution()
    return await invoke(functools.partial(function, *args, **keywords), execution.threads if execution else set())


def on_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def from_thread(name: str, twin: Callable[P, Coroutine[Any, Any, T]], /, *args: P.args, **keywords: P.kwargs) -> T:
    """Runs the async twin of `name`_sync on the app's event loop, and waits for it."""
    if on_a_loop():
        raise RuntimeError(f"{name}_sync() would block the event loop. In async code, write `await {name}(...)`.")
    if FORWARD:
        return cast(T, FORWARD[0](twin, *args, **keywords))
    here = scope.current()
    if here.execution and (stopped := here.execution.stopped):
        why = "It was cancelled, or its process could not renew the lease." if stopped is LEASE_LOST else stopped.error
        raise RuntimeError(f"{name}_sync() is refused, because this run is over. {why}")
    return asyncio.run_coroutine_threadsafe(twin(*args, **keywords), here.loop).result()


def must_be_awaited(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Lets a run notice a call that it never awaited, which would otherwise pass as a success.

    The coroutine may run in another task, as under `gather`, so a stand-in for a connection is resolved first.
    """

    @functools.wraps(function)
    def noted(*args: P.args, **keywords: P.kwargs) -> Coroutine[Any, Any, T]:
        if FORWARD and not on_a_loop():
            raise RuntimeError(
                f"{function.__name__}(...) can't be awaited in a job with process=True. "
                "Use sql_sync, schedule_sync, signal_sync, progress_sync or emit_sync."
            )
        if (connection := keywords.get("connection")) is not None:
            keywords["connection"] = resolved(connection)
        coroutine = function(*args, **keywords)
        if execution := scope.current_execution():
            execution.note(coroutine)
        return coroutine

    # Starlette's BackgroundTask asks this, and would otherwise call it in a thread and drop the result.
    return mark_as_async(noted)
