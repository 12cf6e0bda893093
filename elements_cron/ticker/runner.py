"""Running one claimed tick, from its history row to the release of its claim."""

import logging
from collections.abc import Callable
from functools import partial

import asyncpg

from elements_cron.runtime.execution import Ending, Execution
from elements_cron.runtime.finished import FinishedRun
from elements_cron.runtime.service import Service
from elements_cron.ticker.atomic import run_atomically
from elements_cron.ticker.recorder import Recorder
from elements_cron.ticker.task import Tick
from elements_cron.ticker.turn import Turn

log = logging.getLogger("elements_cron")


class Runner:
    def __init__(self, ticker: Service, released: Callable[[Turn], None]) -> None:
        self._runtime = ticker.runtime
        self._workload = ticker.workload
        self._recorder = Recorder(ticker.link, ticker.workload)
        self._released = released

    def start(self, turn: Turn, next_in_line: Callable[[], None] | None = None) -> None:
        self._workload.spawn(self._take(turn, next_in_line or _nobody))

    def hand_back(self, turn: Turn) -> None:
        self._workload.spawn(self._hand_back(turn))

    async def _take(self, turn: Turn, next_in_line: Callable[[], None]) -> None:
        if turn.run_id is None and not turn.entry.too_late(turn.tick, self._runtime.clock.now()):
            started = await self._recorder.record(turn.change() | {"start": True})
            turn.run_id = int(started) if started else None
        if turn.run_id is None:
            next_in_line()
            await self._hand_back(turn)
            return
        try:
            await self._run(turn, turn.run_id, next_in_line)
        finally:
            self._release(turn)

    async def _run(self, turn: Turn, run_id: int, next_in_line: Callable[[], None]) -> None:
        runtime, task = self._runtime, turn.entry.task
        execution, ran_at = Execution(runtime, run_id), runtime.clock.now()
        call_task = partial(self._call, execution, turn)
        body = partial(run_atomically, execution, turn, run_id, call_task) if task.atomic else call_task
        run = self._workload.execute(execution, turn.hold, body, task.timeout)
        if runtime.tracing:
            attributes: dict[str, str | int] = {"run_id": run_id, "scheduled_at": turn.tick.isoformat()}
            run = runtime.tracing.span("task", task.name, attributes, None, run)
        ending = await run
        took, lingering = round(execution.seconds * 1000), bool(execution.threads)
        # Before this run's ending is sent, so that the next one's start shares its commit.
        next_in_line()
        if task.atomic and ending.status == "succeeded":
            status: str | None = ending.status
        else:
            status = await self._record(turn, run_id, ending, took, lingering)
        if status is None:
            log.warning("Task %r ended (%s) after its claim had been taken over.", task.name, ending.status)
        elif runtime.announcer.wants(status):
            failed = status != "succeeded"  # A commit whose reply was lost turns out here to have gone through.
            runtime.announcer.announce(
                FinishedRun(
                    kind="task",
                    id=run_id,
                    name=task.name,
                    status=status,
                    scheduled_at=turn.tick,
                    ran_at=ran_at,
                    duration_ms=took,
                    error=ending.error if failed else None,
                    exception=ending.exception if failed else None,
                    will_retry=task.atomic and status == "interrupted",
                )
            )
        if lingering:
            await execution.outlast_threads()
            await self._recorder.record(turn.change())

    async def _record(self, turn: Turn, run_id: int, ending: Ending, took: int, lingering: bool) -> str | None:
        change = turn.change()
        change.update({"run": run_id, "status": ending.status, "took": took, "error": ending.error})
        change.update({"died": ending.died, "keep_claim": lingering, "evict": turn.entry.task.atomic})
        return await self._recorder.record(change)

    async def _call(self, execution: Execution, turn: Turn, connection: asyncpg.Connection | None = None) -> None:
        task, runtime = turn.entry.task, self._runtime
        if (parameter := task.tick_parameter) is None:
            return await execution.call(task.function)
        local = turn.tick.astimezone(turn.entry.schedule.zone)
        tick = Tick(task.name, local, runtime.idempotency_key(f"task {task.name}", local), runtime.state, connection)
        if parameter.kind is parameter.POSITIONAL_ONLY:
            return await execution.call(task.function, tick)
        return await execution.call(task.function, **{parameter.name: tick})

    async def _hand_back(self, turn: Turn) -> None:
        try:
            await self._recorder.record(turn.change())
        finally:
            self._release(turn)

    def _release(self, turn: Turn) -> None:
        turn.hold.release()
        self._released(turn)


def _nobody() -> None:
    pass
