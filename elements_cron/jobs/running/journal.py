"""What one turn has saved. `run` starts from the top after each wait and retry, and this replays what is done."""

import asyncio
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

from elements_cron.jobs import carrying
from elements_cron.jobs.errors import JobFailed, Mismatch, Rehearsed, StepMustRetry, Suspension
from elements_cron.jobs.running.claim import Claim
from elements_cron.jobs.steps.flight import LONGEST_SILENCE, Flight
from elements_cron.jobs.steps.replay import Replay
from elements_cron.jobs.streams.writer import StreamWriter
from elements_cron.runtime import scope
from elements_cron.runtime.containment.tasks import Branches, current_task
from elements_cron.runtime.runs.ending import Unwinding
from elements_cron.store.jobs import journal
from elements_cron.store.jobs.attempts import MOST_BYTES
from elements_cron.store.jobs.journal import Content, Entry, EntryHeader, Note, Receipt

MOST_ENTRIES = 10_000
SWALLOWED = (
    "wait() was caught and not raised again, so the job went on without waiting. "
    "Catch `Exception`, not `BaseException`, and use neither a bare `except:` nor a `return` in `finally:`."
)
ANYWAY = "A retry with anyway=True runs every call that has no saved result, so check first that none is done twice."
_CHANGED = (
    "The job's code changed while it was waiting, or something outside steps decided otherwise this time. "
    "Put the old steps back and retry it, or schedule it anew."
)
_LAMBDAS = " A lambda goes by the names that it uses, so give step() a named function, whose body may change freely."

# Set in `run` and in its *branches*, which are the asyncio tasks that it starts. Not set inside their steps.
IN_RUN: ContextVar["Journal | None"] = ContextVar("elements_cron journal", default=None)
_BRANCHES_MAY_WAIT = ContextVar("elements_cron branches may wait", default=False)


def running_journal() -> "Journal":
    journal = IN_RUN.get()
    assert journal
    return journal


@contextmanager
def branches_may_wait() -> Iterator[None]:
    """Allows `wait` outside `run`'s own task, for a library that runs one thing at a time in tasks of its own."""
    token = _BRANCHES_MAY_WAIT.set(True)
    try:
        yield
    finally:
        _BRANCHES_MAY_WAIT.reset(token)


class RaisedFailure(NamedTuple):
    """A saved failure that has been raised in `run`.

    `original` is the step's own exception, unless this is a replay.
    """

    error: BaseException
    entry: Entry
    original: BaseException | None = None


class Retry(NamedTuple):
    """A step that is to be tried again. It has no `error` if it asked for that with `RetryLater`."""

    position: int
    reason: str
    due: datetime
    error: BaseException | None


class Journal:
    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self.began = time.time()
        self.verdict: BaseException | None = None  # The exception that ends the attempt, even if `run` catches it.
        self.length = claim.job.history.journal_length
        self.has_advanced = False
        self.is_over = False
        self.main: asyncio.Task[Any] | None = None
        self.cancelled_main = False
        self.branches = Branches()
        self.retries: list[Retry] = []
        self.raised: dict[int, RaisedFailure] = {}  # By the error's id.
        self._entries: Sequence[Entry] = ()
        self._results: dict[int, str] = {}
        self.stream: StreamWriter | None = None
        self._is_at_checkpoint = False
        self._calls = 0
        self._counting = threading.Lock()  # A plain `run` and its threads may schedule jobs.

    @cached_property
    def replay(self) -> Replay:
        entries, self._entries = self._entries, ()
        return Replay(entries)

    @cached_property
    def flight(self) -> Flight:
        return Flight(self.main, self.branches, self.replay.has_unread_before)

    def with_carried(self, digest: str) -> str:
        return carrying.with_changes(digest, self.claim.execution.runtime.settings.carry)

    def open_stream(self) -> StreamWriter:
        with self._counting:
            self.stream = self.stream or StreamWriter(self.claim)
            return self.stream

    async def load(self) -> None:
        job = self.claim.job
        self._entries = await self.claim.fenced(lambda session: journal.entries(session, job.id, job.turn, self.length))

    async def result_of(self, entry: Entry) -> str | None:
        """The entry's result. One that `load` left out for its size is fetched now, together with the next few."""
        if entry.result is not None or entry.size is None:
            return entry.result
        if entry.position not in self._results:
            job, wanted, size = self.claim.job, [entry.position], entry.size
            for later in self.replay.unread.values():
                if later.result is None and later.size and later.position not in self._results:
                    if (size := size + later.size) > MOST_BYTES:
                        break
                    wanted.append(later.position)
            read = await self.claim.fenced(lambda session: journal.results(session, job.id, job.turn, wanted))
            self._results |= read
        return self._results.pop(entry.position)

    async def next(self, kind: str, name: str, method: str | None = None) -> Entry | None:
        """The saved entry of a wait or a memory, which go by their order. None if the call is new."""
        self.begin_call(method or kind)
        if entry := self.replay.find(kind, name):
            if not (is_waived := self.claim.job.history.waives("mismatch")):
                await self.flight.let_others_finish(lambda: self.replay.first_unread() is not entry)
            if is_waived or self.replay.first_unread() is entry:
                return self.take(entry)
        await self.refuse_unread(f"{kind}({name})")
        return None

    def begin_call(self, method: str) -> None:
        self.check_verdict()
        if IN_RUN.get() is not self:
            self.fail(f"{method}() can't be used inside another step. Call it from run(), not inside a step.")
        if scope.current().transaction and not self.claim.rehearsal:
            self.fail(f"{method}() can't be used inside transaction(). Open the transaction inside a step.")
        if method != "step" and asyncio.current_task() is not self.main and not _BRANCHES_MAY_WAIT.get():
            self.fail(
                f"{method}() can't be used inside gather() or another asyncio task, where only steps can. "
                "Call it from run() itself, or make that branch a child job."
            )
        if self.stream and asyncio.current_task() is self.main:
            may_sleep = method in ("wait", "context.gather")
            self._is_at_checkpoint = may_sleep or all(task.done() for task in self.branches)
        self._calls += 1
        if self._calls > MOST_ENTRIES:
            self.fail(
                f"This turn has more than {MOST_ENTRIES:,} steps and waits. To repeat without end, use self.cron(), "
                "which starts each turn with an empty journal."
            )

    def take(self, entry: Entry) -> Entry:
        self.replay.take(entry)
        if self.stream:
            self._tell_stream(self.stream, entry.position)
        if not self.replay.unread:
            self.end_rehearsal()
        return entry

    async def refuse_unread(self, call: str, why: str | None = None) -> None:
        """Fails with `Mismatch` if the replay has skipped a saved entry.

        Called before anything new is done. `why` is the explanation to give if that entry has the same name as the
        call.
        """
        if not self.replay.unread or self.claim.job.history.waives("mismatch"):
            return
        if not await self.flight.let_others_finish(self.replay.first_unread):
            self.give_up_on_branch()
        if saved := self.replay.first_unread():
            recorded = f"{saved.kind}({saved.name})"
            if not (why and call in (recorded, f"{saved.kind}()")):
                why = f"and the code now calls {call}. {_CHANGED}{_LAMBDAS * saved.name.startswith('lambda: ')}"
            self.end(
                Mismatch(f"Journal mismatch at entry {saved.position + 1}: it recorded {recorded}, {why} {ANYWAY}")
            )

    def give_up_on_branch(self) -> NoReturn:
        self.end(
            RuntimeError(
                f"A task that run() started has come to no step for {LONGEST_SILENCE:.0f} s, and the replay must know "
                "which saved results are that task's. Do slow work inside steps."
            )
        )

    def new_position(self) -> int:
        self.end_rehearsal()
        with self._counting:
            position, self.length = self.length, self.length + 1
        if self.stream:
            self._tell_stream(self.stream, position)
        return position

    def _tell_stream(self, stream: StreamWriter, position: int) -> None:
        is_main = current_task() is self.main
        stream.reach(position, is_checkpoint=is_main and self._is_at_checkpoint)
        self._is_at_checkpoint &= not is_main

    def header(self, position: int) -> EntryHeader:
        return EntryHeader(self.claim.job.turn, position, self.claim.options.version, self.claim.shape)

    def note(self, position: int, kind: str, name: str, content: Content) -> Note:
        claim = self.claim
        return {
            "id": claim.job.id,
            "token": claim.hold.lease.text,
            "turn": claim.job.turn,
            "position": position,
            "kind": kind,
            "name": name,
            "version": claim.options.version,
            "shape": claim.shape,
            **content,  # type: ignore[typeddict-item]
        }

    async def save(self, position: int, kind: str, name: str, content: Content) -> Receipt:
        if self.stream:
            await self.stream.flush()
        note, size = self.note(position, kind, name, content), len(content.get("result", ""))
        receipt: Receipt = await self.claim.fenced(lambda _: self.claim.notes.add(note, size))
        self.has_advanced |= content.get("status") != "retrying"
        return receipt

    async def remember(self, dump: Callable[[], str]) -> None:
        if not await self.next("memory", "", "context.remember"):
            text = dump()
            await self.save(self.new_position(), "memory", "", {"result": text})

    async def suspend(self, until: datetime | None, reason: str | None, affinity: bool) -> NoReturn:
        assert until
        await self._land()
        self.end(self._retry() if self.retries else Suspension(until, reason, affinity))

    async def land_and_retry(self) -> NoReturn:
        await self._land()
        self.end(self._retry())

    async def _land(self) -> None:
        """Lets the steps that are in flight finish and be saved."""
        if self.branches:
            await self.flight.let_tasks_run()
            await self.flight.landed()
            await self.flight.pass_failures(self.length)

    def _retry(self) -> Unwinding:
        """The job comes back when the last of those steps is due."""
        due = max(retry.due for retry in self.retries)
        if errors := [retry.error for retry in sorted(self.retries) if retry.error is not None]:
            return StepMustRetry(errors[0], max(due - self.claim.execution.runtime.clock.now(), timedelta()))
        return Suspension(due, min(self.retries).reason, affinity=False, to_retry=True)

    def end_rehearsal(self) -> None:
        if self.claim.rehearsal:
            self.end(Rehearsed())

    def fail(self, message: str) -> NoReturn:
        self.end(JobFailed(message))

    def end(self, verdict: BaseException) -> NoReturn:
        self.verdict = self.verdict or verdict
        if not isinstance(self.verdict, Unwinding) or current_task() is self.main:
            raise self.verdict from self.verdict.__cause__
        # Raised in another task, it could reach `run` as a value of `gather(return_exceptions=True)`. So `run` is
        # cancelled.
        if self.main and not (self.cancelled_main or self.is_over or current_task() is None):
            self.cancelled_main = self.main.cancel()
        raise asyncio.CancelledError

    def check_verdict(self) -> None:
        if self.is_over or self.claim.execution.stopped:  # Nothing more could be saved.
            raise asyncio.CancelledError
        if self.verdict:
            is_in_run_itself = asyncio.current_task() is self.main and not self.cancelled_main
            if self.is_waiting and is_in_run_itself and not _is_unwinding(self.verdict):
                self.verdict = JobFailed(SWALLOWED)
            self.end(self.verdict)

    @property
    def is_waiting(self) -> bool:
        return isinstance(self.verdict, Suspension) and not self.retries


def _is_unwinding(suspension: BaseException | None) -> bool:
    """Whether `run` is on its way out for this wait. A step in a `finally` block must not run at each wait."""
    error = sys.exception()
    while error and error is not suspension:
        if isinstance(error, BaseExceptionGroup) and error.subgroup(Suspension):
            return True
        error = error.__context__
    return error is suspension
