"""Calling the user's functions, async or plain, and being called back from their threads."""

import asyncio
import contextvars
import functools
import inspect
import sys
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar

from elements_cron.runtime import scope

P = ParamSpec("P")
T = TypeVar("T")


async def call(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    if inspect.iscoroutinefunction(function):
        result = await function(*args, **keywords)
    else:
        result = await _in_thread(functools.partial(function, *args, **keywords))
        if inspect.isawaitable(result):
            result = await result
    return result


async def _in_thread(function: Callable[[], Any]) -> Any:
    """A daemon thread of its own: one that hangs must neither use up a pool nor keep the process alive."""
    loop = asyncio.get_running_loop()
    returned: asyncio.Future[tuple[Any, BaseException | None]] = loop.create_future()

    def work() -> None:
        try:
            outcome: tuple[Any, BaseException | None] = function(), None
        except BaseException as error:
            outcome = None, error
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(returned.set_result, outcome)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), name="elements_cron", daemon=True).start()
    if execution := scope.current_execution():
        execution.threads.add(returned)
        returned.add_done_callback(execution.threads.discard)
    result, error = await asyncio.shield(returned)
    if error:
        raise error
    return result


def from_thread(name: str, start: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Runs the async twin of `name`_sync on the app's event loop, and waits for it."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        raise RuntimeError(f"{name}_sync() would block the event loop. In async code, write `await {name}(...)`.")
    here = scope.current()
    if here.execution and here.execution.stopped:
        raise RuntimeError(f"{name}_sync() is refused, because this run is over. {here.execution.stopped.error}")
    return asyncio.run_coroutine_threadsafe(start(), here.loop).result()


def must_be_awaited(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Lets a run notice a call that it never awaited, which would otherwise pass as a success."""

    @functools.wraps(function)
    def noted(*args: P.args, **keywords: P.kwargs) -> Coroutine[Any, Any, T]:
        coroutine = function(*args, **keywords)
        if execution := scope.current_execution():
            execution.note(coroutine)
        return coroutine

    # Starlette's BackgroundTask asks this, and would otherwise call it in a thread and drop the result.
    if sys.version_info >= (3, 12):
        return inspect.markcoroutinefunction(noted)
    vars(noted)["_is_coroutine"] = vars(asyncio.coroutines)["_is_coroutine"]
    return noted
