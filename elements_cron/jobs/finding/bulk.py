"""Counting or acting on every job that a filter matches, a batch at a time."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Literal

from elements_cron.jobs.declaring.registry import JOB_CLASSES
from elements_cron.jobs.finding.names import known_name
from elements_cron.store.jobs import bulk, search
from elements_cron.store.jobs.controls import Way
from elements_cron.store.jobs.search import JobFilter
from elements_cron.store.session import Session, read_clock

Action = Literal["retry", "cancel", "dismiss", "run"]

NEEDS_A_WAY = "it has acted on its failure, so it needs anyway or afresh"

_PAGE = 5000
_FRUITLESS_ROUNDS, _PAUSE = 20, 0.005


@dataclass(frozen=True, slots=True)
class BulkOutcome:
    """`reasons` counts the skipped jobs by why."""

    done: int
    skipped: int
    reasons: dict[str, int]


@dataclass(frozen=True, slots=True)
class Preview:
    """What an action would do. Acting on `filter` leaves out the jobs that have been enqueued or finished since."""

    matches: int
    eligible: int
    states: dict[str, int]
    filter: JobFilter


def way_of(anyway: object, afresh: object) -> Way:
    if not isinstance(anyway, bool) or not isinstance(afresh, bool):
        raise TypeError("anyway= and afresh= take True or False.")
    if anyway and afresh:
        raise ValueError("anyway goes on from the failure, and afresh starts over. Choose one.")
    return "anyway" if anyway else "afresh" if afresh else None


async def preview(session: Session, action: Action, wanted: JobFilter, way: Way = None) -> Preview:
    states, eligible, newest = Counter[str](), 0, 0
    wanted = await _deliberate(session, action, wanted)
    until = wanted.until or await read_clock(session)
    async for ids in _pages(session, wanted):
        newest = newest or ids[0]
        for row in await bulk.states(session, ids, wanted, way):
            states[row["state"]] += row["jobs"]
            eligible += row[action]
    return Preview(
        states.total(), eligible, dict(states.most_common()), replace(wanted, until=until, before=newest + 1)
    )


async def act(
    session: Session,
    action: Action,
    wanted: JobFilter,
    by: str,
    retention: timedelta,
    way: Way = None,
    counted: int = 0,
) -> BulkOutcome:
    """It goes from the newest to the oldest, so it meets each job once, however soon a retried one fails again.

    `counted` is how many jobs a preview matched. Those that no longer match count as skipped.
    """
    retentions = {name: job.__job_options__.retention for name, job in JOB_CLASSES.items()}
    own = {name: keep for name, keep in retentions.items() if keep is not None}

    async def try_once(ids: list[int]) -> list[Any]:
        if action == "retry":
            return await bulk.retry(session, ids, wanted, by, way)
        if action == "dismiss":
            return await bulk.dismiss(session, ids, wanted, by)
        if action == "run":
            return await bulk.run_now(session, ids, wanted.state, by)
        return await bulk.cancel(session, ids, wanted.state, by, retention, own)

    wanted = await _deliberate(session, action, wanted)
    done, reasons = 0, Counter[str]()
    async for ids in _pages(session, wanted):
        rows = await _past_brief_locks(try_once, ids, wanted.state)
        done += sum(bool(row["done"]) for row in rows)
        reasons.update(_why_not(row, action, wanted.state) for row in rows if not row["done"])
    if (gone := counted - done - reasons.total()) > 0:
        reasons["it had started, finished or otherwise changed since it was counted"] = gone
    return BulkOutcome(done, reasons.total(), dict(reasons.most_common()))


async def _past_brief_locks(
    try_once: Callable[[list[int]], Awaitable[list[Any]]], ids: list[int], state: str | None
) -> list[Any]:
    """Workers lock jobs and their parents all the time, but only for a moment. Returns each job's last row."""
    rows: dict[int, Any] = {}
    fruitless = 0
    while True:
        for start in range(0, len(ids), bulk.BATCH):
            rows |= {row["id"]: row for row in await try_once(ids[start : start + bulk.BATCH])}
        locked = [job_id for job_id in ids if job_id in rows and _was_locked(rows[job_id], state)]
        fruitless = fruitless + 1 if len(locked) == len(ids) else 0
        if not locked or fruitless == _FRUITLESS_ROUNDS:
            return list(rows.values())
        ids = locked
        await asyncio.sleep(_PAUSE)


async def _deliberate(session: Session, action: Action, wanted: JobFilter) -> JobFilter:
    """Refuses a filter that can't be meant, and returns the one to search with."""
    if replace(wanted, before=None, turns=False) == JobFilter():
        state = {"retry": "failed", "cancel": "pending", "dismiss": "waiting", "run": "pending"}[action]
        raise ValueError(
            f"With no filter, this would {action} every job there is. Give one, such as the state {state}."
        )
    if wanted.name:
        await known_name(session, wanted.name)
    return replace(wanted, turns=action in ("retry", "dismiss"))


async def _pages(session: Session, wanted: JobFilter) -> AsyncIterator[list[int]]:
    while ids := (await search.find(session, wanted, _PAGE)).ids:
        yield ids
        if len(ids) < _PAGE:
            return
        wanted = replace(wanted, before=ids[-1])


def _was_locked(row: Any, wanted_state: str | None) -> bool:
    return not row["free"] and wanted_state in (None, row["state"])


def _why_not(row: Any, action: Action, wanted_state: str | None) -> str:
    if row["refused"]:
        return NEEDS_A_WAY
    if row["taken"]:
        return "another job has taken its key"
    if _was_locked(row, wanted_state):
        return "another transaction has it locked"
    if action == "dismiss":
        return "it has no such failed or missed turn"
    if action == "run" and row["state"] == "pending":
        return "it is due already"
    return f"it {'has' if row['state'] in ('succeeded', 'failed') else 'is'} {row['state']}"
