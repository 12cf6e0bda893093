"""Who claims tasks and jobs, and renewing those claims."""

from datetime import timedelta
from typing import Literal, NamedTuple
from uuid import UUID

from elements_cron.store.migrations import IS_CURRENT
from elements_cron.store.session import Session, fetch

Table = Literal["cron_tasks", "jobs"]


class Claimant(NamedTuple):
    token: UUID
    name: str
    lease: timedelta


_RENEW = {
    # A row that somebody has locked is still ours, but waiting for it would hold up every other renewal.
    "cron_tasks": """
        with renewed as (
            update {schema}.cron_tasks set lease_until = {schema}.clock() + $lease::interval where id = any(array(
                select id from {schema}.cron_tasks where token = any($tokens::uuid[]) for no key update skip locked))
        )
        select token, array_agg(id) from {schema}.cron_tasks where token = any($tokens::uuid[]) group by token
    """,
    # A worker that can no longer write its outcomes must let its jobs go.
    "jobs": f"select * from {{schema}}.jobs_renew_leases(claims => $tokens, lease => $lease) where {IS_CURRENT}",
}


async def renew(session: Session, table: Table, tokens: list[UUID], lease: timedelta) -> dict[UUID, set[int]]:
    """Returns the rows that each token may go on with."""
    return {token: set(ids) for token, ids in await fetch(session, _RENEW[table], tokens=tokens, lease=lease)}
