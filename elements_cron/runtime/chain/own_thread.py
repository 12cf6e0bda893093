"""One thread for a plain function and for the plain generators around it, which may hold what belongs to a thread."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from inspect import isawaitable
from queue import SimpleQueue
from types import TracebackType
from typing import Any

from elements_cron.runtime.chain.links import PlainLink
from elements_cron.runtime.containment import django_connections
from elements_cron.runtime.containment.threads import Outcome, Threads, outcome_of, value_of


class OwnThread:
    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Outcome]] | None] = SimpleQueue()
        # A variable can be reset only in the context that set it, so the generators keep one.
        self.context = copy_context()

    def __enter__(self) -> "OwnThread":
        threading.Thread(target=self._serve, name="elements_cron", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._calls.put(None)

    async def call(self, function: Callable[[], Any]) -> Any:
        result = await self.run(partial(copy_context().run, function))
        return await result if isawaitable(result) else result

    async def run(self, function: Callable[[], Any]) -> Any:
        """A cancellation takes effect once the function has returned, so that nothing is closed under it."""
        self._calls.put((function, returned := Future[Outcome]()))
        waiting = asyncio.wrap_future(returned)
        try:
            await asyncio.wait([waiting])
        except asyncio.CancelledError:
            await asyncio.wait([waiting])
            raise
        return value_of(waiting.result())

    def _serve(self) -> None:
        for function, returned in iter(self._calls.get, None):
            returned.set_result(outcome_of(function))
        django_connections.close_all()


class LinkInThread:
    def __init__(self, link: PlainLink, thread: OwnThread) -> None:
        self._link = link
        self._thread = thread

    async def __aenter__(self) -> None:
        await self._thread.run(partial(self._thread.context.run, self._link.__enter__))
        for variable, value in self._thread.context.items():
            variable.set(value)

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        await self._thread.run(partial(self._thread.context.run, self._link.__exit__, kind, error, traceback))


async def like_a_thread(work: Coroutine[Any, Any, Any], threads: Threads) -> Any:
    """Cancelling this ends it at once. The work is cancelled too, and is among the `threads` until it has ended."""

    async def contained() -> Outcome:
        try:
            return await work, None
        except BaseException as error:
            return None, error

    task = asyncio.Task(contained())
    threads.add(task)
    task.add_done_callback(threads.discard)
    task.add_done_callback(lambda _: work.close())  # If it was cancelled before it began, Python would warn.
    try:
        return value_of(await asyncio.shield(task))
    finally:
        task.cancel()
