"""Which replicas and workers are alive."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal
from uuid import UUID

from elements_cron.store.session import Session


@dataclass(frozen=True)
class WorkerPresence:
    id: UUID
    name: str
    job_names: list[str]
    queues: list[str]
    concurrency: int


async def announce_worker(session: Session, worker: WorkerPresence, lifetime: timedelta) -> None:
    await session.fetch(
        """
        insert into {schema}.processes
            (id, kind, name, started_at, seen_at, alive_until, job_names, queues, concurrency)
        select $1, 'worker', $2, now, now, now + $3::interval, $4, $5, $6 from {schema}.clock() now
        on conflict (id) do update set seen_at = excluded.seen_at, alive_until = excluded.alive_until
        """,
        *(worker.id, worker.name, lifetime, worker.job_names, worker.queues, worker.concurrency),
    )


async def leave(session: Session, process_id: UUID, topic: Literal["cron", "jobs"]) -> None:
    """Wakes the others, who take over whatever this process handed back."""
    await session.fetch(
        """
        with gone as (delete from {schema}.processes where id = $1)
        select pg_notify('{channel}_' || $2, '')
        """,
        process_id,
        topic,
    )
