"""The tasks that each replica runs for itself. They need no claim, so they go on while Postgres is away."""

import asyncio
from collections import deque
from contextvars import Context
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from elements_cron.runtime.clock import NOT_UNTIL_WOKEN, Alarm
from elements_cron.runtime.runs.execution import Execution
from elements_cron.runtime.runs.finished import FinishedRun
from elements_cron.runtime.runs.service import Service
from elements_cron.store.ticks import tasks
from elements_cron.store.ticks.claims import Gap, RunUpdate, Unclaimed
from elements_cron.ticker.agenda import Agenda, AgendaItem
from elements_cron.ticker.recording import Changes
from elements_cron.ticker.task_call import TaskCall

_MOST_UNRECORDED = 1000
# The log and the hooks wait this long for a run's id.
_RECORDING_PATIENCE = 2.0
_CLOCK_SKEW = timedelta(minutes=1)


@dataclass
class _Asked:
    """What people have asked of one task. `last_action` is None until Postgres has been asked."""

    paused: bool = False
    last_action: int | None = None
    requests: deque[tuple[datetime, str]] = field(default_factory=deque)


class EveryReplica:
    def __init__(self, ticker: Service, items: list[AgendaItem], changes: Changes) -> None:
        self.agenda = Agenda()
        self.alarm = Alarm()
        self._ticker = ticker
        self._runtime = ticker.runtime
        self._changes = changes
        self._steering = {item: _Asked() for item in items}

    def count_from_now(self) -> None:
        for item in self._steering:
            self.agenda.expect(item, self._runtime.clock.now())

    async def tick_forever(self) -> None:
        """A loop of its own, since the ticker's loop stands still while Postgres is away."""
        while not self._ticker.stopping:
            self.start_due()
            due = self.agenda.next_due()
            await self.alarm.sleep_until(self._runtime.clock.monotonic_at(due) if due else NOT_UNTIL_WOKEN)

    def start_due(self) -> None:
        while not self._ticker.stopping and (due := self.agenda.take_due(self._runtime.clock.now())):
            for item, plan in due:
                if isinstance(plan, Gap):
                    self._miss(item, plan)
                elif self._steering[item].paused:
                    self.agenda.expect(item, plan.tick)
                else:
                    item.settled = plan.tick
                    self._start(item, plan.tick, None)

    async def learn_steering(self) -> None:
        seen = {item.task.name: steering.last_action for item, steering in self._steering.items()}
        found, now = await tasks.steering(self._ticker.link, seen), self._runtime.clock.now()
        for item, steering in self._steering.items():
            if news := found.get(item.task.name):
                # Until Postgres first answered, the host's clock had to do, and it may have been ahead.
                if (steering.paused and not news.paused) or item.settled > now + _CLOCK_SKEW:
                    item.settled = now
                steering.paused, steering.last_action = news.paused, news.last_action
                steering.requests.extend(zip(news.ticks, news.asked_by, strict=True))
            if not item.claimed_here:
                self._go_on(item)

    def _go_on(self, item: AgendaItem) -> None:
        if (requests := self._steering[item].requests) and not self._ticker.stopping:
            self._start(item, *requests.popleft())
        else:
            self.agenda.expect(item, item.settled)
            self.alarm.ring()

    def _start(self, item: AgendaItem, tick: datetime, requested_by: str | None) -> None:
        item.claimed_here, item.due_at = True, None
        self._ticker.workload.spawn(self._run(item, tick, requested_by))

    async def _run(self, item: AgendaItem, tick: datetime, requested_by: str | None) -> None:
        execution, ran_at = Execution(self._runtime), self._runtime.clock.now()
        try:
            ending = await TaskCall(execution, item, tick).execute(self._ticker.workload, None)
            finished = FinishedRun(
                kind="task",
                id=0,
                name=item.task.name,
                status=ending.status,
                scheduled_at=tick,
                ran_at=ran_at,
                duration_ms=round(execution.seconds * 1000),
                error=ending.error,
                exception=ending.exception,
            )
            self._ticker.workload.spawn(self._report(finished, requested_by, None, execution.failed_in))
            await execution.outlast_threads()
        finally:
            item.claimed_here = False
        self._go_on(item)

    def _miss(self, item: AgendaItem, gap: Gap) -> None:
        self.agenda.expect(item, gap.last)
        if not self._steering[item].paused:
            missed = FinishedRun(
                kind="task",
                id=0,
                name=item.task.name,
                status="missed",
                scheduled_at=gap.first,
                ran_at=self._runtime.clock.now(),
                duration_ms=None,
                error=gap.reason,
            )
            self._ticker.workload.spawn(self._report(missed, None, gap, None))

    async def _report(
        self, run: FinishedRun, requested_by: str | None, gap: Gap | None, context: Context | None
    ) -> None:
        if len(self._changes) < _MOST_UNRECORDED:
            row = Unclaimed(
                name=run.name,
                replica=self._runtime.name,
                scheduled_at=run.scheduled_at.isoformat(),
                ran_at=run.ran_at.isoformat(),
                requested_by=requested_by,
                missed_count=gap.ticks if gap else None,
                missed_until=gap.last.isoformat() if gap else None,
            )
            change = RunUpdate(unclaimed=row, status=run.status, took=run.duration_ms, error=run.error)
            recorded = self._changes.add(change, len(change.get("error") or ""))
            await asyncio.wait([recorded], timeout=0 if self._ticker.link.outage else _RECORDING_PATIENCE)
            if recorded.done():
                run = replace(run, id=int(recorded.result() or 0))
        self._runtime.announcer.announce(run, context)
