"""Running a task's function for one tick, claimed or not."""

from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from inspect import Parameter
from types import AsyncGeneratorType, GeneratorType
from typing import Any
from uuid import UUID

import asyncpg

from elements_cron.runtime.chain import chain
from elements_cron.runtime.chain.links import CurrentRun
from elements_cron.runtime.runs.ending import Ending
from elements_cron.runtime.runs.execution import Execution
from elements_cron.runtime.runs.leases import Hold
from elements_cron.runtime.runs.workload import Workload
from elements_cron.runtime.telemetry.subject import Monitor, Subject
from elements_cron.runtime.tick import Tick
from elements_cron.ticker.agenda import AgendaItem


@dataclass(slots=True)
class TaskCall:
    execution: Execution
    item: AgendaItem
    instant: datetime
    salt: UUID | None = None  # With one, the tick gets another idempotency key.

    def execute(
        self, workload: Workload, hold: Hold | None, body: Callable[[], Coroutine[Any, Any, None]] | None = None
    ) -> Awaitable[Ending]:
        """`body` takes the place of `call`, for an atomic task, which wraps that in its transaction."""
        return chain.execute(workload, self.execution, hold, body or self.call, self.item.task.timeout, self._subject)

    async def call(self, connection: asyncpg.Connection | None = None) -> None:
        task, function = self.item.task, self.item.task.function
        until_next = self.item.seconds_to_tick_after(self.instant, self.execution.runtime.clock.now())
        self.execution.watch("task", task.name, in_the_way_after=until_next)
        tick = self._tick(connection) if task.parameters.tick or self.execution.runtime.arounds else None
        if parameter := task.parameters.tick:
            by_position = parameter.kind is Parameter.POSITIONAL_ONLY
            function = partial(function, tick) if by_position else partial(function, **{parameter.name: tick})
        if chain.has_links(self.execution, task.parameters.dependencies):
            run = CurrentRun("task", task.name, self.execution.cron_run_id or 0, tick=tick)
            await chain.call(self.execution, run, function, task.parameters.dependencies, self._call_function)
        else:
            await self._call_function(function)

    async def _call_function(self, function: Callable[[], object]) -> None:
        result = await self.execution.call(function)
        # A decorator can hide a generator function from the check at import.
        if isinstance(result, GeneratorType | AsyncGeneratorType) and hasattr(self.item.task.function, "__wrapped__"):
            raise TypeError(f"{result.__name__} yields, so calling it ran nothing. Take the yield out.")

    def _tick(self, connection: asyncpg.Connection | None) -> Tick:
        runtime, name = self.execution.runtime, self.item.task.name
        local = self.instant.astimezone(self.item.schedule.zone)
        key = runtime.idempotency_key(f"task {name}" + (f"\nagain {self.salt}" if self.salt else ""), local)
        return Tick(name, local, key, runtime.state, connection)

    def _subject(self) -> Subject:
        execution, task = self.execution, self.item.task
        attributes: dict[str, str | int] = {"scheduled_at": self.instant.isoformat()}
        if execution.cron_run_id:
            attributes["run_id"] = execution.cron_run_id
        now = execution.runtime.clock.now()
        monitor = Monitor(self.item.schedule, str(task.when), now, task.jitter, task.timeout) if task.monitor else None
        return Subject("task", task.name, attributes, monitor=monitor)
