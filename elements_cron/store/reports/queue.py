"""The queue as a whole, and how each job in a list stands."""

import json
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from elements_cron.store.jobs.phases import STATES
from elements_cron.store.session import Session, fetch

MOST_COUNTED = 10_000


class Situation(NamedTuple):
    """What the page says of a job beyond its record. `waits_for` is its open wait for a signal or for children.

    If children failed it or its `turn_to_retry`, `failed_children` has their total, and how they stand now.
    """

    all_attempts: int
    recurring: bool
    one_off: bool
    turn: int
    waits_for: dict[str, Any] | None
    timer_names: list[str]
    listens: list[str] | None
    held_by: str | None
    fits_no_worker: bool
    class_paused: bool
    overdue_since: datetime | None
    abandoned: bool
    run_id: int | None
    worker: str | None
    turn_to_retry: int | None
    retry_refusal: str | None
    put_off: bool
    awaits_approval: bool
    has_children: bool
    failed_children: dict[str, int] | None


class StuckJob(NamedTuple):
    id: int
    name: str
    worker: str | None
    abandoned: bool


class Unserved(NamedTuple):
    """A class with due jobs that no live worker may take.

    If it `is_known`, workers have only an older version of it.
    """

    name: str
    queue: str
    is_known: bool
    is_queue_left_out: bool


class Pause(NamedTuple):
    name: str
    at: datetime
    by: str
    note: str | None


_ABANDONED = """phase in ('running', 'stopping')
    and not exists (
        select from {schema}.job_leases l where l.token = j.token and expires_at >= (select {schema}.clock()))
    and not exists (
        select from {schema}.processes where j.name = any(job_names) and alive_until > (select {schema}.clock()))
"""

_SITUATIONS = f"""
    select id, earlier_attempts + attempts, {{schema}}.job_recurs(id),
           coalesce(coalesce(replacement -> 'timer', (
               select spec from {{schema}}.job_timers t where job_id = j.id and t.name = ''
           )) -> 'max_fires' = '1', false),
           turn,
           (select json_build_object('signals', signals, 'children', case when kind = 'gather' then (
                select count(*) from {{schema}}.jobs
                where parent_id = j.id and id between first_child and last_child and finished_at is null) end)::text
            from {{schema}}.job_journal e
            where job_id = j.id and e.turn = j.turn and status = 'waiting' and j.state = 'waiting' limit 1),
           array(select t.name from {{schema}}.job_timers t where job_id = j.id and t.name <> '' order by 1),
           (select signals from {{schema}}.job_listeners where job_id = j.id),
           case when phase = 'held' then {{schema}}.job_held_by(j) end, {{schema}}.job_fits_no_worker(j),
           finished_at is null and name in (select name from {{schema}}.job_pauses),
           overdue_at, {_ABANDONED}, cron_run_id, worker,
           to_retry,
           case when state in ('failed', 'cancelled') then {{schema}}.job_aftermath(id, turn) end,
           {{schema}}.job_is_put_off(j, (select {{schema}}.clock())),
           exists (select from {{schema}}.job_open_approvals where job_id = j.id),
           finished_at is null and exists (select from {{schema}}.jobs where parent_id = j.id and finished_at is null),
           case when state = 'failed' or to_retry is not null then (
               select json_build_object(
                   'total', count(*), 'failed', count(*) filter (where c.state = 'failed'),
                   'cancelled', count(*) filter (where c.state = 'cancelled'),
                   'unfinished', count(*) filter (where c.finished_at is null))::text
               from {{schema}}.job_children_of_failure(j.id, case j.state when 'failed' then j.turn else to_retry end) c
               having count(*) > 0) end
    from {{schema}}.jobs j,
         lateral (select case when state <> 'cancelled' then {{schema}}.job_turn_to_retry(id) end offset 0) t(to_retry)
    where id = any($1::bigint[])
"""


def _count(state: str) -> str:
    """Each `order by` keeps the planner on an index, whatever the statistics say."""
    if state in ("pending", "waiting"):
        rest = "order by name, partition_key, least_version, run_at"
    elif state == "running":
        rest = "and phase = 'running' order by token"
    else:
        rest = "and keep_until is not null order by keep_until"
    return f"(select count(*) from (select from {{schema}}.jobs where state = '{state}' {rest} limit {MOST_COUNTED}) j)"


async def counts(session: Session) -> dict[str, int]:
    """Counting stops at `MOST_COUNTED`, so that a long history costs no more than a short one."""
    return dict(zip(STATES, (await session.fetch(f"select {', '.join(map(_count, STATES))}"))[0], strict=True))


async def situations(session: Session, ids: list[int]) -> dict[int, Situation]:
    found = {row[0]: Situation._make(row[1:]) for row in await session.fetch(_SITUATIONS, ids)}
    return {
        key: row._replace(
            **{name: json.loads(getattr(row, name) or "null") for name in ("waits_for", "failed_children")}
        )
        for key, row in found.items()
    }


async def unserved(session: Session, patience: timedelta) -> list[Unserved]:
    query = """
        with workers as (select * from {schema}.processes where kind = 'worker' and alive_until > {schema}.clock())
        select distinct on (name) name, queue, exists (select from workers where j.name = any(job_names)),
               coalesce((select bool_and(queues <> '{}' and j.queue <> all(queues)) from workers), false)
        from {schema}.jobs_first_unfinished j where name = any((select {schema}.jobs_unserved($1))::text[])
        order by name, run_at desc
    """
    return [Unserved._make(row) for row in await session.fetch(query, patience)]


async def stuck(session: Session, limit: int) -> list[StuckJob]:
    """Attempts that are past their timeout, or whose worker is gone with none left to notice."""
    # The `+ 0` keeps the planner from walking every job by id.
    query = f"""
        select id, name, worker, abandoned from (
            select id, name, worker, overdue_at, {_ABANDONED} as abandoned from {{schema}}.jobs j
            where phase in ('running', 'stopping')
        ) attempts where abandoned or overdue_at is not null order by id + 0 limit $1::integer
    """
    return [StuckJob._make(row) for row in await session.fetch(query, limit)]


async def pauses(session: Session) -> list[Pause]:
    query = "select name, paused_at, paused_by, note from {schema}.job_pauses order by name"
    return [Pause._make(row) for row in await session.fetch(query)]


async def enqueued_by(session: Session, run_id: int, before: int | None, limit: int) -> list[int]:
    query = """
        select id from (select id from {schema}.jobs where cron_run_id = $run::bigint offset 0) j
        where $before::bigint is null or id < $before order by id desc limit $most::integer
    """
    return [row[0] for row in await fetch(session, query, run=run_id, before=before, most=limit)]


async def enqueued_counts(session: Session, run_ids: list[int]) -> dict[int, int]:
    query = "select cron_run_id, count(*) from {schema}.jobs where cron_run_id = any($1::bigint[]) group by 1"
    return {row[0]: row[1] for row in await session.fetch(query, run_ids)}
