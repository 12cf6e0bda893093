"""The loop: sleep until a tick is due, claim it, and learn from the answer. It never waits for a task."""

import asyncio
import time
from datetime import datetime, timedelta
from functools import partial
from weakref import WeakSet

from elements_cron.runtime.clock import AT_ONCE, NOT_UNTIL_WOKEN
from elements_cron.runtime.runs.batcher import Batcher
from elements_cron.runtime.runs.leases import Lease
from elements_cron.runtime.runs.service import Service
from elements_cron.runtime.runtime import Runtime
from elements_cron.store import pruning
from elements_cron.store.ticks import claims
from elements_cron.store.ticks.claims import ClaimRow, Gap, Offer
from elements_cron.ticker.agenda import Agenda, AgendaItem
from elements_cron.ticker.claimed import ClaimedTick
from elements_cron.ticker.every_replica import EveryReplica
from elements_cron.ticker.line import Line
from elements_cron.ticker.outlook import Outlook
from elements_cron.ticker.recording import write_changes
from elements_cron.ticker.runner import Runner
from elements_cron.ticker.task import Task

# An offer older than this was planned before a freeze or a stall, and is planned again.
_OFFER_LIFETIME = timedelta(seconds=5)
_FIRST_BATCH, _BATCH = 100, 300
# A replica that lost the first batch would lose the others too, and only hold up the winner's claims by trying.
_HEAD_START = 0.1
# asyncio rounds a sleep up to whole milliseconds, so the last one before a tick is spent yielding to the loop.
_EARLY = 0.001


class Ticker(Service):
    role = "ticker"
    topic = "cron"

    def __init__(self, runtime: Runtime, declared: list[Task]) -> None:
        super().__init__(runtime)
        allowed = [task for task in declared if runtime.settings.allows(task.name)]
        self.items = [AgendaItem.of(task, runtime.settings, position) for position, task in enumerate(allowed)]
        self.agenda = Agenda()
        self._outlook = Outlook(self, self.agenda, self.items)
        self._changes = changes = Batcher(partial(write_changes, self.link), self.workload)
        self._runner = Runner(self, changes, self._released)
        unclaimed = [item for item in self.items if item.task.every_replica]
        self._every_replica = EveryReplica(self, unclaimed, changes) if unclaimed else None
        self._lines: WeakSet[Line] = WeakSet()
        self._wake_at = NOT_UNTIL_WOKEN

    async def step(self) -> float:
        if self._outlook.survey_at <= time.monotonic():
            await self.link.persist(lambda _: self._survey())
            await self._claim_requests()
        if self._every_replica:
            self._every_replica.start_due()
        now = self.runtime.clock.now()
        due = self.agenda.take_due(now)
        if any(isinstance(plan, Gap) for _, plan in due):
            await self._write_off(due)
            due = self.agenda.take_due(now)
        offers = []
        for item, plan in due:
            if isinstance(plan, Offer):
                offers.append(plan)
            else:
                self.agenda.expect(item, item.settled)
        if offers:
            await self._claim_all(offers, now)
        self._wake_at = self._next_wake()
        return self._wake_at

    def next_due(self) -> datetime | None:
        agendas = [self.agenda, self._every_replica.agenda] if self._every_replica else [self.agenda]
        return min(filter(None, (agenda.next_due() for agenda in agendas)), default=None)

    async def start(self) -> None:
        await super().start()
        if self._every_replica:
            self.workload.spawn(self._every_replica.tick_forever())

    async def join(self) -> None:
        try:
            await self._outlook.register()
        finally:
            if self._every_replica:
                self._every_replica.count_from_now()
        if self._every_replica:
            await self._every_replica.learn_steering()

    def hear(self, payload: str = "") -> None:
        self._outlook.survey_at = AT_ONCE
        self.alarm.ring()

    async def prune(self) -> None:
        await pruning.prune_runs(self.runtime.reports, self.runtime.settings.retention)

    def stop_claiming(self) -> None:
        super().stop_claiming()
        self._outlook.unserved.stop()
        if self._every_replica:
            self._every_replica.alarm.ring()
        for line in self._lines:
            for claimed in line.disband():
                self._runner.hand_back(claimed)

    async def _survey(self) -> None:
        await self._outlook.survey()
        if self._every_replica:
            await self._every_replica.learn_steering()

    async def _claim_all(self, offers: list[Offer], planned_at: datetime) -> None:
        """One batch starts while Postgres claims the next. The line is never split, since it has one owner."""
        ordered = sorted(offers, key=lambda offer: not offer.in_line)
        size = max(sum(offer.in_line for offer in offers), _FIRST_BATCH)
        rows = await self._claim(ordered[:size], planned_at)
        if ordered[size:] and not any(row.won for row in rows):
            await asyncio.sleep(_HEAD_START)
        with self._changes.paused():  # The connection is left to the claims, which tasks are waiting for.
            for at in range(size, len(ordered), _BATCH):
                await self._claim(ordered[at : at + _BATCH], planned_at)

    async def _claim(self, offers: list[Offer], planned_at: datetime) -> list[ClaimRow]:
        async def attempt(repeated: bool) -> list[ClaimRow]:
            asked_at, valid_until = time.monotonic(), None if repeated else planned_at + _OFFER_LIFETIME
            rows = await claims.claim(self.link, self.claimant(lease), offers, valid_until)
            if rows:
                self.runtime.clock.observe(rows[-1].now, asked_at)
            return rows

        if self.stopping:
            return []
        with Lease(self.runtime.keeper, "cron_tasks") as lease:
            rows = await self.link.persist(attempt)
            won = {row.schedule_id: row.run_id for row in rows if row.won}
            line = []
            for offer in (offer for offer in offers if offer.schedule_id in won):
                claimed = _hold(lease, self._outlook.by_schedule[offer.schedule_id], offer.tick, won[offer.schedule_id])
                if offer.in_line:
                    line.append(claimed)
                else:
                    self._runner.start(claimed)
        if line:
            self._lines.add(Line(line, self.runtime.clock, self._runner.start))
        if self.stopping:
            self.stop_claiming()
        await self._outlook.learn(rows)
        return rows

    async def _claim_requests(self) -> None:
        atomic = {item.task_id: item.task.atomic for item in self._outlook.requested if not item.claimed_here}
        if not atomic or self.stopping:
            return
        with Lease(self.runtime.keeper, "cron_tasks") as lease:
            claimant = self.claimant(lease)
            won = await self.link.persist(lambda _: claims.claim_requests(self.link, claimant, atomic))
            for run in won:
                claimed = _hold(lease, self._outlook.by_task[run.task_id], run.tick, run.run_id)
                claimed.requested, claimed.salt = True, run.salt
                self._runner.start(claimed)
        if len(won) < len(atomic):  # Another replica has these, and might die with them.
            self._outlook.watch(self.runtime.clock.now() + claimant.lease)

    async def _write_off(self, due: list[tuple[AgendaItem, Offer | Gap]]) -> None:
        gaps = {item: plan for item, plan in due if isinstance(plan, Gap)}
        for item, _ in due:
            self.agenda.expect(item, item.settled)
        missed = await self.link.persist(lambda _: claims.miss(self.link, self.runtime.name, list(gaps.values())))
        self.runtime.announcer.announce_rows(missed)
        await self.link.persist(lambda _: self._outlook.refresh(list(gaps)))

    def _released(self, claimed: ClaimedTick) -> None:
        self._outlook.released(claimed)
        if self._next_wake() < self._wake_at:
            self.alarm.ring()

    def _next_wake(self) -> float:
        due = self.agenda.next_due()
        return min(
            self._outlook.survey_at,
            max(self.runtime.clock.monotonic_at(due) - _EARLY, AT_ONCE) if due else NOT_UNTIL_WOKEN,
        )


def _hold(lease: Lease, item: AgendaItem, tick: datetime, run_id: int | None) -> ClaimedTick:
    item.claimed_here, item.due_at = True, None
    return ClaimedTick(item, tick, lease.hold(item.task_id), run_id)
