"""Acting on a batch of jobs in one statement. One that is locked is passed over."""

from datetime import timedelta
from typing import Any

from elements_cron.store.jobs.controls import Way
from elements_cron.store.jobs.search import MATCHING_TURNS, JobFilter
from elements_cron.store.session import Session, fetch

# Each retry is a subtransaction, and past 64 of those in one transaction every other session slows down.
BATCH = 60

_BATCH = """
    with free as materialized (
        select id, name, state from {schema}.jobs
        where id = any($ids::bigint[]) and state = coalesce($state::text, state) for no key update skip locked
    )
"""
# A job that somebody has cancelled stays so, unless it is those that are asked for.
_IS_RETRIED = """(
    j.state = 'failed' or (j.state = 'cancelled' and $state::text is not distinct from 'cancelled')
    or ($way::text is not distinct from 'anyway' and {schema}.job_fits_no_worker(j))
)"""
_HAS_TURNS = f"(state <> 'cancelled' and exists {MATCHING_TURNS})"
_TRIED = """
    select id, state, tried.id is not null as free, holder = id as done, holder <> id as taken,
           refusal is not null as refused
    from {schema}.jobs left join tried using (id) where id = any($ids::bigint[])
"""
_MOVED = """
    select id, state, id in (select id from free) as free, id in (select id from tried) as done, false as taken,
           false as refused
    from {schema}.jobs where id = any($ids::bigint[])
"""


async def states(session: Session, ids: list[int], wanted: JobFilter, way: Way) -> list[Any]:
    """How many are in each state, and for each action how many of those it would change."""
    query = f"""
        select state, count(*) as jobs, count(*) filter (where {_IS_RETRIED} or {_HAS_TURNS}) as retry,
               count(*) filter (where {_HAS_TURNS}) as dismiss, count(*) filter (where finished_at is null) as cancel,
               count(*) filter (where {{schema}}.job_is_put_off(j, (select {{schema}}.clock()))) as run
        from {{schema}}.jobs j where id = any($ids::bigint[]) group by state
    """
    return await fetch(session, query, ids=ids, way=way, **vars(wanted))


async def retry(session: Session, ids: list[int], wanted: JobFilter, by: str, way: Way) -> list[Any]:
    """For each job: its id, its state, and whether it was `free`, is `done` or `refused`, or its key is `taken`."""
    query = f"""{_BATCH}, tried as materialized (
            select id, holder, refusal from free join {{schema}}.jobs j using (id), {{schema}}.jobs_retry_with_turns(
                target => id, whole => {_IS_RETRIED}, numbers => array{MATCHING_TURNS}, who => $by::text,
                way => $way::text)
        ) {_TRIED}
    """
    return await fetch(session, query, ids=ids, by=by, way=way, **vars(wanted))


async def dismiss(session: Session, ids: list[int], wanted: JobFilter, by: str) -> list[Any]:
    """Rows like those of `retry`."""
    query = f"""{_BATCH}, tried as materialized (
            select id, case when state <> 'cancelled' and {{schema}}.jobs_dismiss(
                target => id, numbers => array{MATCHING_TURNS}, who => $by::text) then id end as holder, null as refusal
            from free j
        ) {_TRIED}
    """
    return await fetch(session, query, ids=ids, by=by, **vars(wanted))


async def run_now(session: Session, ids: list[int], state: str | None, by: str) -> list[Any]:
    """Rows like those of `retry`."""
    query = f"""{_BATCH}, tried as materialized (
            select unnest({{schema}}.jobs_run_now(ids => array_agg(id), who => $by::text)) as id from free
        ) {_MOVED}
    """
    return await fetch(session, query, ids=ids, state=state, by=by)


async def cancel(
    session: Session, ids: list[int], state: str | None, by: str, keep: timedelta, own_keeps: dict[str, timedelta]
) -> list[Any]:
    """Rows like those of `retry`. `own_keeps` has the retention of the classes that set one."""
    query = f"""{_BATCH}, tried as materialized (
            select unnest({{schema}}.jobs_cancel(
                ids => array_agg(id), who => $by::text,
                keep => coalesce(($keeps::float8[])[array_position($names::text[], name)], $keep::float8)
            )) as id from free group by name
        ) {_MOVED}
    """
    keeps = [own.total_seconds() for own in own_keeps.values()]
    return await fetch(
        session, query, ids=ids, state=state, by=by, keep=keep.total_seconds(), names=list(own_keeps), keeps=keeps
    )
