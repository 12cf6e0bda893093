"""Calling a task's function for one tick, claimed or not."""

from collections.abc import Awaitable
from datetime import datetime
from functools import partial
from types import AsyncGeneratorType, GeneratorType
from uuid import UUID

import asyncpg

from elements_cron.runtime.runs.ending import Ending
from elements_cron.runtime.runs.execution import Execution
from elements_cron.runtime.telemetry.subject import Monitor, Subject
from elements_cron.runtime.tick import Tick
from elements_cron.ticker.agenda import AgendaItem
from elements_cron.ticker.parameters import TickParameter
from elements_cron.ticker.task import Task


def with_telemetry(
    execution: Execution, item: AgendaItem, instant: datetime, run: Awaitable[Ending]
) -> Awaitable[Ending]:
    task, telemetry = item.task, execution.runtime.telemetry
    if not telemetry.in_use:
        return run
    attributes: dict[str, str | int] = {"scheduled_at": instant.isoformat()}
    if execution.cron_run_id:
        attributes["run_id"] = execution.cron_run_id
    monitor = None
    if task.monitor:
        monitor = Monitor(item.schedule, str(task.when), execution.runtime.clock.now(), task.jitter, task.timeout)
    return telemetry.around(Subject("task", task.name, attributes, monitor=monitor), run)


async def call_task(
    execution: Execution,
    item: AgendaItem,
    instant: datetime,
    connection: asyncpg.Connection | None = None,
    *,
    salt: UUID | None = None,
) -> None:
    """With a `salt`, the tick gets another idempotency key."""
    task, runtime = item.task, execution.runtime
    execution.watch("task", task.name, in_the_way_after=item.seconds_to_tick_after(instant, runtime.clock.now()))
    if task.tick_parameter:
        local = instant.astimezone(item.schedule.zone)
        key = runtime.idempotency_key(f"task {task.name}" + (f"\nagain {salt}" if salt else ""), local)
        tick = Tick(task.name, local, key, runtime.state, connection)
        result = await _call_with_tick(execution, task, task.tick_parameter, tick)
    else:
        result = await execution.call(task.function)
    # A decorator can hide a generator function from the check at import.
    if isinstance(result, GeneratorType | AsyncGeneratorType) and hasattr(task.function, "__wrapped__"):
        raise TypeError(f"{result.__name__} yields, so calling it ran nothing. Take the yield out.")


async def _call_with_tick(execution: Execution, task: Task, parameter: TickParameter, tick: Tick) -> object:
    if parameter.by_position:
        return await execution.call(partial(task.function, tick))
    try:
        return await execution.call(partial(task.function, **{parameter.name: tick}))
    except TypeError as error:
        if not parameter.was_supplied(error):
            raise
    task.tick_parameter = None
    return await execution.call(task.function)
