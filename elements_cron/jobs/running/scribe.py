"""Writing what running jobs have to note. Notes that come together share one statement, and so one commit."""

import asyncio

from elements_cron.runtime.runs.background import Background
from elements_cron.store.connections.failures import REJECTIONS
from elements_cron.store.jobs import journal
from elements_cron.store.jobs.attempts import MOST_BYTES
from elements_cron.store.jobs.journal import Note, Receipt
from elements_cron.store.session import Session
from elements_cron.store.text import as_json

_Batch = dict[int, tuple[str, asyncio.Future[Receipt]]]


class Scribe:
    def __init__(self, session: Session, background: Background) -> None:
        self._session = session
        self._background = background
        self._waiting: list[tuple[int, str, asyncio.Future[Receipt]]] = []
        self._writing = False

    def save(self, note: Note) -> asyncio.Future[Receipt]:
        """One try, which raises what the statement did."""
        receipt: asyncio.Future[Receipt] = asyncio.get_running_loop().create_future()
        self._waiting.append((note["id"], as_json(note), receipt))
        if not self._writing:
            self._writing = True
            self._background.spawn(self._write_all())
        return receipt

    async def _write_all(self) -> None:
        try:
            while batch := self._next_batch():
                await self._write(batch)
                await asyncio.sleep(0)  # Those that were just saved get to their next steps first.
        finally:
            self._writing = False

    def _next_batch(self) -> _Batch:
        waiting, self._waiting = self._waiting, []
        batch, size = _Batch(), 0
        for job_id, text, receipt in waiting:
            if job_id in batch or size > MOST_BYTES:
                self._waiting.append((job_id, text, receipt))
            elif not receipt.cancelled():
                batch[job_id], size = (text, receipt), size + len(text)
        return batch

    async def _write(self, batch: _Batch) -> None:
        try:
            receipts = await journal.save(self._session, [text for text, _ in batch.values()])
        except Exception as error:
            for job_id, (text, receipt) in batch.items():
                if isinstance(error, REJECTIONS) and len(batch) > 1:  # Only the note that is at fault must fail.
                    await self._write({job_id: (text, receipt)})
                elif not receipt.cancelled():
                    receipt.set_exception(error)
        else:
            for job_id, (_, receipt) in batch.items():
                if not receipt.cancelled():
                    receipt.set_result(receipts[job_id])
