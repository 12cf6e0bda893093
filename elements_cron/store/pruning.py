"""Deleting old history, in batches so small that nobody waits for one."""

from datetime import UTC, datetime, timedelta

from elements_cron.settings import Settings
from elements_cron.store.session import Session, fetch

FAILURES_STAY_LONGER = 3
RUNS_ALWAYS_KEPT = 100
_BATCH = 500
_LONG_AGO = datetime(1900, 1, 1, tzinfo=UTC)

# Walks the old rows instead of searching them, so that a batch costs the same however many must stay.
_RUNS = """
    with batch as materialized (
        select id, name, ran_at, status, requested_by from {schema}.cron_runs
        where (ran_at, id) > ($ran_at, $id) and ran_at < (select {schema}.clock() - $retention::interval)
        order by ran_at, id limit $batch
    ), oldest_kept as materialized (
        select name, (select id from {schema}.cron_runs r where r.name = names.name
                      order by id desc offset $kept - 1 limit 1) as id
        from (select distinct name from batch) names
    ), deleted as (
        delete from {schema}.cron_runs where id = any(array(
            select batch.id from batch join oldest_kept using (name)
            where batch.id < oldest_kept.id and status <> 'running'
              -- A run that made a tick up outlasts the row which says that the tick failed or was missed.
              and ((status = 'succeeded' and requested_by is null) or ran_at < {schema}.clock() - $longer::interval)))
        returning name, scheduled_at, status
    ), forgotten as (
        insert into {schema}.cron_pruned as p
        select name, min(scheduled_at), max(scheduled_at) from deleted where status = 'succeeded'
        group by name order by name
        on conflict (name) do update
        set first_tick = least(p.first_tick, excluded.first_tick), last_tick = greatest(p.last_tick, excluded.last_tick)
    )
    select ran_at, id from batch order by ran_at desc, id desc limit 1
"""


async def prune_runs(session: Session, retention: timedelta) -> None:
    longer = retention * FAILURES_STAY_LONGER
    terms = {"retention": retention, "longer": longer, "batch": _BATCH, "kept": RUNS_ALWAYS_KEPT}
    after = [{"ran_at": _LONG_AGO, "id": 0}]
    while after:
        after = await fetch(session, _RUNS, **after[0], **terms)
    while (await fetch(session, "select {schema}.cron_prune(batch => $batch, age => $longer)", **terms))[0][0]:
        pass


async def prune_jobs(session: Session, retention: timedelta = Settings.retention) -> None:
    while (await session.fetch(f"select {{schema}}.jobs_release_kept(batch => {20 * _BATCH})"))[0][0]:
        pass
    query = "select {schema}.jobs_prune(batch => $batch, age => $age, since => $since)"
    since: datetime | None = _LONG_AGO
    while since:
        [(since,)] = await fetch(session, query, batch=_BATCH, age=retention * FAILURES_STAY_LONGER, since=since)
