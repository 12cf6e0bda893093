"""Each task's state, worked out from its claim row, its schedule and its last runs."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from elements_cron.admin.documents import Document, document, instant
from elements_cron.runtime.runtime import Runtime
from elements_cron.schedule import Schedule, ScheduleError, parse_schedule
from elements_cron.settings import Settings
from elements_cron.store.reports import roster
from elements_cron.store.reports.history import FAILURES
from elements_cron.store.reports.roster import TaskRow, Unsteady
from elements_cron.store.session import read_clock
from elements_cron.store.ticks.runs import Run
from elements_cron.ticker.agenda import AgendaItem, start_of, tick_after
from elements_cron.ticker.task import Task

PROBLEMS = ("failing", "overdue", "overrunning", "missed")
_RECENT_RUNS, _LATELY = 10, timedelta(days=1)
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


async def task_overview(
    runtime: Runtime,
    known: Mapping[str, Task] | None = None,
    now: datetime | None = None,
    names: list[str] | None = None,
) -> list[Document]:
    """Every task, or those named, in the order declared. Without the app's `known` tasks, the database decides."""
    session, settings = runtime.reports, runtime.settings
    now = now or await read_clock(session)
    rows = {row.name: row for row in await roster.task_rows(session, names)}
    declared = {name: known[name] for name in names or known if name in known} if known else {}
    expected = _last_release(rows) if known is None else {key for key in declared if settings.allows(key)}
    for key, task in declared.items():
        if key not in rows or rows[key].description is None:
            rows[key] = _unregistered(task, settings, rows.get(key))
    everywhere = [name for name, row in rows.items() if _options(row.options).get("every_replica")]
    by_replica = defaultdict(list)
    for run in await roster.runs_by_replica(session, everywhere) if everywhere else ():
        by_replica[run.name].append(run)
    busy = [key for key, row in rows.items() if row.last_run and row.last_run.ran_at > now - _LATELY]
    recent = await roster.recent_failures(session, [*{*busy} - {*everywhere}], now - _LATELY, _RECENT_RUNS)
    unsteady = {found.last_failure.name: found for found in recent}
    tasks = []
    for key, row in rows.items():
        enabled = row.live or (key in expected and row.declared_at is not None)
        dormant = None if enabled else "inactive" if key in declared else "retired"
        tasks.append(_task(row, by_replica.get(key, []), unsteady.get(key), dormant, now, grace_of(settings)))
    return tasks


def grace_of(settings: Settings) -> timedelta:
    """How late a tick may be: one lease for a dead owner to be noticed, and one more for the takeover."""
    return 2 * settings.lease


@lru_cache(maxsize=16_384)
def schedule_of(description: str | None) -> Schedule | None:
    """None for words that only a newer release can read."""
    try:
        return None if description is None else parse_schedule(description)
    except ScheduleError:
        return None


def jittered(name: str, description: str | None, tick: datetime, jitter: float | None) -> datetime:
    schedule = schedule_of(description) if jitter else None
    return start_of(name, schedule, tick, timedelta(seconds=jitter)) if schedule and jitter else tick


def next_runs(task: Document, count: int) -> list[str]:
    """When they start, which with jitter is after their ticks."""
    if not (schedule := schedule_of(task["understood"])) or not task["next_run_at"]:
        return []
    starts = [datetime.fromisoformat(task["next_run_at"])]
    tick: datetime | None = starts[0]  # Jitter never puts a start off as far as the next tick.
    while len(starts) < count and tick and (tick := schedule.next_after(tick)):
        starts.append(jittered(task["name"], task["understood"], tick, task["options"].get("jitter")))
    return [start.astimezone(UTC).isoformat() for start in starts]


@lru_cache(maxsize=256)
def _options(stored: str | None) -> Document:
    return dict(json.loads(stored or "{}"))


def _last_release(rows: dict[str, TaskRow]) -> set[str]:
    """With every replica down, the tasks of the last one to start are late, not retired."""
    if any(row.live for row in rows.values()):
        return set()
    latest = max((row.declared_at or _LONG_AGO for row in rows.values()), default=_LONG_AGO)
    return {name for name, row in rows.items() if row.declared_at == latest}


def _unregistered(task: Task, settings: Settings, row: TaskRow | None) -> TaskRow:
    item = AgendaItem.of(task, settings)
    declaration = item.declaration()
    return (row or TaskRow._make([None] * len(TaskRow._fields)))._replace(
        name=task.name,
        phrase=declaration["phrase"],
        description=item.schedule.describe(),
        options=json.dumps(declaration["options"]),
    )


class _Timing(NamedTuple):
    next_run: datetime | None = None
    overdue_since: datetime | None = None
    overrunning_since: datetime | None = None
    ended: bool = False


def _timing(row: TaskRow, schedule: Schedule, settled: datetime, now: datetime, grace: timedelta) -> _Timing:
    options = _options(row.options)

    def start_after(moment: datetime) -> datetime | None:
        tick = tick_after(schedule, moment)
        return tick and jittered(row.name, row.description, tick, options.get("jitter"))

    due = start_after(settled)
    if due is None or due > now:
        return _Timing(due, ended=due is None)
    # A task that runs on every replica leaves no trace until a run has ended.
    unseen = row.live and options.get("every_replica")
    overdue_since = due if not unseen and max(due, _busy_until(row)) + grace < now else None
    # A run that catches up, or repeats a tick, is not to blame for the ticks before it started.
    blocked = start_after(max(settled, row.started_at or settled)) if _claimed(row, now) and not row.waiting else None
    return _Timing(start_after(now), overdue_since, blocked if blocked and blocked + grace < now else None)


def _claimed(row: TaskRow, now: datetime) -> bool:
    return row.lease_until is not None and row.lease_until > now


def _task(
    row: TaskRow, by_replica: list[Run], unsteady: Unsteady | None, dormant: str | None, now: datetime, grace: timedelta
) -> Document:
    schedule, claimed, timing = schedule_of(row.description), _claimed(row, now), _Timing()
    if schedule and row.settled and not dormant and not row.paused_at:
        timing = _timing(row, schedule, row.settled, now, grace)
    outcomes: Sequence[Run | None] = by_replica or (row.last_outcome,)
    failure = next((run for run in outcomes if run and run.status in FAILURES), None)
    if unsteady and not failure:  # One success does not clear a task that keeps failing now and then.
        failure = unsteady.last_failure
    claim = {"replica": row.replica, "scheduled_at": instant(row.tick), "waiting": row.waiting}
    return {
        "name": row.name,
        "schedule": row.phrase,
        "understood": row.description,
        "zone": schedule and schedule.zone.key,
        "options": _options(row.options),
        "state": dormant or _state(row, timing, claimed=claimed, failing=bool(failure)),
        "next_run_at": instant(timing.next_run),
        "overdue_since": instant(timing.overdue_since),
        "overrunning_since": instant(timing.overrunning_since),
        "last_run": row.last_run and document(row.last_run),
        "last_success_at": instant(row.last_success_at),
        "failure": failure and document(failure),
        "unsteady": unsteady and document(unsteady, without="last_failure"),
        "last_tick": row.last_tick and document(row.last_tick),
        "by_replica": [document(run) for run in by_replica],
        "paused": row.paused_at is not None,
        "pause": row.paused_at and {"at": instant(row.paused_at), "by": row.paused_by, "note": row.pause_note},
        "requested": bool(row.requested),
        "claim": claim if claimed else None,
    }


def _busy_until(row: TaskRow) -> datetime:
    """A task never overlaps itself, so it is not late for a tick while it is still on the last one."""
    run = row.last_run
    ended = run.ran_at + timedelta(milliseconds=run.duration_ms or 0) if run else _LONG_AGO
    return max(ended, row.lease_until or _LONG_AGO)


def _state(row: TaskRow, timing: _Timing, *, claimed: bool, failing: bool) -> str:
    if row.paused_at:
        return "paused"
    if timing.overdue_since:
        return "overdue"
    if timing.overrunning_since:
        return "overrunning"
    if failing:
        return "failing"
    if claimed:
        return "waiting" if row.waiting else "running"
    if timing.ended:
        return "ended"
    return "missed" if row.last_tick and row.last_tick.status == "missed" and not row.last_tick.dismissed_at else "ok"
