"""The cron tasks of the roster."""

import asyncio
import os
import select
from functools import partial

from elements_cron import Cron, Tick, sql, sql_sync
from faults.roster import ENQUEUER, ON_PURPOSE, REPLICAS, TASKS, TaskSpec, own_work
from faults.subject.jobs import FollowUp
from faults.subject.recording import RELEASE, SLOT, recorded

_COMMIT = "insert into commits (name, tick, pid) values ($1, $2, $3)"


def declare(cron: Cron) -> None:
    foreign = {own_work(slot) for slot in REPLICAS if slot != SLOT}
    for name, spec in TASKS.items():
        if name not in foreign:
            cron(
                f"every {spec.period(RELEASE)}s",
                name,
                partial(_plain if spec.plain else _async, spec),
                serial=spec.serial,
                atomic=spec.atomic,
                catch_up="all" if spec.catch_up_all else "latest",
                max_lateness=spec.max_lateness,
            )


async def _async(spec: TaskSpec, tick: Tick) -> None:
    due = int(tick.scheduled_at.timestamp())
    with recorded(tick.name, due=due):
        if spec.atomic:
            await sql(_COMMIT, tick.name, due, os.getpid())
        if tick.name == ENQUEUER:
            await FollowUp(ref=str(due)).schedule()
        await asyncio.sleep(spec.seconds)
        _fail_now_and_then(due)


def _plain(spec: TaskSpec, tick: Tick) -> None:
    due = int(tick.scheduled_at.timestamp())
    with recorded(tick.name, due=due):
        if spec.atomic:
            sql_sync(_COMMIT, tick.name, due, os.getpid())
        select.select([], [], [], spec.seconds)  # libfaketime breaks time.sleep.
        _fail_now_and_then(due)


def _fail_now_and_then(due: int) -> None:
    if due % 13 == 0:
        raise RuntimeError(ON_PURPOSE)
