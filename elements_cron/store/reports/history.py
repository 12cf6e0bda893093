"""History, as the admin page and the command line read it."""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from elements_cron.store.session import Session, fetch
from elements_cron.store.ticks.runs import Run

STATUSES = ("running", "succeeded", "failed", "timed_out", "interrupted", "lost", "missed")
FAILURES = ("failed", "timed_out", "interrupted", "lost")


def brief(error: str) -> str:
    """For lists, only the ends of a long error: a timeout is named first, and an exception last."""
    ends = f"left({error}, 200) || '…' || right({error}, 1800)"
    return f"case when length({error}) > 2000 then {ends} else {error} end"


BRIEF_RUN = f"""
    id, name, scheduled_at, ran_at, duration_ms, status, {brief("error")} as error,
    replica, requested_by, missed_count, missed_until, dismissed_at
"""
NEWEST_FIRST = "name desc, id desc"


def of_task(name: str) -> str:
    """SQL for `name = ...`, as a range.

    With `=` the planner may walk all of history by id to find a rare task's run.
    """
    return f"name between {name} and {name}"


class Missed(NamedTuple):
    """A stretch of missed ticks. `ticks` of them have yet to be made up, and the last two count for its whole task."""

    name: str
    ticks: int
    first: datetime
    last: datetime
    run_id: int
    task_ticks: int
    task_stretches: int


class TickState(NamedTuple):
    """`status` is that of a run, or else requested, missed, dismissed, pruned or not_run."""

    scheduled_at: datetime
    status: str
    run_id: int | None


class Action(NamedTuple):
    action: str
    scheduled_at: datetime | None
    at: datetime
    by: str
    note: str | None


async def task_runs(
    session: Session, name: str | None, *, status: str | None = None, before: int | None = None, limit: int = 50
) -> list[Run]:
    """Newest first. Only the filters given go in the query, so that each combination gets its own plan."""
    if status is not None and status not in STATUSES:
        raise ValueError(f"No run is ever {status!r:.80}. The statuses are {', '.join(STATUSES)}.")
    statuses = FAILURES if status == "failed" else status and [status]
    filters = {
        of_task("$name::text"): name,
        "status = any($statuses::text[])": statuses,
        "id < $before::bigint": before,
    }
    where = " and ".join(condition for condition, value in filters.items() if value is not None) or "true"
    order = "id desc" if name is None else NEWEST_FIRST
    query = f"select * from {{schema}}.cron_runs where {where} order by {order} limit $most::integer"
    rows = await fetch(session, query, name=name, statuses=statuses, before=before, most=limit)
    return [Run.of(row) for row in rows]


async def latest_runs(session: Session, limit: int) -> list[Run]:
    query = f"select {BRIEF_RUN} from {{schema}}.cron_runs order by id desc limit $1::integer"
    return [Run(*row) for row in await session.fetch(query, limit)]


async def recent_runs(session: Session, names: list[str], each: int) -> dict[str, list[Run]]:
    """The last few runs of each task, newest first."""
    query = f"""
        select r.* from unnest($1::text[]) wanted(task), lateral (
            select {BRIEF_RUN} from {{schema}}.cron_runs where {of_task("task")} order by {NEWEST_FIRST} limit {each:d}
        ) r order by r.id desc
    """
    found = defaultdict(list)
    for row in await session.fetch(query, names):
        found[row["name"]].append(Run(*row))
    return found


async def missed_since(
    session: Session, since: datetime | None, name: str | None = None, each: int = 3
) -> list[Missed]:
    """Each task's latest stretches that nobody has dismissed. A task that missed few ticks is rare, and comes first."""
    query = """
        select name, missed_count, scheduled_at, missed_until, id, ticks::bigint, stretches from (
            select *, sum(missed_count) over task as ticks, count(*) over task as stretches,
                   row_number() over (task order by scheduled_at desc) as rank
            from {schema}.cron_runs
            where missed_count is not null and ran_at > coalesce($since::timestamptz, '-infinity')
              and dismissed_at is null and name = coalesce($name::text, name)
            window task as (partition by name)
        ) found where rank <= $each::integer order by ticks, name, rank
    """
    return [Missed._make(row) for row in await fetch(session, query, since=since, name=name, each=each)]


async def tick_states(session: Session, name: str, ticks: list[datetime]) -> list[TickState]:
    """What has become of each, in their order. A success stands, whatever a later run of that tick has done."""
    query = """
        with runs as materialized (
            select id, scheduled_at, missed_until, status, dismissed_at from {schema}.cron_runs
            where name = $name::text and scheduled_at <= $last and coalesce(missed_until, scheduled_at) >= $first
        ), own as (
            select distinct on (scheduled_at) scheduled_at as tick, id, status from runs where status <> 'missed'
            order by scheduled_at, status = 'running' desc, status = 'succeeded' desc, id desc
        ), stretches as materialized (select * from runs where status = 'missed')
        select tick, case
            when tick in (select r.tick from {schema}.cron_requests r join {schema}.cron_tasks t on t.id = task_id
                          where t.name = $name) then 'requested'
            else coalesce(
                status,
                (select case when dismissed_at is null then 'missed' else 'dismissed' end from stretches
                 where tick between scheduled_at and missed_until limit 1),
                (select 'pruned' from {schema}.cron_pruned
                 where name = $name and tick between first_tick and last_tick),
                'not_run') end, id
        from unnest($ticks::timestamptz[]) tick left join own using (tick) order by tick
    """
    rows = await fetch(session, query, name=name, ticks=ticks, first=ticks[0], last=ticks[-1]) if ticks else []
    return [TickState._make(row) for row in rows]


async def task_actions(session: Session, name: str, limit: int) -> list[Action]:
    query = """
        select action, tick, asked_at, asked_by, note from {schema}.cron_actions
        where name = $1 order by id desc limit $2::integer
    """
    return [Action._make(row) for row in await session.fetch(query, name, limit)]
