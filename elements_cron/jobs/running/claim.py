"""A job that this worker has claimed, and the writes that hold only while the claim does."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

import asyncpg

from elements_cron.errors import Unavailable
from elements_cron.jobs.declaring.handlers import FailedJob
from elements_cron.jobs.declaring.options import JobOptions
from elements_cron.runtime.runs.batcher import Batcher
from elements_cron.runtime.runs.ending import LEASE_LOST
from elements_cron.runtime.runs.execution import Execution
from elements_cron.runtime.runs.leases import Hold
from elements_cron.store.jobs.attempts import ClaimedJob
from elements_cron.store.jobs.journal import Fence, Note, Receipt, RowLocked
from elements_cron.store.jobs.streams import EventBatch
from elements_cron.store.session import Session

T = TypeVar("T")

_PASSING_TROUBLE = (Unavailable, asyncpg.TransactionRollbackError, RowLocked)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.002, 0.25


def longer_pause(last: float) -> float:
    """How long to wait before trying a write again, while the job is locked or Postgres is away."""
    return min(max(last * 2, _FIRST_PAUSE), _LONGEST_PAUSE)


@dataclass(slots=True)
class Claim:
    """A `rehearsal` is a replay by `jobs check`, which writes nothing. `failure` is set for a call of `on_failure`."""

    job: ClaimedJob
    options: JobOptions
    hold: Hold
    claimed_at: datetime
    execution: Execution
    notes: Batcher[Note, Receipt | None]
    events: Batcher[EventBatch, bool | None]
    shape: str
    rehearsal: bool = False
    failure: FailedJob | None = None

    @property
    def fence(self) -> Fence:
        return Fence(self.job.id, self.hold.lease.token)

    @property
    def is_suspect(self) -> bool:
        return (standing := self.job.history.standing) is not None and standing["suspect"]

    @property
    def restart(self) -> object:
        """Goes into idempotency keys, and changes when the job starts afresh. A turn keeps the value it began with."""
        return self.retried_afresh or (self.job.history.wake or {}).get("restart", self.job.restart)

    @property
    def retried_afresh(self) -> str | None:
        return (self.job.history.standing or {}).get("restart")

    async def fenced(self, statement: Callable[[Session], Awaitable[T | None]]) -> T:
        """Repeats a statement through an outage. If it gives None the claim is gone, and the attempt is stopped."""
        result, pause = None, 0.0
        self.execution.show_life()
        while self.execution.task and not self.execution.stopped:
            try:
                result = await statement(self.execution.runtime.pool)
                break
            except _PASSING_TROUBLE:
                await asyncio.sleep(pause := longer_pause(pause))
        if result is None:
            self.execution.abort(LEASE_LOST)
        return result
