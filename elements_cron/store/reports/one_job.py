"""All that has happened to one job. Each list is its latest part, oldest first."""

import json
from datetime import datetime
from typing import Any, NamedTuple

from elements_cron.store.reports.history import brief
from elements_cron.store.session import Session, fetch

LAST_TURN = 2**31 - 1
_ENDED_TURNS = "{schema}.job_turns where job_id = $job::bigint and finished_at is not null"
_BEFORE = "coalesce(number < $before::bigint, true)"


def _short(data: str) -> str:
    """A signal's JSON, or if that is long, its start as a string."""
    return f"case when length({data}) > 2000 then to_json(left({data}, 2000) || '…')::text else {data} end"


class JobError(NamedTuple):
    attempt: int
    status: str
    error: str
    gave_up: bool
    failed_at: datetime
    worker: str | None
    turn: int | None
    started_at: datetime | None


class JournalRow(NamedTuple):
    """`signal` has the name and data of the one that ended a wait. Of a step it has the last error, and no result."""

    position: int
    kind: str
    name: str
    until: datetime | None
    started_at: datetime | None
    finished_at: datetime | None
    status: str
    attempts: int
    error: str | None
    signal: Any


class TurnRow(NamedTuple):
    """A finished turn. If it is retried it is `queued` and then `running`, and keeps the end time of its last try."""

    number: int
    status: str
    timer: str | None
    reason: str | None
    error: str | None
    warning: str | None
    started_at: datetime
    finished_at: datetime
    unresolved: bool
    missed_count: int | None
    missed_from: datetime | None
    missed_until: datetime | None


class TimerRow(NamedTuple):
    """If it `is_last`, nothing else would begin a turn."""

    name: str | None
    description: str
    reason: str | None
    next_at: datetime | None
    fires: int
    max_fires: int | None
    ended: bool
    stopped: bool
    is_last: bool


class SignalRow(NamedTuple):
    """Once it has been taken, its `data` is in the journal instead."""

    name: str
    sent_at: datetime
    taken_at: datetime | None
    by: str | None
    data: Any


class JobAction(NamedTuple):
    action: str
    turn: int | None
    at: datetime
    by: str | None
    detail: Any


class Aftermath(NamedTuple):
    """What followed a turn's failure. `refusal` is why a plain retry would be refused."""

    handler_id: int | None = None
    handler_state: str | None = None
    refusal: str | None = None
    is_mismatch: bool = False


class MemoryRow(NamedTuple):
    id: int
    has_earlier: bool
    turn: int
    at: datetime
    data: str


def _decoded(row: Any) -> tuple[Any, ...]:
    return *row[:-1], json.loads(row[-1] or "null")


async def errors(session: Session, job_id: int, turn: int | None = None, limit: int = 100) -> list[JobError]:
    query = """
        select attempt, status, error, gave_up, failed_at, worker, turn, started_at from {schema}.job_errors
        where job_id between $job::bigint and $job and coalesce(turn = $turn::integer, true)
        order by job_id desc, id desc limit $most::integer
    """
    return [JobError._make(row) for row in reversed(await fetch(session, query, job=job_id, turn=turn, most=limit))]


async def journal(session: Session, job_id: int, turn: int, limit: int, before: int | None) -> list[JournalRow]:
    query = f"""
        select position, kind, name, until, started_at, finished_at, status, attempts, {brief("error")},
               case when kind = 'signal' then {_short("result")} end
        from {{schema}}.job_journal where job_id = $job::bigint and turn = $turn::integer and kind <> 'memory'
          and coalesce(position < $before::bigint, true)
        order by position desc limit $most::integer
    """
    rows = await fetch(session, query, job=job_id, turn=turn, most=limit, before=before)
    return [JournalRow._make(_decoded(row)) for row in reversed(rows)]


async def turns(
    session: Session, job_id: int, also: int | None, limit: int, before: int | None = None
) -> list[TurnRow]:
    """The latest before a number, the latest that are unresolved, any that runs again, and the one numbered `also`."""
    ended = _ENDED_TURNS
    query = f"""
        select number, case when status = 'failed' and keep_until is null then 'queued' else status end,
               wake ->> 'name', wake -> 'timer' ->> 'reason', {brief("error")}, warning, started_at, finished_at,
               unresolved, (wake -> 'count')::bigint, (case when wake ? 'count' then wake ->> 'due' end)::timestamptz,
               (case when wake ? 'count' then wake ->> 'until' end)::timestamptz
        from {ended} and number = any(array(
            (select number from {ended} and {_BEFORE} order by number desc limit $most::integer)
            union (select number from {ended} and status in ('failed', 'missed') and $before is null
                   order by unresolved desc, number desc limit $most)
            union select turn from {{schema}}.jobs where id = $job union select $also::integer))
        order by number
    """
    return [TurnRow._make(row) for row in await fetch(session, query, job=job_id, also=also, most=limit, before=before)]


async def next_turns_before(session: Session, job_id: int, limit: int, before: int | None) -> int | None:
    """Where the page of turns after this one begins, if there is one."""
    query = f"select number from {_ENDED_TURNS} and {_BEFORE} order by number desc offset $most::integer - 1 limit 2"
    rows = await fetch(session, query, job=job_id, most=limit, before=before)
    return rows[0][0] if rows[1:] else None


async def timers(session: Session, job_id: int) -> list[TimerRow]:
    """`next_at` is unknown for the timer whose turn is under way, and for one that has just been set."""
    query = """
        select nullif(t.name, ''), spec ->> 'description', spec ->> 'reason', case when not ended then due end, fires,
               max_fires, ended, stopped, not {schema}.job_wakes_without(id, t.name)
        from {schema}.job_timers t join {schema}.jobs on id = job_id, {schema}.job_timer_is_stopped(t) stopped,
             cast(spec ->> 'max_fires' as integer) max_fires,
             coalesce((stopped or due = {schema}.never() or fires >= max_fires), false) ended
        where id = $job::bigint and finished_at is null order by 4, 1
    """
    return [TimerRow._make(row) for row in await fetch(session, query, job=job_id)]


async def signals(session: Session, job_id: int, limit: int) -> list[SignalRow]:
    query = f"""
        select name, sent_at, taken_at, sent_by, {_short("data")} from {{schema}}.job_signals
        where job_id = $job::bigint order by id desc limit $most::integer
    """
    return [SignalRow._make(_decoded(row)) for row in reversed(await fetch(session, query, job=job_id, most=limit))]


async def unread_signals(session: Session, job_id: int, limit: int) -> tuple[int, list[SignalRow]]:
    """How many there are, and the oldest."""
    unread = "{schema}.job_signals where job_id = $job::bigint and taken_at is null"
    query = f"""
        select (select count(*) from {unread}), name, sent_at, taken_at, sent_by, {_short("data")} from {unread}
        order by id limit $most::integer
    """
    rows = await fetch(session, query, job=job_id, most=limit)
    return rows[0][0] if rows else 0, [SignalRow._make(_decoded(row[1:])) for row in rows]


async def actions(session: Session, job_id: int, limit: int) -> list[JobAction]:
    query = """
        select action, turn, asked_at, asked_by, detail::text from {schema}.job_actions
        where job_id = $job::bigint order by id desc limit $most::integer
    """
    return [JobAction._make(_decoded(row)) for row in reversed(await fetch(session, query, job=job_id, most=limit))]


async def children(session: Session, job_id: int) -> dict[str, int]:
    query = "select state, count(*) from {schema}.jobs where parent_id = $job::bigint group by state order by 2 desc"
    return {row[0]: row[1] for row in await fetch(session, query, job=job_id)}


async def aftermath(session: Session, job_id: int, turn: int) -> Aftermath:
    query = """
        select h.id, h.state, case when j.state in ('failed', 'cancelled') or j.turn <> $turn::integer
                              then {schema}.job_retry_refusal(j.id, $turn) end,
               coalesce(obstacle = 'mismatch', false)
        from {schema}.jobs j left join {schema}.job_standings s on job_id = j.id and s.turn = $turn
        left join {schema}.jobs h on h.id = handler_id where j.id = $job::bigint
    """
    return next(map(Aftermath._make, await fetch(session, query, job=job_id, turn=turn)), Aftermath())


async def last_start(session: Session, job_id: int) -> datetime | None:
    rows = await fetch(session, "select started_at from {schema}.jobs where id = $job::bigint", job=job_id)
    return rows[0][0] if rows else None


async def memories(
    session: Session, job_id: int, last_turn: int, limit: int, most_bytes: int, before: int | None
) -> list[MemoryRow]:
    """The latest up to the end of a turn, or those before the one with an id: as many as fit, and at least one."""
    query = """
        select id, has_earlier, turn, remembered_at, data from (
            select *, sum(octet_length(data)) over newest_first - octet_length(data) as later,
                   lead(id) over newest_first is not null as has_earlier
            from {schema}.job_memories where job_id = $job::bigint and turn <= $turn::integer
              and ($before::bigint is null or (turn, id) < (
                  select turn, id from {schema}.job_memories where job_id = $job and id = $before))
            window newest_first as (order by turn desc, id desc) order by turn desc, id desc limit $most::integer
        ) latest where later < $most_bytes::integer order by turn, id
    """
    rows = await fetch(session, query, job=job_id, turn=last_turn, most=limit, most_bytes=most_bytes, before=before)
    return [MemoryRow._make(row) for row in rows]
