"""The figures that are the same on every replica, read in one statement."""

import json
from typing import NamedTuple

from elements_cron.store.session import Session


class TaskFigures(NamedTuple):
    name: str
    last_success: float | None
    paused: bool
    hung: bool


class Backlog(NamedTuple):
    """`held` of the `depth` are in line behind a limit."""

    name: str
    queue: str
    depth: int
    age: float
    held: int


class Figures(NamedTuple):
    """Instants are Unix times, and ages are seconds. `tallies` has, by gauge, a count for each class of jobs."""

    read_at: float
    tasks: list[TaskFigures]
    backlogs: list[Backlog]
    tallies: dict[str, dict[str, int]]


def _by_class(rows: str) -> str:
    return (
        f"(select coalesce(json_object_agg(name, n), '{{}}') from (select name, count(*) n from {rows} group by 1) c)"
    )


def _waiting_for(kind: str) -> str:
    return f"""(
        select j.name from {{schema}}.job_journal w, lateral (
            select name from {{schema}}.jobs where id = job_id and turn = w.turn and state = 'waiting' offset 0
        ) j where status = 'waiting' and kind = '{kind}') waits"""


_TALLIES = {
    "running": "{schema}.jobs where phase = 'running'",
    "overdue": "{schema}.jobs where phase = 'running' and overdue_at is not null",
    "awaiting_signal": _waiting_for("signal"),
    "awaiting_children": _waiting_for("gather"),
    "unread_signals": """(
        select j.name from {schema}.job_signals, lateral (
            select name from {schema}.jobs where id = job_id and finished_at is null offset 0
        ) j where taken_at is null) unread""",
    "paused": "{schema}.job_pauses",
    "unresolved_turns": """(
        select j.name from {schema}.jobs_unresolved_turns, lateral (
            select name from {schema}.jobs where id = job_id and state <> 'cancelled' offset 0) j) unresolved""",
    "hung": "{schema}.hung_runs where kind = 'job' and valid_until > now",
}

_UNFINISHED = "{schema}.jobs where state in ('pending', 'waiting')"
# Backlogs are read class by class along the index, so that jobs which are not due yet cost nothing.
_FIGURES = f"""
    with moment as materialized (select {{schema}}.clock() as now)
    select extract(epoch from now)::float8,
        (select coalesce(json_agg(json_build_array(
                    name, extract(epoch from last_success_at), paused_at is not null,
                    name in (select name from {{schema}}.hung_runs where kind = 'task' and valid_until > now))), '[]')
         from {{schema}}.cron_tasks where name = any($1::text[])),
        (select coalesce(json_agg(json_build_array(name, queue, depth, extract(epoch from now - oldest), held)), '[]')
         from (
             select name, min(queue) as queue, sum(depth) as depth, min(oldest) as oldest,
                    coalesce(sum(depth) filter (where partition_key > ''), 0) as held
             from {{schema}}.jobs_first_unfinished f, lateral (
                 select count(*) as depth, min(run_at) as oldest from (
                     select run_at from {_UNFINISHED} and f.partition_key = '' and name = f.name and partition_key = ''
                         and least_version = f.least_version and run_at <= now
                     union all
                     select run_at from {_UNFINISHED} and f.partition_key > '' and name = f.name and partition_key > ''
                 ) due
             ) due group by name
         ) backlogs where depth > 0),
        json_build_object({", ".join(f"'{gauge}', {_by_class(rows)}" for gauge, rows in _TALLIES.items())})
    from moment
"""


async def read_figures(session: Session, task_names: list[str]) -> Figures:
    ((read_at, *lists),) = await session.fetch(_FIGURES, task_names)
    tasks, backlogs, tallies = map(json.loads, lists)
    return Figures(read_at, [TaskFigures(*row) for row in tasks], [Backlog(*row) for row in backlogs], tallies)
