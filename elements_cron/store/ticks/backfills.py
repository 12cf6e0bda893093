"""Asking for runs of a task's past ticks."""

import json
from datetime import datetime
from typing import NamedTuple

from elements_cron.store.session import Session, fetch
from elements_cron.store.text import as_json


class PastSchedule(NamedTuple):
    description: str
    since: datetime


class TaskStanding(NamedTuple):
    """A task's schedules in the order in which it first had them, and how it stands under the present one."""

    schedules: list[PastSchedule]
    description: str
    settled: datetime
    paused: bool
    catches_up: bool
    every_replica: bool


class Unsettled(NamedTuple):
    """Ticks between what is settled and a backfill's first, which are to be recorded as missed."""

    first: str
    last: str
    ticks: int
    reason: str


class BackfillAnswer(NamedTuple):
    """See `cron_backfill`."""

    asked: int | None
    forgotten: datetime | None
    stray: datetime | None


async def standing(session: Session, name: str) -> TaskStanding | None:
    """None if no replica has ever declared the task."""
    query = """
        select s.id, description, since, greatest(last_tick, since) as settled, paused_at, options::text
        from {schema}.cron_schedules s join {schema}.cron_tasks t on t.id = s.task_id
        where t.name = $name order by superseded, declared_at desc
    """
    if not (rows := await fetch(session, query, name=name)):
        return None
    present, options = rows[0], json.loads(rows[0]["options"])
    return TaskStanding(
        [PastSchedule(row["description"], row["since"]) for row in sorted(rows, key=lambda row: row["id"])],
        present["description"],
        present["settled"],
        paused=present["paused_at"] is not None,
        catches_up=options.get("catch_up") == "all",
        every_replica="every_replica" in options,
    )


async def ask(
    session: Session,
    name: str,
    ticks: list[datetime],
    *,
    again: bool,
    by: str,
    note: str | None,
    settled: datetime,
    owed: list[datetime],
    gap: Unsettled | None,
) -> BackfillAnswer:
    query = """
        select * from {schema}.cron_backfill(
            task_name => $name, ticks => $ticks, again => $again, who => $by, remark => $note, settled => $settled,
            owed => $owed, gap => $gap)
    """
    missed = gap and as_json(gap._asdict())
    [row] = await fetch(
        session, query, name=name, ticks=ticks, again=again, by=by, note=note, settled=settled, owed=owed, gap=missed
    )
    return BackfillAnswer._make(row)
