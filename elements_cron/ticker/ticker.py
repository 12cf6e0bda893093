"""The loop: sleep until a tick is due, claim it, and learn from the answer. It never waits for a task."""

import logging
import math
import time
from datetime import datetime, timedelta
from weakref import WeakSet

from elements_cron.runtime.leases import Lease
from elements_cron.runtime.runtime import Runtime
from elements_cron.runtime.service import Service
from elements_cron.schedule import latest_tick
from elements_cron.store import claims, pruning, runs, tasks
from elements_cron.store.claims import Gap, Offer, State
from elements_cron.ticker.agenda import Agenda, Entry
from elements_cron.ticker.line import Line
from elements_cron.ticker.runner import Runner
from elements_cron.ticker.task import Task
from elements_cron.ticker.turn import Turn

log = logging.getLogger("elements_cron")

# An offer older than this was planned before a freeze or a stall, and is planned again.
_OFFER_LIFETIME = timedelta(seconds=5)
_OVERTAKEN = "A replica with another schedule for this task took a later tick first."


class Ticker(Service):
    role = "ticker"
    topic = "cron"

    def __init__(self, runtime: Runtime, declared: list[Task]) -> None:
        super().__init__(runtime)
        self.agenda = Agenda(declared, runtime.settings)
        self._runner = Runner(self, self._released)
        self._lines: WeakSet[Line] = WeakSet()
        self._by_schedule: dict[int, Entry] = {}
        self._by_task: dict[int, Entry] = {}
        self._guessed: set[Entry] = set()
        self._requested: set[Entry] = set()
        self._unserved: set[str] = set()
        self._survey_at = 0.0

    def hear(self, payload: str = "") -> None:
        self._survey_at = 0.0
        self.alarm.ring()

    async def prune(self) -> None:
        await pruning.prune_runs(self.runtime.reports, self.runtime.settings.retention)

    def stop_claiming(self) -> None:
        super().stop_claiming()
        for line in self._lines:
            for turn in line.disband():
                self._runner.hand_back(turn)

    async def join(self) -> None:
        entries = self.agenda.entries
        declarations = [entry.declaration() for entry in entries]
        ids = await tasks.register(self.link, self.id, self.runtime.name, self._lifetime(), declarations)
        self._by_schedule = dict(zip(ids, entries, strict=True))
        for schedule_id, entry in self._by_schedule.items():
            entry.schedule_id = schedule_id
        self._guessed.update(entries)
        await self._refresh(entries)

    async def step(self) -> float:
        if self._survey_at <= time.monotonic():
            await self.link.persist(self._survey)
            await self._claim_requests()
        now = self.runtime.clock.now()
        due = self.agenda.take_due(now)
        if any(isinstance(plan, Gap) for _, plan in due):
            await self._write_off(due)
            due = self.agenda.take_due(now)
        offers = []
        for entry, plan in due:
            if isinstance(plan, Offer) and not self.stopping:
                offers.append(plan)
            else:
                self.agenda.expect(entry, entry.settled)
        if offers:
            await self._claim(offers, now)
        next_due = self.agenda.next_due()
        return min(self._survey_at, self.runtime.clock.monotonic_at(next_due) if next_due else math.inf)

    async def _claim(self, offers: list[Offer], planned_at: datetime) -> None:
        async def attempt(repeated: bool) -> list[State]:
            asked_at, valid_until = time.monotonic(), None if repeated else planned_at + _OFFER_LIFETIME
            states = await claims.claim(self.link, self.claimant(lease), offers, valid_until)
            if states:
                self.runtime.clock.observe(states[-1].now, asked_at)
            return states

        with Lease(self.runtime.keeper, "cron_tasks") as lease:
            states = await self.link.persist(attempt)
            won = {state.schedule_id: state.run_id for state in states if state.won}
            line = []
            for offer in (offer for offer in offers if offer.schedule_id in won):
                turn = self._turn(lease, self._by_schedule[offer.schedule_id], offer.tick, won[offer.schedule_id])
                if offer.in_line:
                    line.append(turn)
                else:
                    self._runner.start(turn)
        if line:
            self._lines.add(Line(line, self.runtime.clock, self._runner.start))
        if self.stopping:
            self.stop_claiming()
        await self._learn(states)

    async def _claim_requests(self) -> None:
        atomic = {entry.task_id: entry.task.atomic for entry in self._requested if not entry.held_here}
        if not atomic or self.stopping:
            return
        with Lease(self.runtime.keeper, "cron_tasks") as lease:
            claimant = self.claimant(lease)
            for run in await self.link.persist(lambda _: claims.claim_requests(self.link, claimant, atomic)):
                turn = self._turn(lease, self._by_task[run.task_id], run.tick, run.run_id)
                turn.requested = True
                self._runner.start(turn)
                del atomic[run.task_id]
        if atomic:  # Another replica has these, and might die with them.
            self._survey_at = min(self._survey_at, time.monotonic() + claimant.lease.total_seconds())

    def _turn(self, lease: Lease, entry: Entry, tick: datetime, run_id: int | None) -> Turn:
        entry.held_here, entry.due_at = True, None
        return Turn(entry, tick, lease.hold(entry.task_id), run_id)

    def _released(self, turn: Turn) -> None:
        entry = turn.entry
        entry.held_here = False
        if turn.run_id and not turn.requested:
            entry.settled = entry.confirmed = turn.tick
            self._guessed.discard(entry)
        self.agenda.expect(entry, entry.settled)
        if entry in self._requested or entry in self._guessed:
            self.hear()
        elif entry.due_at == self.agenda.next_due():
            self.alarm.ring()

    async def _write_off(self, due: list[tuple[Entry, Offer | Gap]]) -> None:
        gaps = {entry: plan for entry, plan in due if isinstance(plan, Gap)}
        for entry, _ in due:
            self.agenda.expect(entry, entry.settled)
        missed = await self.link.persist(lambda _: claims.miss(self.link, self.runtime.name, list(gaps.values())))
        self.runtime.announcer.announce_rows(missed)
        await self.link.persist(lambda _: self._refresh(list(gaps)))

    async def _survey(self, _repeated: bool) -> None:
        runtime, asked_at = self.runtime, time.monotonic()
        self._survey_at = asked_at + self.poll_seconds()
        reap, lease = not self.link.grace_left(), runtime.settings.lease
        survey = await tasks.survey(self.link, self.id, self._lifetime(), reap=reap, lease=lease)
        if survey is None or len(self._by_schedule) < len(self.agenda.entries):
            await self.join()
            self.hear()
            return
        runtime.clock.observe(survey.now, asked_at)
        self._watch(survey.next_expiry)
        if survey.reaped:
            runtime.announcer.announce_rows(await runs.by_id(self.link, survey.reaped))
        await self._refresh(list(self._guessed))
        self._requested = {self._by_task[task_id] for task_id in survey.requested if task_id in self._by_task}
        for name in set(survey.unserved) - self._unserved:
            log.warning("Job %r is due, and no live worker knows it. Start one: elements worker index:app", name)
        self._unserved = set(survey.unserved)

    async def _refresh(self, entries: list[Entry]) -> None:
        if ids := [entry.schedule_id for entry in entries if not entry.held_here]:
            asked_at = time.monotonic()
            if states := await claims.states(self.link, ids):
                self.runtime.clock.observe(states[-1].now, asked_at)
            await self._learn(states)

    async def _learn(self, states: list[State]) -> None:
        """Puts the tasks that are not held here back on the agenda."""
        overtaken = []
        for state in states:
            entry = self._by_schedule[state.schedule_id]
            if state.won or entry.held_here:
                continue
            entry.task_id, self._by_task[state.task_id] = state.task_id, entry
            if state.overtaken and entry.confirmed and (ticks := entry.ticks_before(entry.confirmed, state.settled)):
                overtaken.append((entry.task.name, ticks))
            entry.confirmed = settled = state.settled
            self._guessed.discard(entry)
            if state.lease_until or state.paused or state.requested:
                # What is due now is somebody else's business. If they fail, a survey finds out.
                settled = max(settled, latest_tick(entry.schedule, state.now) or settled)
                if not state.paused:
                    self._guessed.add(entry)
                self._watch(state.lease_until)
                if state.requested and not state.lease_until and entry not in self._requested and not state.paused:
                    self.hear()
            self.agenda.expect(entry, settled)
        for name, ticks in overtaken:
            await self._miss_overtaken(name, ticks)

    async def _miss_overtaken(self, name: str, ticks: list[datetime]) -> None:
        link, replica = self.link, self.runtime.name
        missed = await link.persist(lambda _: claims.miss_overtaken(link, replica, name, ticks, _OVERTAKEN))
        self.runtime.announcer.announce_rows(missed)

    def _watch(self, expiry: datetime | None) -> None:
        if expiry:
            self._survey_at = min(self._survey_at, self.reap_time(self.runtime.clock.monotonic_at(expiry)))

    def _lifetime(self) -> timedelta:
        """How long a replica counts as alive after a survey."""
        return timedelta(seconds=self.poll_seconds()) + self.runtime.settings.lease
