"""A job that this worker has claimed, and the writes that hold only while the claim does."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

import asyncpg

from elements_cron.errors import Unavailable
from elements_cron.jobs.declaring.options import JobOptions
from elements_cron.jobs.running.scribe import Scribe
from elements_cron.runtime.runs.ending import LEASE_LOST
from elements_cron.runtime.runs.execution import Execution
from elements_cron.runtime.runs.leases import Hold
from elements_cron.store.jobs.attempts import ClaimedJob
from elements_cron.store.jobs.journal import Note, Receipt
from elements_cron.store.session import Session

T = TypeVar("T")

PASSING_TROUBLE = (Unavailable, asyncpg.TransactionRollbackError)
_OUTAGE_PAUSE = 0.25
_FIRST_LOCKED_PAUSE, _LONGEST_LOCKED_PAUSE = 0.002, 0.1


def longer_pause(last: float) -> float:
    """While somebody's transaction locks the job. Most end within moments."""
    return min(max(last * 2, _FIRST_LOCKED_PAUSE), _LONGEST_LOCKED_PAUSE)


@dataclass(slots=True)
class Claim:
    job: ClaimedJob
    options: JobOptions
    hold: Hold
    claimed_at: datetime
    execution: Execution
    scribe: Scribe

    async def fenced(self, statement: Callable[[Session], Awaitable[T | None]]) -> T:
        """Repeats a statement through an outage, for as long as the lease lasts. None means it is not ours."""
        result = None
        while self.execution.task and not self.execution.stopped:
            try:
                result = await statement(self.execution.runtime.pool)
                break
            except PASSING_TROUBLE:
                await asyncio.sleep(_OUTAGE_PAUSE)
        if result is None:
            self.execution.abort(LEASE_LOST)
        return result

    def blank_note(self) -> Note:
        return {"id": self.job.id, "token": self.hold.lease.text}

    async def save(self, note: Note) -> Receipt:
        pause = 0.0
        while (receipt := await self.fenced(lambda _: self.scribe.save(note))).saved is None:
            await asyncio.sleep(pause := longer_pause(pause))
        if not receipt.saved:
            self.execution.abort(LEASE_LOST)
        return receipt
