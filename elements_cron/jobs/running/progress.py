"""What a running attempt shows of itself: its progress, and that it is overdue."""

import asyncio
import time

from elements_cron.jobs.errors import JobFailed
from elements_cron.jobs.running.claim import Claim
from elements_cron.store.jobs.journal import Note, Receipt
from elements_cron.store.text import storable

_BETWEEN_WRITES = 0.5
_BETWEEN_YIELDS = 0.01

Reading = tuple[float, float | None, object]


def check_reading(done: float, total: float | None) -> None:
    for what, number in (("done", done), ("total", 0 if total is None else total)):
        if not isinstance(number, int | float) or not -1e18 < number < 1e18:
            raise JobFailed(f"progress(): {what} is {number!r:.80}. Pass a number, like progress(3, total=10).")


class Progress:
    """A report only sets a variable. The latest is written twice a second at most, and with the outcome."""

    def __init__(self, claim: Claim) -> None:
        self._claim = claim
        self._latest: Reading | None = None
        self._overdue = False
        self._changed = self._writing = False
        self._over = claim.rehearsal
        self._yield_at = 0.0

    def report(self, done: float, total: float | None, note: object) -> None:
        """From any thread."""
        check_reading(done, total)
        self._latest = done, total, note
        self._claim.execution.show_life()
        self._touch()

    async def let_out(self) -> None:
        """Yields now and then, or a loop that awaits nothing else would never have its report sent."""
        if (now := time.monotonic()) >= self._yield_at:
            self._yield_at = now + _BETWEEN_YIELDS
            await asyncio.sleep(0)

    def report_overdue(self) -> None:
        self._overdue = True
        self._touch()

    def close(self) -> dict[str, object] | None:
        self._over = True
        return self._document()

    def _document(self) -> dict[str, object] | None:
        if self._latest is None:
            return None
        done, total, note = self._latest
        return {"done": done, "total": total, "note": None if note is None else storable(str(note)[:1000])}

    def _touch(self) -> None:
        self._changed = True
        if not self._writing and not self._over:
            self._writing = True
            self._claim.execution.runtime.loop.call_soon_threadsafe(self._write)

    def _write(self) -> None:
        self._writing = False  # Cleared before `_changed` is read, or a thread's report in between would be missed.
        if self._over or not self._changed:
            return
        self._writing, self._changed = True, False
        note: Note = {"id": self._claim.job.id, "token": self._claim.hold.lease.text, "overdue": self._overdue}
        if document := self._document():
            note["progress"] = document
        self._claim.notes.add(note).add_done_callback(self._written)

    def _written(self, receipt: asyncio.Future[Receipt | None]) -> None:
        if receipt.exception():
            self._changed = True
        receipt.get_loop().call_later(_BETWEEN_WRITES, self._write)
