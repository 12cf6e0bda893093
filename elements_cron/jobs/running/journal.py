"""The steps and waits of one turn. `run` starts from the top after each wait, and this replays what is done."""

import asyncio
import functools
import sys
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, NamedTuple, NoReturn

from elements_cron.jobs.errors import JobFailed, Suspension
from elements_cron.jobs.running.claim import Claim
from elements_cron.jobs.serializing import ResultCodec
from elements_cron.jobs.signals import Signal, signal_in
from elements_cron.runtime import scope
from elements_cron.runtime.calls.calling import call
from elements_cron.store.jobs import journal
from elements_cron.store.jobs.journal import Cursor, Entry, Note

MOST_ENTRIES = 10_000
SWALLOWED = (
    "wait() was caught and not raised again, so the job went on without waiting. "
    "Catch `Exception`, not `BaseException`, and use neither a bare `except:` nor a `return` in `finally:`."
)
_TIMEOUT_INSIDE = "To carry on after a timeout, put the timeout inside the step and return a result."
_CHANGED = "The job's code changed while it was waiting. Put the old steps back and retry it, or schedule it anew."
_LAMBDAS = " A lambda goes by the names that it uses, so give step() a named function, whose body may change freely."
_MOST_NAMED = 10


class FailedGather(NamedTuple):
    """The latest gather that had failed children. `raised` is False with `return_exceptions=True`."""

    position: int
    children: set[int]
    raised: bool


class Journal:
    def __init__(self, claim: Claim) -> None:
        # Whatever is set here ends the attempt, even if the job catches it.
        self.verdict: BaseException | None = None
        self.failed_gather: FailedGather | None = None
        self._claim = claim
        self._length = claim.job.history.journal_length
        self._page: list[Entry] = []  # The next entry is its last.
        self._position = 0
        self._in_step = False

    async def step(self, function: Callable[..., Any], args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if not callable(function):
            self.fail("step() takes a function and its arguments. Write step(send, rep), not step(send(rep)).")
        name = _name_of(function)
        saved = await self.next("step", name)
        try:
            codec = ResultCodec(function)
            if saved:
                return codec.load(saved.result or "null")
        except ValueError as error:
            self.fail(f"The result of step {name} can't be restored: {error}")
        execution = self._claim.execution
        self._in_step, unawaited_before, began = True, set(execution.unawaited()), time.monotonic()
        try:
            result = await call(function, *args, **keywords)
            # Once the step is saved, no retry would come back to a call that it dropped.
            await execution.refuse_unawaited(besides=unawaited_before)
            try:
                text = codec.dump(result)
                restored = codec.load(text)
            except ValueError as error:
                self.fail(f"The result of step {name} can't be saved as JSON: {error}")
            await self.append(Entry("step", name, text), took=time.monotonic() - began)
        except BaseException as error:
            if isinstance(error, asyncio.CancelledError) and not execution.stopped and not self.verdict:
                self.verdict = RuntimeError(f"Step {name} was cancelled before it finished. {_TIMEOUT_INSIDE}")
                self.verdict.__cause__ = error
            self.verdict = self.verdict or error
            raise
        finally:
            self._in_step = False
        return restored

    async def wait(self, read_end: Callable[[], timedelta | datetime], reason: str | None, affinity: bool) -> None:
        """Only a new wait's end is read: on a replay, `deadline - now` has turned negative."""
        if saved := await self.next("wait", ""):
            if saved.until and saved.until <= self._claim.claimed_at:
                return
        elif isinstance(end := read_end(), datetime):
            saved = await self.append(Entry("wait", "", until=end))
        else:
            saved = await self.append(Entry("wait", ""), seconds=end.total_seconds())
        self.suspend(saved, reason, affinity)

    async def wait_for_signal(
        self, names: list[str], read_end: Callable[[], timedelta | datetime | None], reason: str | None, affinity: bool
    ) -> Signal | None:
        saved = await self.next("signal", ", ".join(names), "wait")
        if saved is None or saved.is_open:
            end = None if saved else read_end()
            instant = end if isinstance(end, datetime) else None
            seconds = end.total_seconds() if isinstance(end, timedelta) else None
            saved = await self._claim.fenced(
                lambda session: journal.await_signal(session, self._claim.fence, self.cursor, names, instant, seconds)
            )
        if saved.is_open:
            self.suspend(saved, reason, affinity)
        return signal_in(saved.result)

    async def opening_signal(self) -> Signal | None:
        """A signal that begins a turn is its first entry."""
        self._position = 1
        return signal_in((await self._read(0)).result)

    async def unread(self) -> str | None:
        """The saved entries that `run` has not come to, in words."""
        if (count := self._length - self._position) <= 0:
            return None
        positions = range(self._position, self._position + min(count, _MOST_NAMED))
        words = ", ".join([f"{entry.kind}({entry.name})" for at in positions if (entry := await self._read(at))])
        return words + (f" and {count - _MOST_NAMED:,} more" if count > _MOST_NAMED else "")

    def gather_to_retry(self) -> FailedGather | None:
        """A retry goes back to that gather and drops the entries after it, which is safe only for some of them.

        They must all be steps or waits with which this attempt answered the gather's `ChildFailed`.
        """
        return self.failed_gather if self._position >= self._length else None

    @property
    def cursor(self) -> Cursor:
        """Of the entry that `next` came to last."""
        return Cursor(self._claim.job.turn, self._position - 1, self._claim.options.version)

    async def next(self, kind: str, name: str | None, method: str | None = None) -> Entry | None:
        """Moves on to the next entry, and returns it if it is saved. With no `name`, any entry of the kind fits."""
        self._check_allowed(method or kind)
        self._position += 1
        if self.failed_gather and not (self.failed_gather.raised and kind in ("step", "wait")):
            self.failed_gather = None
        if self._position > MOST_ENTRIES:
            self.fail(
                f"This turn has more than {MOST_ENTRIES:,} steps and waits. To repeat without end, use self.cron(), "
                "which starts each turn with an empty journal."
            )
        if self._position > self._length:
            return None
        saved = await self._read(self._position - 1)
        if saved.kind != kind or name not in (None, saved.name):
            self.fail(
                f"Journal mismatch at entry {self._position}: it recorded {saved.kind}({saved.name}), and the code now "
                f"calls {kind}({name or ''}). {_CHANGED}{_LAMBDAS * saved.name.startswith('lambda: ')}"
            )
        return saved

    async def append(self, entry: Entry, *, seconds: float | None = None, took: float = 0.0) -> Entry:
        """Saves the entry that `next` found missing. A wait given in `seconds` counts from the database's now."""
        claim, (turn, position, version) = self._claim, self.cursor
        note: Note = claim.blank_note()
        note.update({"turn": turn, "position": position, "version": version, "kind": entry.kind, "name": entry.name})
        if entry.result is not None:
            note.update({"result": entry.result, "took": round(took, 4)})
        elif entry.until:
            note["instant"] = entry.until.isoformat()
        elif seconds is not None:
            note["seconds"] = seconds
        if until := (await claim.save(note)).until:
            entry = entry._replace(until=until)
        return entry

    def suspend(self, entry: Entry, reason: str | None, affinity: bool) -> NoReturn:
        assert entry.until
        self.verdict = Suspension(entry.until, reason, affinity)
        raise self.verdict

    def fail(self, message: str) -> NoReturn:
        self.verdict = self.verdict or JobFailed(message)
        raise self.verdict from None

    async def _read(self, position: int) -> Entry:
        """Entries are asked for in order, and read a page at a time so that memory does not grow with the journal."""
        if not self._page:
            job = self._claim.job
            read = await self._claim.fenced(lambda session: journal.page(session, job.id, job.turn, position))
            self._page = read[::-1] or [Entry("nothing", "")]
        return self._page.pop()

    def _check_allowed(self, kind: str) -> None:
        if isinstance(self.verdict, Suspension) and not _is_unwinding(self.verdict):
            self.verdict = None
            self.fail(SWALLOWED)
        if self.verdict:
            raise self.verdict
        if scope.current().transaction:
            self.fail(f"{kind}() can't be used inside transaction(). Open the transaction inside a step.")
        if asyncio.current_task() is not self._claim.execution.task:
            self.fail(
                f"{kind}() can't be used inside gather() or another asyncio task, because a replay needs a fixed "
                "order. Await them one after another, or gather inside one step."
            )
        if self._in_step:
            self.fail(f"{kind}() can't be used inside another step. Call it from run(), not inside a step.")


def _is_unwinding(suspension: Suspension) -> bool:
    """A step in a `finally` block must run when the block is left for good, not each time the job waits."""
    error = sys.exception()
    while error and error is not suspension:
        error = error.__context__
    return error is suspension


def _name_of(function: Callable[..., Any]) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    name: str = getattr(function, "__name__", type(function).__name__)
    if name != "<lambda>":
        return name
    # Lambdas share one name, so they are told apart by what they refer to.
    return f"lambda: {' '.join(function.__code__.co_freevars + function.__code__.co_names)}"
