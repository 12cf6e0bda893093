"""The history of tasks."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Self

from elements_cron.store.session import Session, fetch
from elements_cron.store.text import as_json


@dataclass(frozen=True, slots=True)
class Run:
    """A row of `cron_runs`."""

    id: int
    name: str
    scheduled_at: datetime
    ran_at: datetime
    duration_ms: int | None
    status: str
    error: str | None
    replica: str
    requested_by: str | None
    missed_count: int | None
    missed_until: datetime | None
    dismissed_at: datetime | None

    @classmethod
    def of(cls, row: Any) -> Self:
        """By name, since a newer release may have added columns."""
        return cls(*(row[column] for column in _COLUMNS))


_COLUMNS = [column.name for column in fields(Run)]


async def by_id(session: Session, ids: list[int]) -> list[Run]:
    rows = await fetch(session, "select * from {schema}.cron_runs where id = any($ids::bigint[]) order by id", ids=ids)
    return [Run.of(row) for row in rows]


async def tell_job(transaction: Session, job_id: int, task: str, tick: datetime, idempotency_key: str) -> None:
    """Gives a job the tick that has just enqueued it. It sets the revision, since a claim reads no history at 0."""
    told = {"name": task, "at": tick.isoformat(), "zone": str(tick.tzinfo), "idempotency_key": idempotency_key}
    # A class that overrides `schedule` to pass a key may have found an earlier job, which keeps what it has.
    query = """
        update {schema}.jobs set task_tick = $told::text::jsonb, revision = 1
        where id = $job_id::bigint and revision = 0 and started_at is null
    """
    await fetch(transaction, query, job_id=job_id, told=as_json(told))
