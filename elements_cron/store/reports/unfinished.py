"""The unfinished jobs, for `elements jobs check`."""

from typing import NamedTuple

from elements_cron.store.jobs.attempts import CLAIMED, ClaimedJob, claimed_job
from elements_cron.store.session import Session, fetch


class UnfinishedJob(NamedTuple):
    """`job` is what a worker would be given. The `later` fields and hints were put aside while it was busy."""

    job: ClaimedJob
    least_version: int
    later_fields: str | None
    later_hints: str | None


async def unfinished(session: Session, after: int, limit: int) -> list[UnfinishedJob]:
    """In the order of their ids."""
    query = f"""
        select {CLAIMED.replace("largest => 0", "largest => 2147483647")}, least_version,
               (replacement -> 'fields')::text, nullif(replacement -> 'hints', 'null')::text
        from (select id from {{schema}}.jobs where finished_at is null and id > $after::bigint
              order by id limit $most::integer) page join {{schema}}.jobs j using (id)
        order by j.id
    """
    rows = await fetch(session, query, after=after, most=limit)
    return [UnfinishedJob(claimed_job(row), *row[-3:]) for row in rows]
