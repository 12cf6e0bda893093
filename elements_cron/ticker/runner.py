"""Running one claimed tick, from its history row to the release of its claim."""

import logging
from collections.abc import Callable
from functools import partial

from elements_cron.runtime.runs.ending import Ending
from elements_cron.runtime.runs.execution import Execution
from elements_cron.runtime.runs.finished import FinishedRun
from elements_cron.runtime.runs.service import Service
from elements_cron.ticker.atomic import run_atomically
from elements_cron.ticker.claimed import ClaimedTick
from elements_cron.ticker.recording import Changes
from elements_cron.ticker.task_call import TaskCall

log = logging.getLogger("elements_cron")


class Runner:
    def __init__(self, ticker: Service, changes: Changes, released: Callable[[ClaimedTick], None]) -> None:
        self._runtime = ticker.runtime
        self._workload = ticker.workload
        self._changes = changes
        self._released = released

    def start(self, claimed: ClaimedTick, next_in_line: Callable[[], None] | None = None) -> None:
        self._workload.spawn(self._take(claimed, next_in_line or _nobody))

    def hand_back(self, claimed: ClaimedTick) -> None:
        self._workload.spawn(self._hand_back(claimed))

    async def _take(self, claimed: ClaimedTick, next_in_line: Callable[[], None]) -> None:
        if claimed.run_id is None and not claimed.item.too_late(claimed.tick, self._runtime.clock.now()):
            started = await self._changes.add(claimed.change() | {"start": True})
            claimed.run_id = int(started) if started else None
        if claimed.run_id is None:
            next_in_line()
            await self._hand_back(claimed)
            return
        try:
            await self._run(claimed, claimed.run_id, next_in_line)
        finally:
            self._release(claimed)

    async def _run(self, claimed: ClaimedTick, run_id: int, next_in_line: Callable[[], None]) -> None:
        runtime, task = self._runtime, claimed.item.task
        execution, ran_at = Execution(runtime, run_id), runtime.clock.now()
        call = TaskCall(execution, claimed.item, claimed.tick, claimed.salt)
        body = partial(run_atomically, execution, claimed, run_id, call.call) if task.atomic else None
        ending = await call.execute(self._workload, claimed.hold, body)
        took, lingering = round(execution.seconds * 1000), bool(execution.threads)
        # Before this run's ending is sent, so that the next one's start shares its commit.
        next_in_line()
        if task.atomic and ending.status == "succeeded":
            status: str | None = ending.status
        else:
            status = await self._record(claimed, run_id, ending, took, lingering)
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
                    scheduled_at=claimed.tick,
                    ran_at=ran_at,
                    duration_ms=took,
                    error=ending.error if failed else None,
                    exception=ending.exception if failed else None,
                    will_retry=task.atomic and status == "interrupted",
                ),
                execution.failed_in,
            )
        if lingering:
            await execution.outlast_threads()
            await self._changes.add(claimed.change())

    async def _record(
        self, claimed: ClaimedTick, run_id: int, ending: Ending, took: int, lingering: bool
    ) -> str | None:
        change = claimed.change()
        change.update({"run": run_id, "status": ending.status, "took": took, "error": ending.error})
        change.update({"died": ending.died, "keep_claim": lingering, "evict": claimed.item.task.atomic})
        return await self._changes.add(change, len(change.get("error") or ""))

    async def _hand_back(self, claimed: ClaimedTick) -> None:
        try:
            await self._changes.add(claimed.change())
        finally:
            self._release(claimed)

    def _release(self, claimed: ClaimedTick) -> None:
        claimed.hold.release()
        self._released(claimed)


def _nobody() -> None:
    pass
