"""What has failed: jobs, the turns of recurring jobs, and both of them by cause."""

from datetime import datetime
from typing import NamedTuple

from elements_cron.store.reports.history import brief
from elements_cron.store.session import Session, fetch

MOST_GROUPED = 10_000
_LATEST_ATTEMPTS = 2000


class FailureGroup(NamedTuple):
    """`state` is failed, pending for jobs that will try again, or waiting for jobs with unresolved turns.

    `turns` counts those, which were all `missed` or have all failed.
    """

    name: str
    state: str
    kind: str
    jobs: int
    first_at: datetime
    last_at: datetime
    latest_id: int
    turns: int
    missed: bool
    error: str


class GivenUp(NamedTuple):
    """Counts of jobs. Those that have `missed` wake-ups are counted apart, unless they have `failed` too."""

    failed: int
    missed: int
    newest_failed: list[int]


class FailedTurn(NamedTuple):
    job_id: int
    name: str
    turn: int
    error: str | None
    failed_at: datetime
    status: str


_SINCE = "coalesce($since::timestamptz, '-infinity')"
_NAMED = "name = coalesce($name::text, name)"
# A failed job is kept for a while after it has finished, so the test of keep_until only leads to an index.
_FAILED = f"{{schema}}.jobs where state = 'failed' and keep_until > {_SINCE} and finished_at > {_SINCE} and {_NAMED}"
_LATEST_ERRORS = f"""
    select job_id, max(failed_at) as at from (
        select job_id, failed_at from {{schema}}.job_errors order by id desc limit {_LATEST_ATTEMPTS}
    ) latest where failed_at > {_SINCE} group by job_id
"""
_RETRYING = f"""
    select j.*, at from ({_LATEST_ERRORS}) failed, lateral (
        select id, name, state, error from {{schema}}.jobs
        where id = job_id and error is not null and state = 'pending' and {_NAMED} offset 0
    ) j
"""
# The newest first. A cancel settles a job's turns.
_UNRESOLVED = f"""
    select t.*, j.name, j.is_its_failure from {{schema}}.jobs_unresolved_turns t, lateral (
        select name, state = 'failed' and turn = number as is_its_failure from {{schema}}.jobs
        where id = job_id and state <> 'cancelled' and {_NAMED} offset 0
    ) j
    where t.finished_at > coalesce($turns_since::timestamptz, '-infinity')
    order by t.finished_at desc limit {MOST_GROUPED}
"""


async def given_up(session: Session, since: datetime, limit: int) -> GivenUp:
    """The jobs that gave up since then and were not retried, and those with an unresolved turn of any age."""
    query = f"""
        with turns as materialized ({_UNRESOLVED}),
        found as (select id from {_FAILED} union select job_id from turns where status = 'failed')
        select count(*), (select count(*) from (select job_id from turns except select id from found) missed),
               array(select id from found order by id desc limit $most::integer)
        from found
    """
    return GivenUp._make((await fetch(session, query, since=since, turns_since=None, name=None, most=limit))[0])


async def groups(
    session: Session, name: str | None, since: datetime | None, turns_since: datetime | None, limit: int
) -> list[FailureGroup]:
    """The largest first, but those that will try again last."""
    query = f"""
        with failed as materialized (
            select id, name, state, error, finished_at as at from {_FAILED}
            order by keep_until desc limit {MOST_GROUPED}
        ), failures as (
            select *, null::text as status from failed
            union all (select *, null from ({_RETRYING}) retrying order by at desc limit {MOST_GROUPED})
            union all select job_id, name, 'waiting', error, finished_at, status from ({_UNRESOLVED}) turns
            where not (is_its_failure and job_id in (select id from failed))
        ), alike as materialized (
            select name, state, status, {{schema}}.error_kind(error) as kind, error, array_agg(id) as ids,
                   min(at) as first_at, max(at) as last_at
            from failures where error is not null group by name, state, status, error
        ), grouped as (
            select name, state, kind, count(distinct id) as jobs, min(first_at) as first_at, max(last_at) as last_at,
                   max(id) as id, count(status) as turns, status
            from alike, unnest(ids) id group by name, state, kind, status
            order by state = 'pending', 4 desc, 7 desc limit $most::integer
        )
        select name, state, kind, jobs, first_at, last_at, id, turns, status is not distinct from 'missed', (
            select {brief("error")} from alike a
            where (a.name, a.state, a.kind) = (g.name, g.state, g.kind) and g.id = any(ids)
            order by last_at desc limit 1)
        from grouped g order by state = 'pending', jobs desc, id desc
    """
    rows = await fetch(session, query, name=name, since=since, turns_since=turns_since, most=limit)
    return [FailureGroup._make(row) for row in rows]


async def failed_turns(session: Session, name: str | None, since: datetime | None, limit: int) -> list[FailedTurn]:
    """The unresolved ones, newest first, but for a turn whose failure is that of its whole job."""
    query = f"""
        select job_id, name, number, {brief("error")}, finished_at, status from ({_UNRESOLVED}) turns
        where not is_its_failure order by finished_at desc limit $most::integer
    """
    return [FailedTurn._make(row) for row in await fetch(session, query, name=name, turns_since=since, most=limit)]
