"""Deleting old history, in batches so small that nobody waits for one."""

from datetime import UTC, datetime, timedelta

from elements_cron.store.session import Session

FAILURES_STAY_LONGER = 3
RUNS_ALWAYS_KEPT = 100
_BATCH = 500

# Walks the old rows instead of searching them, so that a batch costs the same however many must stay.
_RUNS = """
    with batch as materialized (
        select id, name, ran_at, status from {schema}.cron_runs
        where (ran_at, id) > ($1, $2) and ran_at < (select {schema}.clock() - $3::interval)
        order by ran_at, id limit $4
    ), oldest_kept as materialized (
        select name, (select id from {schema}.cron_runs r where r.name = names.name
                      order by id desc offset $5 - 1 limit 1) as id
        from (select distinct name from batch) names
    ), deleted as (
        delete from {schema}.cron_runs where id = any(array(
            select batch.id from batch join oldest_kept using (name)
            where batch.id < oldest_kept.id and status <> 'running'
              and (status = 'succeeded' or ran_at < {schema}.clock() - $6::interval)))
    )
    select ran_at, id from batch order by ran_at desc, id desc limit 1
"""

_DELETE = """
    delete from {schema}.{table} where id = any(array(
        select id from {schema}.{table} where {condition} limit $1 for update skip locked
    )) returning 1
"""
_EXPIRED = "keep_until < (select {schema}.clock())"


async def prune_runs(session: Session, retention: timedelta) -> None:
    for_failures = retention * FAILURES_STAY_LONGER
    after = [(datetime(1900, 1, 1, tzinfo=UTC), 0)]
    while after:
        after = await session.fetch(_RUNS, *after[0], retention, _BATCH, RUNS_ALWAYS_KEPT, for_failures)
    # A task's last action stays, because it says who paused it.
    superseded = "id < (select max(id) from {schema}.cron_actions later where later.name = cron_actions.name"
    old = f"asked_at < {{schema}}.clock() - $2::interval and {superseded} and later.action <> 'run')"
    await _delete(session, "cron_actions", old, for_failures)
    await _delete(session, "processes", "alive_until < {schema}.clock() - interval '1 day'")


async def prune_jobs(session: Session) -> None:
    await _delete(session, "jobs", f"state in ('succeeded', 'failed', 'cancelled') and {_EXPIRED}")
    await _delete(session, "job_errors", _EXPIRED)


async def _delete(session: Session, table: str, condition: str, *args: object) -> None:
    query = _DELETE.replace("{table}", table).replace("{condition}", condition)
    while len(await session.fetch(query, _BATCH, *args)) == _BATCH:
        pass
