"""Reading stored jobs. All of it may run in the user's transaction."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from elements_cron.store.session import Session, fetch


@dataclass(frozen=True, slots=True)
class JobRecord:
    """A stored job. `run_at` is when it is next due, and `reason` is what a waiting one waits for."""

    id: int
    name: str
    fields: dict[str, Any]
    state: str
    attempts: int
    run_at: datetime
    error: str | None
    queue: str
    key: str | None
    idempotency_key: str | None
    reason: str | None
    repeat: str | None
    created_at: datetime
    finished_at: datetime | None
    phase: str = ""
    version: int = 1
    result: Any = None
    progress: dict[str, Any] | None = None
    parent_id: int | None = None
    warning: str | None = None


@dataclass(frozen=True, slots=True)
class Memory:
    """What a job gave to `context.remember`, and in which of its turns."""

    turn: int
    at: datetime
    data: Any


# A job's newest fields are the ones that the app expects to read back, even while they wait to take effect.
_RECORDS = """
    select id, name, (coalesce(replacement -> 'fields', fields) - '__type__')::text as fields, state, attempts,
           run_at, error, queue, key, idempotency_key,
           case when {schema}.job_between_turns(jobs) then timer ->> 'reason' else reason end as reason,
           coalesce(replacement -> 'timer' ->> 'description', timer ->> 'description') as repeat,
           created_at, finished_at, phase, version,
           case when state = 'succeeded' and $results::boolean then {schema}.job_plain_result(result) end as result,
           progress::text as progress, parent_id, warning
    from {schema}.jobs
    left join lateral (select spec from {schema}.job_timers where job_id = id and name = '' limit 1) t(timer) on true
    where id = any($ids::bigint[]) order by id desc
"""


def _record_of(row: Any) -> JobRecord:
    values = {name: row[name] for name in JobRecord.__slots__}
    values |= {name: value.astimezone(UTC) for name, value in values.items() if isinstance(value, datetime)}
    values |= {name: json.loads(row[name]) for name in ("fields", "result", "progress") if row[name]}
    return JobRecord(**values)


async def get(session: Session, job_id: int) -> JobRecord | None:
    return next(iter(await by_ids(session, [job_id])), None)


async def by_ids(session: Session, ids: list[int], *, results: bool = True) -> list[JobRecord]:
    """Newest first."""
    return [_record_of(row) for row in await fetch(session, _RECORDS, ids=ids, results=results)] if ids else []


async def memories(session: Session, job_id: int, *, turns: int | None, before: int | None = None) -> list[Memory]:
    """Those of the last so many turns that have any, up to the turn `before`, oldest first."""
    query = """
        select turn, remembered_at, data from {schema}.job_memories
        where job_id = $job_id::bigint and turn < $before::integer and turn >= (
            select min(turn) from (
                select distinct turn from {schema}.job_memories
                where job_id = $job_id::bigint and turn < $before::integer order by turn desc limit $turns::bigint
            ) recent)
        order by turn, id
    """
    return _as_memories(await fetch(session, query, job_id=job_id, turns=turns, before=before or 2**31 - 1))


async def memories_of(session: Session, job_id: int, turns: list[int]) -> list[Memory]:
    query = """
        select turn, remembered_at, data from {schema}.job_memories
        where job_id = $job_id and turn = any($turns::integer[]) order by turn, id
    """
    return _as_memories(await fetch(session, query, job_id=job_id, turns=turns))


def _as_memories(rows: list[Any]) -> list[Memory]:
    return [Memory(row["turn"], row["remembered_at"].astimezone(UTC), json.loads(row["data"])) for row in rows]
