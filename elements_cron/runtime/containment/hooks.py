"""Calling one of the user's `on_finish` hooks, so that a slow one can use up neither threads nor memory."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from elements_cron.runtime.containment.exits import contained_exits
from elements_cron.runtime.containment.threads import Threads, invoke, is_async
from elements_cron.runtime.runs.background import Background

log = logging.getLogger("elements_cron")

_TIMEOUT = 60.0
_MOST_THREADS = 8
_MOST_UNFINISHED = 10_000


class HookCalls:
    def __init__(self, hook: Callable[[Any], object], background: Background) -> None:
        self._hook = hook
        self._name = getattr(hook, "__name__", hook)
        self._background = background
        self._places = asyncio.Semaphore(_MOST_UNFINISHED if is_async(hook) else _MOST_THREADS)
        self._unfinished = self._skipped = 0

    def add(self, run: object, name: str) -> None:
        if self._unfinished < _MOST_UNFINISHED:
            self._unfinished += 1
            self._background.spawn(self._call(run, name))
            return
        self._skipped += 1
        if self._skipped % _MOST_UNFINISHED == 1:
            log.error(
                "The on_finish hook %s is %d calls behind, so runs are being skipped (%d so far). "
                "Make it quicker, or have it enqueue a job.",
                *(self._name, self._unfinished, self._skipped),
            )

    async def _call(self, run: object, name: str) -> None:
        threads: Threads = set()
        await self._places.acquire()
        try:
            async with asyncio.timeout(_TIMEOUT):
                with contained_exits():
                    await invoke(partial(self._hook, run), threads)
        except (Exception, SystemExit, KeyboardInterrupt):
            log.exception("The on_finish hook %s failed for %r.", self._name, name)
        finally:
            self._unfinished -= 1
            if threads:  # It hangs, and keeps its place until it returns.
                threads.pop().add_done_callback(lambda _: self._places.release())
            else:
                self._places.release()
