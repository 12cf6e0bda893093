"""Renewing the claims on tasks and jobs."""

from datetime import timedelta
from typing import Literal
from uuid import UUID

from elements_cron.store.session import Session

Table = Literal["cron_tasks", "jobs"]

# A row that somebody has locked is still ours, but waiting for it would hold up every other renewal.
_RENEW = """
    with renewed as (
        update {schema}.{table} set lease_until = {schema}.clock() + $2::interval
        where id = any(array(select id from {schema}.{table} where {held} for no key update skip locked))
    )
    select token, array_agg(id) from {schema}.{table} where {held} group by token
"""
_HELD = {"cron_tasks": "token = any($1::uuid[])", "jobs": "state = 'running' and token = any($1::uuid[])"}


async def renew(session: Session, table: Table, tokens: list[UUID], lease: timedelta) -> dict[UUID, set[int]]:
    """Returns the rows that each token still holds."""
    query = _RENEW.replace("{table}", table).replace("{held}", _HELD[table])
    return {token: set(ids) for token, ids in await session.fetch(query, tokens, lease)}
