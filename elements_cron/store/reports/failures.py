"""What has failed: jobs, the turns of recurring jobs, and both of them by cause."""

from datetime import datetime
from typing import NamedTuple

from elements_cron.store.reports.history import brief
from elements_cron.store.session import Session, fetch

MOST_GROUPED = 10_000
_LATEST_ATTEMPTS = 2000


class FailureGroup(NamedTuple):
    """`state` is failed, waiting for recurring jobs whose last turn failed, or pending for jobs that will try again."""

    name: str
    state: str
    kind: str
    jobs: int
    first_at: datetime
    last_at: datetime
    latest_id: int
    error: str


class FailedTurn(NamedTuple):
    job_id: int
    name: str
    turn: int
    error: str | None
    failed_at: datetime


_SINCE = "coalesce($since::timestamptz, '-infinity')"
_NAMED = "name = coalesce($name::text, name)"
# A failed job is kept for a while after it has finished, so the test of keep_until only leads to an index.
_FAILED = f"{{schema}}.jobs where state = 'failed' and keep_until > {_SINCE} and finished_at > {_SINCE} and {_NAMED}"
_LATEST_ERRORS = f"""
    select job_id, max(failed_at) as at from (
        select job_id, failed_at from {{schema}}.job_errors order by id desc limit {_LATEST_ATTEMPTS}
    ) latest where failed_at > {_SINCE} group by job_id
"""
_UNFINISHED = f"""
    select j.*, at from (
        select job_id, max(at) as at from (
            select job_id, finished_at as at from {{schema}}.job_turns
            where status = 'failed' and finished_at > {_SINCE}
            union all ({_LATEST_ERRORS})
        ) failed group by job_id
    ) failed, lateral (
        select id, name, state, error from {{schema}}.jobs j
        where id = job_id and error is not null and (state = 'pending' or {{schema}}.job_between_turns(j)) and {_NAMED}
        offset 0
    ) j
"""


async def given_up(session: Session, since: datetime, limit: int) -> tuple[int, list[int]]:
    """How many jobs gave up and were not retried, recurring ones included, and the newest of them."""
    query = f"""
        with found as (select id from {_FAILED} union all select id from ({_UNFINISHED}) j where state = 'waiting')
        select count(*), array(select id from found order by id desc limit $most::integer) from found
    """
    count, ids = (await fetch(session, query, since=since, name=None, most=limit))[0]
    return count, ids


async def groups(session: Session, name: str | None, since: datetime | None, limit: int) -> list[FailureGroup]:
    """The largest first, but those that will try again last."""
    query = f"""
        with failures as (
            (select id, name, state, error, finished_at as at from {_FAILED}
             order by keep_until desc limit {MOST_GROUPED})
            union all ({_UNFINISHED} order by at desc limit {MOST_GROUPED})
        ), alike as materialized (
            select name, state, error, count(*) as jobs, min(at) as first_at, max(at) as last_at, max(id) as id
            from failures where error is not null group by name, state, error
        )
        select g.*, (select {brief("coalesce(error, kind)")} from {{schema}}.jobs where id = g.id) from (
            select name, state, {{schema}}.error_kind(error) as kind, sum(jobs)::bigint as jobs, min(first_at),
                   max(last_at), max(id) as id
            from alike group by 1, 2, 3 order by state = 'pending', 4 desc, 7 desc limit $most::integer
        ) g
    """
    return [FailureGroup._make(row) for row in await fetch(session, query, name=name, since=since, most=limit)]


async def failed_turns(session: Session, name: str | None, since: datetime | None, limit: int) -> list[FailedTurn]:
    """Those that can still be retried, newest first."""
    query = f"""
        select job_id, name, number, {brief("t.error")}, t.finished_at from {{schema}}.job_turns t, lateral (
            select name from {{schema}}.jobs
            where id = job_id and finished_at is null and {_NAMED} offset 0
        ) j
        where status = 'failed' and t.finished_at > {_SINCE} order by t.finished_at desc limit $most::integer
    """
    return [FailedTurn._make(row) for row in await fetch(session, query, name=name, since=since, most=limit)]
