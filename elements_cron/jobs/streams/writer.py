"""`emit`: sending an attempt's events in batches, and none of them again on a replay.

A step's events are sent before it is saved, and stand or fall with it. Events from outside steps stand once `run` has
come to a *checkpoint*: a step or a wait that it calls itself, with no branch at work. A replay passes over what it
emits on its way to the last of those. Whatever does not stand when an attempt begins is taken back with a `reset`.
"""

import asyncio
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial

from elements_cron.jobs.errors import JobFailed, bad_input
from elements_cron.jobs.running.claim import Claim, longer_pause
from elements_cron.jobs.serializing import dump_data
from elements_cron.runtime.calls.calling import on_a_loop
from elements_cron.runtime.runs.unawaited import STEP_CALLS
from elements_cron.store.jobs import journal
from elements_cron.store.jobs.streams import Checkpoint, Chunk, EventBatch

LARGEST_EVENT = 100_000
MOST_TURN_BYTES = 100_000_000
_LARGEST_CHUNK = 32_000
_LARGEST_BATCH = 500_000
_BETWEEN_YIELDS = 0.01


def event_text(data: object) -> str:
    with bad_input("emit"):
        text = dump_data("The event", data)
        if (size := len(text.encode())) > LARGEST_EVENT:
            raise ValueError(
                f"The event takes {size:,} bytes, and the limit is 100 kB. Emit it in parts, or emit an id."
            )
    return text


@dataclass(slots=True)
class _OpenChunk:
    last_id: int
    step: int | None
    lines: list[str] = field(default_factory=list)
    size: int = 0


@dataclass(slots=True)
class _OpenBatch:
    chunks: list[_OpenChunk] = field(default_factory=list)
    checkpoints: list[Checkpoint] = field(default_factory=list)
    size: int = 0
    sent: Future[None] = field(default_factory=Future)


class StreamWriter:
    """Any thread may emit. One batch is on its way at a time, and the next fills meanwhile."""

    def __init__(self, claim: Claim) -> None:
        self._claim = claim
        self._loop = claim.execution.runtime.loop
        self._lock = threading.Lock()
        self._newest_id = self._bytes = 0
        self._filling: _OpenBatch | None = None
        self._last_sent: Future[None] | None = None
        self._refusal: BaseException | None = None
        self._is_sending = self._is_over = False
        self._yield_at = 0.0
        self._awaiting_checkpoint: int | None = None  # The id of the last event from outside steps.
        self._checkpoints_ahead: set[int] = set()
        self._passed_over: list[str] = []  # Since the last checkpoint that the replay came to.

    async def rewind(self) -> None:
        """Before the attempt emits anything, if the job has a stream already."""
        claim, unreached = self._claim, list(self._checkpoints_ahead)
        rewound = await claim.fenced(lambda session: journal.rewind(session, claim.fence, claim.job.turn, unreached))
        self._newest_id, self._bytes = rewound.newest_id, rewound.bytes
        self._checkpoints_ahead = set() if unreached else set(rewound.checkpoints)

    async def emit(self, text: str) -> None:
        if self._add(text):
            await self.flush()
        elif (now := time.monotonic()) >= self._yield_at:  # A loop that awaits nothing else would send nothing.
            self._yield_at = now + _BETWEEN_YIELDS
            await asyncio.sleep(0)

    def emit_sync(self, text: str) -> None:
        if self._add(text) and self._last_sent and not on_a_loop():
            self._last_sent.result()

    def reach(self, position: int, *, is_checkpoint: bool) -> None:
        """`run` has come to this entry of its journal, be it saved or new."""
        with self._lock:
            if position in self._checkpoints_ahead:
                self._checkpoints_ahead.remove(position)
                self._passed_over = []
            elif is_checkpoint and self._awaiting_checkpoint:
                self._batch().checkpoints.append({"last_id": self._awaiting_checkpoint, "entry": position})
                self._awaiting_checkpoint = None

    async def flush(self) -> None:
        """Until all that has been emitted so far is stored. An atomic step's thread awaits this with no event loop."""
        if (sent := self._last_sent) and not sent.done():
            await asyncio.wrap_future(sent) if on_a_loop() else sent.result()
        if self._refusal:
            raise self._refusal

    async def finish(self) -> None:
        """`run` has returned. If it never reached the next checkpoint, the events that the replay skipped are sent."""
        if self._checkpoints_ahead and (texts := self._passed_over):
            await self.flush()
            await self.rewind()
            for text in texts:
                await self.emit(text)
        await self.flush()

    async def close(self) -> None:
        """Before the outcome is written, so that the end comes after the last event."""
        self._is_over = True
        if self._last_sent:
            await asyncio.wrap_future(self._last_sent)

    def _add(self, text: str) -> bool:
        """True if the caller is to wait, since Postgres has fallen behind."""
        step, size = calls.step if (calls := STEP_CALLS.get()) else None, len(text.encode()) + 1
        with self._lock:
            if self._is_over:
                raise RuntimeError("emit() is refused, because this run is over. Await it inside run().")
            if step is None and self._checkpoints_ahead:
                self._passed_over.append(text)
                return False
            if self._bytes + size > MOST_TURN_BYTES:
                raise JobFailed(
                    f"emit(): this turn's events would take over {MOST_TURN_BYTES // 10**6} MB, which is the limit. "
                    "Store the data elsewhere, and emit its ids."
                )
            batch, self._bytes, self._newest_id = self._batch(), self._bytes + size, self._newest_id + 1
            chunk = batch.chunks[-1] if batch.chunks else None
            is_sealed = step is None and self._awaiting_checkpoint is None
            if not chunk or chunk.step != step or chunk.size > _LARGEST_CHUNK or is_sealed:
                batch.chunks.append(chunk := _OpenChunk(0, step))
            chunk.lines.append(text)
            chunk.last_id, chunk.size, batch.size = self._newest_id, chunk.size + size, batch.size + size
            if step is None:
                self._awaiting_checkpoint = self._newest_id
            return batch.size > _LARGEST_BATCH

    def _batch(self) -> _OpenBatch:
        if self._filling is None:
            self._filling = _OpenBatch()
            self._last_sent = self._filling.sent
            self._last_sent.set_running_or_notify_cancel()  # So that a waiter's cancellation leaves it alone.
            if not self._is_sending:
                self._is_sending = True
                self._loop.call_soon_threadsafe(self._send_next)
        return self._filling

    def _send_next(self) -> None:
        with self._lock:
            batch, self._filling = self._filling, None
            self._is_sending = batch is not None
        if batch:
            self._send(batch, 0.0)

    def _send(self, batch: _OpenBatch, pause: float) -> None:
        job = self._claim.job
        chunks = [
            Chunk(last_id=each.last_id, count=len(each.lines), step=each.step, data="\n".join(each.lines))
            for each in batch.chunks
        ]
        token = self._claim.hold.lease.text
        stored = EventBatch(id=job.id, token=token, turn=job.turn, chunks=chunks, checkpoints=batch.checkpoints)
        self._claim.events.add(stored, batch.size).add_done_callback(partial(self._answered, batch, pause))

    def _answered(self, batch: _OpenBatch, pause: float, answer: asyncio.Future[bool | None]) -> None:
        """If the claim is gone, the batch is dropped, and so is whatever else the attempt goes on to write."""
        if not answer.exception() and answer.result() is None:
            self._loop.call_later(pause := longer_pause(pause), self._send, batch, pause)
            return
        self._refusal = self._refusal or answer.exception()
        batch.sent.set_result(None)
        self._send_next()
