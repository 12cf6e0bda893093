"""`self.context`: what a running job knows of itself, and what it can do besides steps and timers."""

from collections.abc import Coroutine, Iterable
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Literal, TypeVar, overload

from elements_cron.jobs.declaring.model import JobModel
from elements_cron.jobs.declaring.typed import Returning
from elements_cron.jobs.errors import ChildFailed, bad_input
from elements_cron.jobs.finding.directory import checked_turns
from elements_cron.jobs.running.children import gather
from elements_cron.jobs.running.claim import Claim
from elements_cron.jobs.running.journal import Journal
from elements_cron.jobs.running.progress import Progress
from elements_cron.jobs.running.triggers import Triggers
from elements_cron.jobs.serializing import dump_data
from elements_cron.jobs.signals import Signal, signal_names
from elements_cron.jobs.streams.writer import event_text
from elements_cron.jobs.timer import TimerRecord, fired_for, instant
from elements_cron.runtime.calls.calling import must_be_awaited
from elements_cron.runtime.runtime import State
from elements_cron.runtime.tick import Tick
from elements_cron.schedule import load_zone
from elements_cron.store.jobs import records
from elements_cron.store.jobs.records import Memory

T = TypeVar("T")


class JobContext:
    """`attempt` counts from 1. `state` is the app's lifespan state. `signal` began this turn, if one did."""

    def __init__(
        self,
        job: JobModel,
        claim: Claim,
        journal: Journal,
        triggers: Triggers,
        progress: Progress,
        signal: Signal | None,
    ) -> None:
        self.id = claim.failure["id"] if claim.failure else claim.job.id
        self.attempt = claim.job.attempts
        self.version = claim.job.history.version or claim.job.version
        self.state: State = claim.execution.runtime.state
        self.signal = signal
        self._job = job
        self._claim = claim
        self._journal = journal
        self._triggers = triggers
        self._progress = progress

    def __repr__(self) -> str:
        return f"JobContext(id={self.id}, attempt={self.attempt})"

    @cached_property
    def tick(self) -> Tick | None:
        """The tick that enqueued it, if the job is declared as a task."""
        if not (told := self._claim.job.history.task_tick):
            return None
        scheduled_at = instant(told["at"]).astimezone(load_zone(told["zone"]))
        return Tick(told["name"], scheduled_at, told["idempotency_key"], self.state)

    @cached_property
    def idempotency_key(self) -> str:
        """The same through retries, and different for each turn and each fresh start."""
        job = self._claim.job
        wake = job.history.wake or {}
        # Named by what caused the turn, not by a count, since a failover can wind counts and ids back.
        if "timer" in wake:
            cause = f"timer {wake.get('name')!r} {fired_for(wake).astimezone(UTC).isoformat()}"
        elif wake:
            cause = f"signal {wake['signal']} {instant(wake['at']).isoformat()}"
        else:
            cause = "start"
        claim, make_key = self._claim, self._claim.execution.runtime.idempotency_key
        if not (tick := self.tick) or claim.failure:
            return make_key(f"turn of job {job.id} {job.name}\n{claim.restart}\n{cause}", job.created_at)
        if wake or claim.retried_afresh:
            return make_key(f"{tick.idempotency_key}\n{claim.retried_afresh}\n{cause}", tick.scheduled_at)
        return tick.idempotency_key

    @property
    def cancelled(self) -> bool:
        """True once the attempt should stop: the job was cancelled, timed out, or is no longer this worker's."""
        return self._claim.execution.stopped is not None or self._claim.hold.gone

    @property
    def now(self) -> datetime:
        """By Postgres's clock, or the harness's."""
        return self._claim.execution.runtime.clock.now()

    @overload
    async def gather(
        self, jobs: Iterable[Returning[Coroutine[Any, Any, T]]], return_exceptions: Literal[False] = False
    ) -> list[T]: ...
    @overload
    async def gather(
        self, jobs: Iterable[Returning[Coroutine[Any, Any, T]]], return_exceptions: bool
    ) -> list[T | ChildFailed]: ...
    @overload
    async def gather(self, jobs: Iterable[Returning[T]], return_exceptions: Literal[False] = False) -> list[T]: ...
    @overload
    async def gather(self, jobs: Iterable[Returning[T]], return_exceptions: bool) -> list[T | ChildFailed]: ...
    @must_be_awaited
    async def gather(self, jobs: Iterable[Any], return_exceptions: bool = False) -> list[Any]:
        """Enqueues the jobs once, sleeps until all have finished, and returns their results in order."""
        return await gather(self._claim, self._journal, self._job, jobs, return_exceptions)

    @must_be_awaited
    async def progress(self, done: float, total: float | None = None, note: str | None = None) -> None:
        """Shows how far the job has got. Cheap enough for a tight loop."""
        self.progress_sync(done, total, note)
        await self._progress.let_out()

    def progress_sync(self, done: float, total: float | None = None, note: str | None = None) -> None:
        """`progress` for a plain `run`."""
        self._progress.report(done, total, note)

    @must_be_awaited
    async def emit(self, data: object) -> None:
        """Appends a JSON value to the job's stream: once, however often `run` starts again."""
        if not self._claim.rehearsal:
            await self._journal.open_stream().emit(event_text(data))

    def emit_sync(self, data: object) -> None:
        """`emit` for a plain function."""
        if not self._claim.rehearsal:
            self._journal.open_stream().emit_sync(event_text(data))

    async def timers(self) -> list[TimerRecord]:
        """The timers that will fire again, the soonest first."""
        return self._triggers.timers()

    @must_be_awaited
    async def listen(self, signal: str | Iterable[str] | None) -> None:
        """Keeps the job alive between turns, and has each signal of these names begin one. None ends that."""
        with bad_input("listen"):
            names = None if signal is None else signal_names(signal)
        await self._triggers.listen(names)

    @must_be_awaited
    async def remember(self, data: object) -> None:
        """Adds a JSON value to the job's memory: once, however often `run` starts again."""
        if self._claim.failure:
            self._journal.fail("on_failure can't add to the job's memory. Keep it in a table of yours, in a step.")
        try:
            await self._journal.remember(lambda: dump_data("The data", data))
        except ValueError as error:
            self._journal.fail(f"remember(): {error}")

    async def recall(self, turns: int | None = None) -> list[Memory]:
        """What earlier turns remembered, oldest first: all of them, or the last so many that remembered anything."""
        with bad_input("recall"):
            checked_turns(turns)
        before = None if self._claim.failure else self._claim.job.turn
        return await self._claim.fenced(lambda session: records.memories(session, self.id, turns=turns, before=before))
