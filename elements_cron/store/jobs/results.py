"""What finished jobs returned, for their parents and for whoever waits."""

import json
from typing import NamedTuple

from elements_cron.store.session import Session, fetch


class Result(NamedTuple):
    """`text` is JSON. `unsaved` says why a job that succeeded has none. `error` is the end of its traceback."""

    id: int
    name: str
    state: str
    text: str | None
    unsaved: str | None
    error: str | None


_RESULT = "select id, name, state, result, unsaved, right(error, 2000) from {schema}.jobs"


async def of(session: Session, job_id: int) -> Result | None:
    rows = await fetch(session, _RESULT + " where id = $job_id::bigint", job_id=job_id)
    return Result._make(rows[0]) if rows else None


async def of_children(session: Session, parent_id: int, first: int, last: int) -> list[Result]:
    """The first page of results of the children with ids in this range. Empty if they have been pruned."""
    query = "select {schema}.job_results_page(parent => $parent_id, first_id => $first, last_id => $last)"
    [(page,)] = await fetch(session, query, parent_id=parent_id, first=first, last=last)
    return list(map(Result._make, json.loads(page)))


async def watch(session: Session, ids: list[int]) -> dict[int, bool]:
    """Asks to be notified of these jobs. Returns those that have not finished, and whether each could be marked."""
    # A job with a write under way may have missed the mark, and would notify nobody, so it is left for the next try.
    # Finding that out takes a lock for each job, hence the limit.
    query = """
        with marked as (
            update {schema}.jobs set watched = true where id = any(array(
                select id from (
                    select id from {schema}.jobs where id = any($ids::bigint[]) and finished_at is null and not watched
                    order by random() limit 500 for no key update skip locked
                ) unmarked where {schema}.job_is_quiet(id)))
            returning id
        )
        select id, watched or id in (select id from marked) from {schema}.jobs
        where id = any($ids::bigint[]) and finished_at is null
    """
    return {row[0]: row[1] for row in await fetch(session, query, ids=ids)}
