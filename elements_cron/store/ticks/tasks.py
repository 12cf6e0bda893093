"""Registering tasks, a replica's survey between ticks, and the run-time controls."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple, TypedDict
from uuid import UUID

from elements_cron.store.migrations import IS_CURRENT
from elements_cron.store.session import Session, fetch
from elements_cron.store.text import as_json

Action = Literal["pause", "resume", "run", "withdraw"]


class Declaration(TypedDict):
    name: str
    description: str
    phrase: str
    position: int
    options: dict[str, object]


class Survey(NamedTuple):
    reaped: list[int] | None
    requested: list[int]
    next_expiry: datetime | None
    unserved: list[str] | None
    now: datetime


class Steering(NamedTuple):
    """What people have asked of a task that every replica runs. `ticks` and `asked_by` are the requested runs."""

    paused: bool
    last_action: int
    ticks: list[datetime]
    asked_by: list[str]


async def register(
    session: Session, process_id: UUID, name: str, lifetime: timedelta, tasks: list[Declaration]
) -> list[int]:
    query = """
        select {schema}.cron_register(process_id => $id, process_name => $name, lifetime => $lifetime, tasks => $tasks)
    """
    rows = await fetch(session, query, id=process_id, name=name, lifetime=lifetime, tasks=as_json(tasks))
    schedule_ids: list[int] = rows[0][0]
    return schedule_ids


async def survey(
    session: Session, process_id: UUID, lifetime: timedelta, *, reap: bool, lease: timedelta
) -> Survey | None:
    """None when the database does not know this replica."""
    query = (
        "select array_remove(reaped, null), requested, next_expiry, unserved, {schema}.clock() "
        "from {schema}.cron_survey(process_id => $id, lifetime => $lifetime, reap => $reap, lease => $lease) "
        f"where {IS_CURRENT}"
    )
    rows = await fetch(session, query, id=process_id, lifetime=lifetime, reap=reap, lease=lease)
    return Survey._make(rows[0]) if rows else None


async def unserved_jobs(session: Session, patience: timedelta) -> list[str]:
    return list((await session.fetch("select {schema}.jobs_unserved($1)", patience))[0][0])


async def steering(session: Session, last_actions: dict[str, int | None]) -> dict[str, Steering]:
    """Requests are those after each task's given action, and none if that is None."""
    query = """
        select t.name, t.paused_at is not null,
               coalesce((select max(id) from {schema}.cron_actions where name = t.name), 0),
               coalesce(asked.ticks, '{}'), coalesce(asked.by, '{}')
        from unnest($names::text[], $last_actions::bigint[]) seen(name, last_action)
        join {schema}.cron_tasks t on t.name = seen.name
        cross join lateral (
            select array_agg(coalesce(tick, asked_at) order by id), array_agg(asked_by order by id)
            from {schema}.cron_actions where name = t.name and id > seen.last_action and action = 'run'
        ) asked(ticks, by)
    """
    rows = await fetch(session, query, names=list(last_actions), last_actions=list(last_actions.values()))
    return {name: Steering(*rest) for name, *rest in rows}


async def names(session: Session) -> list[str]:
    return [row[0] for row in await session.fetch("select name from {schema}.cron_tasks")]


async def schedules(session: Session, name: str) -> list[str]:
    """The description of each schedule that a task has had, the present one first."""
    query = """
        select description
        from {schema}.cron_schedules s join {schema}.cron_tasks t on t.id = s.task_id
        where t.name = $name order by superseded, declared_at desc
    """
    return [row[0] for row in await fetch(session, query, name=name)]


async def nobody_would_hear(session: Session, name: str) -> bool:
    """Whether it is a task of every replica, which keeps no request for later, and no live replica has it."""
    query = """
        select 1 from {schema}.cron_tasks t
        where name = $name and {schema}.cron_on_every_replica(id) and not exists (
            select from {schema}.cron_schedules s join {schema}.processes p on s.id = any(p.schedule_ids)
            where s.task_id = t.id and p.alive_until > {schema}.clock())
    """
    return bool(await fetch(session, query, name=name))


async def has_run(session: Session, name: str, tick: datetime) -> bool:
    query = "select 1 from {schema}.cron_runs where name = $name and scheduled_at = $tick and ran_at >= $tick limit 1"
    return bool(await fetch(session, query, name=name, tick=tick))


async def span_before_pause(session: Session, name: str) -> tuple[str, datetime, datetime] | None:
    """A paused task's schedule, the instant up to which it is settled, and the instant of the pause."""
    query = """
        select description, greatest(last_tick, since), paused_at
        from {schema}.cron_schedules s join {schema}.cron_tasks t on t.id = s.task_id
        where t.name = $name and paused_at is not null and not {schema}.cron_on_every_replica(t.id)
        order by superseded, declared_at desc limit 1
    """
    return next(map(tuple, await fetch(session, query, name=name)), None)


async def miss_before_pause(
    session: Session, name: str, first: datetime, last: datetime, count: int, by: str, why: str
) -> None:
    query = """
        with missed as (
            update {schema}.cron_tasks set last_tick = $last
            where name = $name and paused_at >= $last and (last_tick < $first) is not false returning name
        )
        insert into {schema}.cron_runs (name, scheduled_at, ran_at, status, error, replica, missed_count, missed_until)
        select name, $first, {schema}.clock(), 'missed', $why, $by, $count, $last from missed
    """
    await fetch(session, query, name=name, first=first, last=last, count=count, by=by, why=why)


async def control(
    session: Session,
    name: str,
    action: Action,
    tick: datetime | None,
    by: str,
    note: str | None,
) -> bool:
    query = """
        select {schema}.cron_control(task_name => $name, verb => $action, instant => $tick, who => $by, remark => $note)
    """
    return bool((await fetch(session, query, name=name, action=action, tick=tick, by=by, note=note))[0][0])
