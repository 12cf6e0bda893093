"""Retrying or cancelling a batch of jobs in one statement. One that is locked is passed over."""

from datetime import timedelta
from typing import Any

from elements_cron.store.jobs.controls import Way
from elements_cron.store.session import Session, fetch

# Each retry is a subtransaction, and past 64 of those in one transaction every other session slows down.
BATCH = 60

_BATCH = """
    with free as materialized (
        select id, name from {schema}.jobs where id = any($ids::bigint[]) and state = coalesce($state::text, state)
        for no key update skip locked
    )
"""


async def states(session: Session, ids: list[int], way: Way) -> list[Any]:
    """How many are in each state, and how many of those can be retried."""
    query = """
        select state, count(*) as jobs, count(*) filter (
            where state in ('failed', 'cancelled') or ({schema}.job_between_turns(j) and error is not null)
               or ($way::text = 'anyway' and {schema}.job_fits_no_worker(j))
        ) as retriable
        from {schema}.jobs j where id = any($ids::bigint[]) group by state
    """
    return await fetch(session, query, ids=ids, way=way)


async def retry(session: Session, ids: list[int], state: str | None, by: str, way: Way) -> list[Any]:
    """For each job: its id, its state, and whether it was `free`, is `done` or `refused`, or its key is `taken`."""
    query = f"""{_BATCH}, tried as materialized (
            select id, holder, refusal
            from free, {{schema}}.jobs_retry(target => id, turn_number => null, who => $by::text, way => $way::text)
        )
        select id, state, tried.id is not null as free, holder = id as done, holder <> id as taken,
               refusal is not null as refused
        from {{schema}}.jobs left join tried using (id) where id = any($ids::bigint[])
    """
    return await fetch(session, query, ids=ids, state=state, by=by, way=way)


async def cancel(
    session: Session, ids: list[int], state: str | None, by: str, keep: timedelta, own_keeps: dict[str, timedelta]
) -> list[Any]:
    """Rows like those of `retry`. `own_keeps` has the retention of the classes that set one."""
    query = f"""{_BATCH}, tried as materialized (
            select unnest({{schema}}.jobs_cancel(
                ids => array_agg(id), who => $by::text,
                keep => coalesce(($keeps::float8[])[array_position($names::text[], name)], $keep::float8)
            )) as id from free group by name
        )
        select id, state, id in (select id from free) as free, id in (select id from tried) as done, false as taken,
               false as refused
        from {{schema}}.jobs where id = any($ids::bigint[])
    """
    keeps = [own.total_seconds() for own in own_keeps.values()]
    return await fetch(
        session, query, ids=ids, state=state, by=by, keep=keep.total_seconds(), names=list(own_keeps), keeps=keeps
    )
