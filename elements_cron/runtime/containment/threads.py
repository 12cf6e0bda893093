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

from elements_cron.runtime.containment import django_connections

# Each future is done when its thread is.
Threads = set[asyncio.Future[Any]]
# A result and an exception. A future is given this pair, since it refuses some exceptions, such as StopIteration.
Outcome = tuple[Any, BaseException | None]


def invoke(function: Callable[[], Any], threads: Threads) -> Awaitable[Any]:
    """A thread outlives the cancelling of this call, and is in `threads` for as long as it runs."""
    return function() if is_async(function) else _in_thread(function, threads)


def is_async(function: object) -> bool:
    if isinstance(function, partial):
        return is_async(function.func)
    if isinstance(code := getattr(function, "__code__", None), CodeType) and code.co_flags & inspect.CO_COROUTINE:
        return True  # The usual case, which every run asks about, at a fraction of inspect's cost.
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def outcome_of(function: Callable[[], Any]) -> Outcome:
    try:
        return function(), None
    except BaseException as error:
        return None, error


def value_of(outcome: Outcome) -> Any:
    result, error = outcome
    if error:
        raise error
    return result


async def _in_thread(function: Callable[[], Any], threads: Threads) -> Any:
    """A daemon thread of its own: one that hangs must neither use up a pool nor keep the process alive."""
    loop = asyncio.get_running_loop()
    returned: asyncio.Future[Outcome] = loop.create_future()

    def work() -> None:
        outcome = outcome_of(function)
        django_connections.close_all()
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(returned.set_result, outcome)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), name="elements_cron", daemon=True).start()
    threads.add(returned)
    returned.add_done_callback(threads.discard)
    result = value_of(await asyncio.shield(returned))
    return await result if inspect.isawaitable(result) else result
