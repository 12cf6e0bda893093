"""A set of asyncio tasks that can be waited for at shutdown."""

import asyncio
import contextvars
import logging
import time
from collections.abc import Coroutine
from typing import Any

log = logging.getLogger("elements_cron")

# How long stopped work gets to record that it was stopped.
LAST_WORDS = 0.6


class Background:
    def __init__(self) -> None:
        self.tasks: set[asyncio.Task[None]] = set()
        self.context = contextvars.copy_context()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Starts from `context`, so that nothing leaks from the run that happened to call this."""
        task = asyncio.Task(work, context=self.context.copy())  # create_task() would use the app's task factory.
        self.tasks.add(task)
        task.add_done_callback(self._done)
        return task

    async def idle(self, deadline: float | None = None) -> None:
        while self.tasks and (deadline is None or deadline > time.monotonic()):
            await asyncio.wait(self.tasks, timeout=deadline and deadline - time.monotonic())

    async def drain(self, deadline: float) -> None:
        await self.idle(deadline)
        await self.idle(time.monotonic() + LAST_WORDS)
        for task in self.tasks:
            task.cancel()
        await self.idle(time.monotonic() + LAST_WORDS / 10)

    def _done(self, task: asyncio.Task[None]) -> None:
        self.tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("elements_cron met a fault of its own. Please report it.", exc_info=error)
