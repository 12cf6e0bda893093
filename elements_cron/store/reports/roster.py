"""Where every task stands, and which processes are alive."""

from datetime import datetime, timedelta
from typing import Any, NamedTuple

from elements_cron.store.reports.history import BRIEF_RUN, NEWEST_FIRST, of_task
from elements_cron.store.session import Session
from elements_cron.store.ticks.runs import Run


class TaskRow(NamedTuple):
    """A task's claim row, with its present schedule.

    `last_tick` is the newest row of history for the latest tick, and `last_outcome` that of the latest tick that ran
    and ended. Neither need be `last_run`, which may have repeated an old tick.
    """

    name: str
    phrase: str | None
    description: str | None
    options: str | None
    declared_at: datetime | None
    live: bool
    settled: datetime | None
    last_success_at: datetime | None
    paused_at: datetime | None
    paused_by: str | None
    pause_note: str | None
    requested: bool
    lease_until: datetime | None
    replica: str | None
    tick: datetime | None
    waiting: bool
    started_at: datetime | None
    last_run: Run | None
    last_tick: Run | None
    last_outcome: Run | None


class Unsteady(NamedTuple):
    failed: int
    ticks: int
    last_failure: Run


class Process(NamedTuple):
    kind: str
    name: str
    started_at: datetime
    seen_at: datetime
    tasks: int
    job_names: list[str]
    queues: list[str]
    concurrency: int | None
    silent: bool


class Cohort(NamedTuple):
    """Tasks on one schedule that are settled up to the same instant."""

    description: str
    settled: datetime
    jitter: float | None
    live: bool
    names: list[str]


class Disagreement(NamedTuple):
    task: str
    description: str
    replicas: list[str]


_ALIVE = "{schema}.processes where alive_until > (select {schema}.clock())"

_PRESENT = f"""
    select distinct on (task_id) *, id in (select unnest(schedule_ids) from {_ALIVE}) as live
    from {{schema}}.cron_schedules where {{wanted}} order by task_id, live desc, superseded, declared_at desc
"""


def _of_latest_tick(condition: str) -> str:
    """Scheduled runs come in the order of their ticks, so the search goes back only to the newest of those."""
    runs = f"{{schema}}.cron_runs where {of_task('t.name')} and {condition}"
    return f"""
        select {BRIEF_RUN} from {runs}
            and (latest.status in ('running', 'missed') or latest.requested_by is not null)
            and id >= coalesce((select id from {runs} and requested_by is null order by {NEWEST_FIRST} limit 1), 0)
        order by coalesce(missed_until, scheduled_at) desc, id desc limit 1
    """


_NAMED = "select id from {schema}.cron_tasks where name = any($1::text[])"
_TASK_ROWS = f"""
    with present as ({_PRESENT})
    select t.name, s.phrase, description, s.options::text, s.declared_at, coalesce(s.live, false),
           greatest(t.last_tick, s.since), t.last_success_at, t.paused_at, pause.asked_by, pause.note,
           t.id in (select task_id from {{schema}}.cron_requests),
           case when t.token is not null then t.lease_until end, t.replica, t.tick, t.waiting,
           (select ran_at from {{schema}}.cron_runs where t.token is not null and id = t.run_id),
           latest.*, tick.*, outcome.*
    from {{schema}}.cron_tasks t
    left join present s on s.task_id = t.id
    left join lateral (
        select asked_by, note from {{schema}}.cron_actions
        where t.paused_at is not null and name = t.name and action = 'pause' order by id desc limit 1
    ) pause on true
    left join lateral (
        select {BRIEF_RUN} from {{schema}}.cron_runs where {of_task("t.name")} order by {NEWEST_FIRST} limit 1
    ) latest on true
    left join lateral ({_of_latest_tick("true")}) tick on true
    left join lateral ({_of_latest_tick("status not in ('running', 'missed')")}) outcome on true
    where $1::text[] is null or t.name = any($1)
    order by s.position, t.name
"""
_OWN_COLUMNS = len(TaskRow._fields) - 3
_RUN_COLUMNS = len(Run.__slots__)


async def task_rows(session: Session, names: list[str] | None = None) -> list[TaskRow]:
    """In the order declared."""
    query = _TASK_ROWS.replace("{wanted}", "true" if names is None else f"task_id in ({_NAMED})")
    return [_task_row(row) for row in await session.fetch(query, names)]


def _task_row(row: Any) -> TaskRow:
    last_run, last_tick, outcome = (
        Run(*row[start : start + _RUN_COLUMNS]) if row[start] else None
        for start in range(_OWN_COLUMNS, len(row), _RUN_COLUMNS)
    )
    ended = last_run if last_run and last_run.status not in ("running", "missed") else None
    return TaskRow._make((*row[:_OWN_COLUMNS], last_run, last_tick or last_run, outcome or ended))


async def recent_failures(session: Session, names: list[str], since: datetime, runs: int) -> list[Unsteady]:
    """The tasks that have started to fail more than once in their last so many runs. A tick counts by its last run."""
    query = f"""
        select counts.failed, counts.ticks, r.* from unnest($1::text[]) wanted(task), lateral (
            select count(*) filter (where failed) as failed, count(*) as ticks, max(id) filter (where failed) as last,
                   count(*) filter (where failed and failed_before is not true) as spells
            from (
                select *, lag(failed) over (order by scheduled_at) as failed_before from (
                    select distinct on (scheduled_at) id, scheduled_at, status <> 'succeeded' as failed from (
                        select id, scheduled_at, ran_at, status from {{schema}}.cron_runs
                        where {of_task("task")} order by {NEWEST_FIRST} limit {runs:d}
                    ) latest where ran_at > $2 and status not in ('running', 'missed') order by scheduled_at, id desc
                ) ticks
            ) in_order
        ) counts, lateral (select {BRIEF_RUN} from {{schema}}.cron_runs where id = counts.last offset 0) r
        where spells > 1
    """
    return [Unsteady(row[0], row[1], Run(*row[2:])) for row in await session.fetch(query, names, since)]


async def cohorts(session: Session, settled_before: datetime) -> list[Cohort]:
    """Paused tasks are left out."""
    query = f"""
        select description, greatest(last_tick, since), (options ->> 'jitter')::float8, live, array_agg(name)
        from {{schema}}.cron_tasks t join ({_PRESENT.replace("{wanted}", "true")}) s on s.task_id = t.id
        where paused_at is null and greatest(last_tick, since) < $1 group by 1, 2, 3, 4
    """
    return [Cohort._make(row) for row in await session.fetch(query, settled_before)]


async def runs_by_replica(session: Session, names: list[str]) -> list[Run]:
    """Of each of these tasks, each live replica's latest tick."""
    query = f"""
        select r.* from unnest($1::text[]) wanted(task), lateral (
            select distinct on (replica) {BRIEF_RUN} from (
                select * from {{schema}}.cron_runs where {of_task("task")} order by {NEWEST_FIRST} limit 1000
            ) latest where replica in (select name from {_ALIVE} and kind = 'replica')
            order by replica, scheduled_at desc, id desc
        ) r
    """
    return [Run(*row) for row in await session.fetch(query, names)]


async def processes(session: Session, lease: timedelta) -> list[Process]:
    """Those that live, and those that fell silent in the last hour. One that shuts down takes its row with it."""
    # An idle replica reports less often than once a lease, so until then its open connection speaks for it.
    query = """
        select kind, name, started_at, seen_at, cardinality(schedule_ids), job_names, queues, concurrency,
               alive_until <= now or coalesce(
                   seen_at < now - $1::interval and backend not in (select pid from pg_stat_activity), false)
        from {schema}.processes, {schema}.clock() now
        where alive_until > now - interval '1 hour' order by started_at, name
    """
    return [Process._make(row) for row in await session.fetch(query, lease)]


async def has_replica(session: Session, task: str) -> bool:
    """Whether a live replica would run this task."""
    query = f"""
        select 1 from {{schema}}.cron_tasks t join {{schema}}.cron_schedules s on s.task_id = t.id
        where t.name = $1 and s.id in (select unnest(schedule_ids) from {_ALIVE}) limit 1
    """
    return bool(await session.fetch(query, task))


async def served_jobs(session: Session) -> set[str]:
    """The classes of jobs that live workers know."""
    return {row[0] for row in await session.fetch(f"select unnest(job_names) from {_ALIVE}")}


async def disagreements(session: Session) -> list[Disagreement]:
    """Each schedule of the tasks for which live replicas declare more than one."""
    query = f"""
        select t.name, description, replicas from (
            select task_id, description, replicas, count(*) over (partition by task_id) as rivals
            from (select id, array_agg(name order by name) as replicas
                  from (select name, unnest(schedule_ids) as id from {_ALIVE}) declared group by id) live
            join {{schema}}.cron_schedules using (id)
        ) s join {{schema}}.cron_tasks t on t.id = s.task_id
        where rivals > 1 order by t.name, description
    """
    return [Disagreement._make(row) for row in await session.fetch(query)]
