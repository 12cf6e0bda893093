"""Keeping a replica's agenda true to the database, with as few statements as will do."""

import time
from datetime import datetime, timedelta

from elements_cron.runtime.clock import AT_ONCE
from elements_cron.runtime.runs.service import Service
from elements_cron.store.ticks import claims, runs, tasks
from elements_cron.store.ticks.claims import ClaimRow
from elements_cron.ticker.agenda import Agenda, AgendaItem
from elements_cron.ticker.claimed import ClaimedTick
from elements_cron.ticker.unserved import UnservedWarnings

_OVERTAKEN = "A replica with another schedule for this task took a later tick first."


class Outlook:
    """A replica that loses a tick guesses that the winner will run it. A survey checks each such guess."""

    def __init__(self, ticker: Service, agenda: Agenda, declared: list[AgendaItem]) -> None:
        self.by_schedule: dict[int, AgendaItem] = {}
        self.by_task: dict[int, AgendaItem] = {}
        self.requested: set[AgendaItem] = set()
        self.survey_at = AT_ONCE
        self.unserved = UnservedWarnings(ticker)
        self._ticker = ticker
        self._runtime = ticker.runtime
        self._link = ticker.link
        self._agenda = agenda
        self._declared = declared
        self._registered = False
        self._guessed: set[AgendaItem] = set()

    async def register(self) -> None:
        declarations = [item.declaration() for item in self._declared]
        ids = await tasks.register(self._link, self._ticker.id, self._runtime.name, self._lifetime(), declarations)
        self.by_schedule = {
            schedule_id: item
            for schedule_id, item in zip(ids, self._declared, strict=True)
            if not item.task.every_replica
        }
        for schedule_id, item in self.by_schedule.items():
            item.schedule_id = schedule_id
        self._registered = True
        self._guessed.update(self.by_schedule.values())
        await self.refresh(list(self.by_schedule.values()))

    async def survey(self) -> None:
        runtime, asked_at = self._runtime, time.monotonic()
        self.survey_at = asked_at + self._ticker.poll_seconds()
        reap, lease = not (self._link.grace_left() or runtime.keeper.overdue()), runtime.settings.lease
        survey = await tasks.survey(self._link, self._ticker.id, self._lifetime(), reap=reap, lease=lease)
        if survey is None or not self._registered:
            await self.register()
            self.survey_at = AT_ONCE
            return
        runtime.clock.observe(survey.now, asked_at)
        self.watch(survey.next_expiry)
        if survey.reaped:
            runtime.announcer.announce_rows(await runs.by_id(self._link, survey.reaped))
        self.requested = {self.by_task[task_id] for task_id in survey.requested if task_id in self.by_task}
        await self.refresh(list(self._guessed))
        self.unserved.notice(survey.unserved)

    async def refresh(self, items: list[AgendaItem]) -> None:
        if ids := [item.schedule_id for item in items if not item.claimed_here]:
            asked_at = time.monotonic()
            if rows := await claims.read(self._link, ids):
                self._runtime.clock.observe(rows[-1].now, asked_at)
            await self.learn(rows)

    async def learn(self, rows: list[ClaimRow]) -> None:
        """Puts the tasks that are not claimed here back on the agenda."""
        overtaken = []
        self.watch(min((row.lease_until for row in rows if row.lease_until and self._elsewhere(row)), default=None))
        for row in rows:
            item = self.by_schedule[row.schedule_id]
            # In a deploy, another schedule of this task may have moved its last tick past ours, even if we won.
            unseen_since = item.confirmed if row.rivalled and not row.paused else None
            if unseen_since and (ticks := item.ticks_before(unseen_since, row.settled)):
                overtaken.append((item.task.name, ticks))
            if not self._elsewhere(row):
                continue
            item.task_id, self.by_task[row.task_id] = row.task_id, item
            item.confirmed = row.settled
            self._agenda.expect(item, self._settled_for_us(item, row))
        for name, ticks in overtaken:
            await self._miss_overtaken(name, ticks)

    def released(self, claimed: ClaimedTick) -> None:
        item = claimed.item
        item.claimed_here = False
        if claimed.run_id and not claimed.requested:
            item.settled = item.confirmed = claimed.tick
            self._guessed.discard(item)
        self._agenda.expect(item, item.settled)
        if item in self.requested or item in self._guessed:
            self.survey_at = AT_ONCE

    def watch(self, expiry: datetime | None) -> None:
        """Surveys when this lease ends, in case its owner has died."""
        if expiry:
            self.survey_at = min(self.survey_at, self._ticker.reap_time(self._runtime.clock.monotonic_at(expiry)))

    def _elsewhere(self, row: ClaimRow) -> bool:
        return not (row.won or self.by_schedule[row.schedule_id].claimed_here)

    def _settled_for_us(self, item: AgendaItem, row: ClaimRow) -> datetime:
        self._guessed.discard(item)
        if not (row.lease_until or row.paused or row.requested):
            return row.settled
        # A survey must check that the other replica ran these ticks. A paused task's are skipped when it is resumed.
        if not row.paused:
            self._guessed.add(item)
            if not row.lease_until and item not in self.requested:
                self.survey_at = AT_ONCE
        return max(row.settled, item.latest_due(row.now))

    async def _miss_overtaken(self, name: str, ticks: list[datetime]) -> None:
        link, replica = self._link, self._runtime.name
        missed = await link.persist(lambda _: claims.miss_overtaken(link, replica, name, ticks, _OVERTAKEN))
        self._runtime.announcer.announce_rows(missed)

    def _lifetime(self) -> timedelta:
        """How long a replica counts as alive after a survey."""
        return timedelta(seconds=self._ticker.poll_seconds()) + self._runtime.settings.lease
