"""Calling a function of the user's: an async one on the event loop, a plain one in a thread."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from types import CodeType
from typing import Any

# Each future is done when its thread is.
Threads = set[asyncio.Future[Any]]


def invoke(function: Callable[[], Any], threads: Threads) -> Awaitable[Any]:
    """A thread outlives the cancelling of this call, and is in `threads` for as long as it runs."""
    return function() if is_async(function) else _in_thread(function, threads)


def is_async(function: object) -> bool:
    if isinstance(function, partial):
        return is_async(function.func)
    if isinstance(code := getattr(function, "__code__", None), CodeType) and code.co_flags & inspect.CO_COROUTINE:
        return True  # The usual case, which every run asks about, at a fraction of inspect's cost.
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


async def _in_thread(function: Callable[[], Any], threads: Threads) -> Any:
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
    threads.add(returned)
    returned.add_done_callback(threads.discard)
    result, error = await asyncio.shield(returned)
    if error:
        raise error
    return await result if inspect.isawaitable(result) else result
