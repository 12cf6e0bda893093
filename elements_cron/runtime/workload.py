"""The work that a ticker or a worker has in hand, and draining it at shutdown."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from contextvars import Context
from datetime import timedelta
from typing import Any

from elements_cron.runtime.execution import LEASE_LOST, SHUTDOWN, Ending, Execution
from elements_cron.runtime.leases import Hold

log = logging.getLogger("elements_cron")

# How long stopped work gets to record that it was stopped.
LAST_WORDS = 0.6


class Workload:
    def __init__(self, context: Context) -> None:
        self.tasks: set[asyncio.Task[None]] = set()
        self._context = context
        self._executions: set[Execution] = set()
        self._out_of_time = False

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Starts from the app's own context, so that nothing leaks from the run that happened to call this."""
        task = asyncio.create_task(work, context=self._context.copy())
        self.tasks.add(task)
        task.add_done_callback(self._done)
        return task

    async def execute(
        self,
        execution: Execution,
        hold: Hold,
        body: Callable[[], Coroutine[Any, Any, None]],
        timeout: timedelta | None,
    ) -> Ending:
        """Runs `body` for only as long as the claim is known to be ours."""
        if not await hold.confirmed():
            return LEASE_LOST
        if self._out_of_time:
            return SHUTDOWN
        self._executions.add(execution)
        hold.execution = execution
        try:
            return await execution.run(body, timeout)
        finally:
            hold.execution = None
            self._executions.discard(execution)

    async def idle(self, deadline: float | None = None) -> None:
        while self.tasks and (deadline is None or deadline > time.monotonic()):
            await asyncio.wait(self.tasks, timeout=deadline and deadline - time.monotonic())

    async def drain(self, deadline: float) -> None:
        await self.idle(deadline)
        self._out_of_time = True
        for execution in self._executions:
            execution.stop(SHUTDOWN)
        await self.idle(time.monotonic() + LAST_WORDS)
        for task in self.tasks:
            task.cancel()
        await self.idle(time.monotonic() + LAST_WORDS / 10)

    def _done(self, task: asyncio.Task[None]) -> None:
        self.tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("elements_cron met a fault of its own. Please report it.", exc_info=error)
