"""Setting what begins a job's next turns: its timers, and the signals that it listens for."""

import asyncio
from datetime import UTC, datetime

from elements_cron.jobs.errors import JobFailed, bad_input
from elements_cron.jobs.running.claim import Claim
from elements_cron.jobs.timer import Spec, Timer, TimerRecord, has_ended, timers_of
from elements_cron.runtime import scope
from elements_cron.store.jobs import journal
from elements_cron.store.jobs.phases import NEVER
from elements_cron.store.text import checked

MOST_TIMERS = 100
_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)


class Triggers:
    def __init__(self, claim: Claim) -> None:
        self._claim = claim
        self._changing = asyncio.Lock()

    def timers(self) -> list[TimerRecord]:
        """Those that will fire again, the soonest first."""
        live = [
            TimerRecord(
                name or None,
                timer.spec["reason"],
                timer.spec["description"],
                timer.due.astimezone(timer.zone),
                timer.fires,
                timer.spec["max_fires"],
            )
            for name, timer in timers_of(self._claim.job.history).items()
            if timer.due and timer.due < NEVER
        ]
        return sorted(live, key=lambda timer: (timer.next_at.timestamp(), timer.name or ""))

    async def arm(self, name: str | None, spec: Spec | None) -> None:
        """With no `spec`, ends the timer."""
        if not self._may_change():
            return
        if name is not None:
            with bad_input("cron"):
                checked("A timer's name", name)
        async with self._changing:
            claim, name = self._claim, name or ""
            present = {timer["name"]: timer["spec"] for timer in claim.job.history.timers or ()}
            if spec == present.get(name) or (spec and name in present and self._is_for_the_past()):
                return
            if spec:
                self._refuse_past_instant(spec)
            evicted = self._make_room(name) if spec and present else []
            owed = self._owed_from(name) if spec and name in present else None
            claim.job = await claim.fenced(lambda session: journal.arm(session, claim.fence, name, spec, evicted, owed))

    async def listen(self, names: list[str] | None, spacing: float | None = None) -> None:
        """With `spacing`, a timer's turn is put off until that many seconds after the last."""
        if not self._may_change():
            return
        async with self._changing:
            claim = self._claim
            if (names, spacing) != (claim.job.history.listens, claim.job.history.spacing):
                claim.job = await claim.fenced(lambda session: journal.listen(session, claim.fence, names, spacing))

    def _refuse_past_instant(self, spec: Spec) -> None:
        """A single instant in the past would never fire, yet the job would succeed. A repeating schedule may end."""
        ever = Timer(spec, _LONG_AGO)
        only = None if spec["seconds"] else ever.tick_after(_LONG_AGO)
        if only and only <= self._claim.execution.runtime.clock.now() and not ever.tick_after(only):
            raise JobFailed(f"cron_at(): {has_ended(spec)}")

    def _is_for_the_past(self) -> bool:
        """Whether an old turn is being retried. It may have older fields, and must not undo a later turn's timer."""
        history = self._claim.job.history
        return history.overtaken or "retried" in (history.wake or ())

    def _owed_from(self, name: str) -> datetime | None:
        timer = timers_of(self._claim.job.history)[name]
        return timer.tick or timer.due if timer.runs_all(self._claim.options.catch_up) else None

    def _make_room(self, name: str) -> list[str]:
        """The ended timers to forget. The latest are kept, so that setting one of them again does not restart it."""
        others = {other: timer for other, timer in timers_of(self._claim.job.history).items() if other != name}
        if sum(timer.due != NEVER for timer in others.values()) >= MOST_TIMERS:
            raise JobFailed(f"This job has {MOST_TIMERS} timers, which is the limit. End one with cancel_cron(name).")
        spent = sorted((timer.armed_at, other) for other, timer in others.items() if other and timer.due == NEVER)
        return [other for _, other in spent[:-MOST_TIMERS]]

    def _may_change(self) -> bool:
        if self._claim.rehearsal:
            return False
        if self._claim.failure:
            raise JobFailed("on_failure can't change the job's timers. To end the job, call cron.jobs.cancel(id).")
        if scope.current().transaction:
            raise JobFailed("A timer is saved at once, so it can't be changed inside transaction(). Move it out.")
        return True
