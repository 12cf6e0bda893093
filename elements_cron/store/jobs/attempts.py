"""A worker's statements: taking jobs, and writing how their attempts ended."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict
from uuid import UUID

from elements_cron.store.jobs.phases import AFTER_MOVE, Move
from elements_cron.store.leases import Claimant
from elements_cron.store.migrations import IS_CURRENT
from elements_cron.store.session import Session, fetch
from elements_cron.store.text import as_json

# What one reply may carry, so that it beats its deadline on a slow line.
MOST_BYTES = 2_000_000

Obstacle = Literal["mismatch", "older class"]


class StoredTimer(TypedDict):
    """A row of `job_timers`, with its instants in ISO 8601."""

    name: str
    spec: dict[str, Any]
    armed_at: str
    fires: int
    due: str | None
    tick: str | None
    stopped: NotRequired[bool]


class Standing(TypedDict, total=False):
    """A turn's failures and deaths so far: part of its row in `job_standings`, which tables.sql explains."""

    failures: int
    accompanied: bool
    suspect: bool
    on_trial: bool
    obstacle: Obstacle | None
    waived: list[Obstacle]
    restart: str | None


class History(NamedTuple):
    """`wake` and `version` are those of the present turn, if it has a record. `replacement` lacks its fields.

    `owes` says that it has rows in `job_owed_turns`, and `overtaken` that this turn runs again after a later one.
    """

    journal_length: int = 0
    timers: list[StoredTimer] | None = None
    listens: list[str] | None = None
    spacing: float | None = None
    wake: dict[str, Any] | None = None
    version: int | None = None
    replacement: dict[str, Any] | None = None
    owes: bool = False
    has_past_fields: bool = False
    overtaken: bool = False
    task_tick: dict[str, str] | None = None
    standing: Standing | None = None
    has_stream: bool = False

    def waives(self, obstacle: Obstacle) -> bool:
        return self.standing is not None and obstacle in self.standing["waived"]


NO_HISTORY = History()


class ClaimedJob(NamedTuple):
    """`fields` is None if they and their `hints` were too large to come along."""

    id: int
    run_at: datetime
    created_at: datetime
    attempts: int
    revision: int
    version: int
    turn: int
    name: str
    fields: str | None
    hints: str | None
    trace: str | None
    restart: UUID | None
    history: History


class MissedTicks(TypedDict):
    """From `due` to `until`. Their record is kept for `keep` seconds."""

    due: str
    until: str
    count: int
    why: str
    keep: float


class Unrun(NamedTuple):
    """An abandoned or expired job, claimed only to record that. Of its `hints` it has just "carry" and "expires"."""

    job: ClaimedJob
    hints: dict[str, Any]
    worker: str


class Details(TypedDict, total=False):
    """What `jobs_complete_move` takes. `causes` are the positions of the entries whose failure made it give up."""

    failure: str
    gave_up: bool
    standing: Standing
    causes: list[int]
    handler: str
    shape: str
    ends_turn: bool
    timers: list[StoredTimer]
    tick: str  # The turn's tick, to look up the fields that `on_failure` is given.
    missed: MissedTicks
    next_owed: str  # The next tick of the stretch that this turn came from.
    owed_from: str  # The first tick that the unnamed timer still owed when a change replaced it.


class Findings(TypedDict, total=False):
    """What an attempt leaves on the job's row, whatever its move."""

    result: str
    unsaved: str
    warning: str
    progress: dict[str, object]


class Outcome(Findings):
    """What `jobs_end_attempts` writes. `run_at` wins over `delay`, and with neither the job's own stays."""

    token: str
    revision: int
    move: Move
    keep: float
    run_at: NotRequired[str]
    delay: NotRequired[float]
    error: NotRequired[str | None]
    reason: NotRequired[str | None]
    affinity: NotRequired[str | None]
    details: NotRequired[Details]


class PlaceReport(TypedDict):
    """Word that an attempt under a limit has started, or `ended`."""

    id: int
    token: str
    ended: bool


Bookmark = tuple[int, str, int]


class Request(NamedTuple):
    """What a worker brings to an exchange, and what it asks for. It may want more jobs than it has `free_slots`."""

    outcomes: Sequence[tuple[int, Outcome]]
    places: Sequence[PlaceReport]
    wanted: int
    has_limits: bool
    bookmarks: Mapping[str, Bookmark]
    listen: bool
    insist: bool
    upkeep: bool
    cursor: datetime | None = None
    free_slots: int | None = None


class Exchange(NamedTuple):
    """`unwritten` has, as they are now, the jobs that are still ours although their outcomes were not written.

    `unsure` says that work may be due which no notification will announce. If Postgres looked ahead, it found no job
    left that was due before `clear_until`, and had `entries_read` to learn that.
    """

    claimed: list[ClaimedJob]
    unwritten: dict[int, ClaimedJob]
    written: set[int]
    next_due: datetime | None
    unsure: bool | None
    next_expiry: datetime | None
    more_upkeep: bool | None
    unregistered: bool | None
    now: datetime
    clear_until: datetime | None
    entries_read: int


class LookBehind(NamedTuple):
    first_due: datetime | None
    next_expiry: datetime | None
    entries_read: int
    now: datetime


CLAIMED = "({schema}.job_as_claimed(j, largest => 0, has_history => true)).*"
_EXCHANGE = f"""
    select (job).*, is_new, written, next_due, unsure, next_expiry, more_upkeep, unregistered, now, clear_until,
           entries_read
    from {{schema}}.jobs_exchange(
        claim => $token, own_id => $worker_id, worker_name => $name, lease => $lease, repeated => $repeated,
        outcomes => $outcomes, outcome_count => $outcome_count, places => $places, wanted => $wanted,
        largest => $largest, has_limits => $has_limits, bookmarks => $bookmarks, listen => $listen,
        insist => $insist, upkeep => $upkeep, cursor => $cursor, free_slots => $free_slots)
    where {IS_CURRENT}
"""
_HISTORY = ClaimedJob._fields.index("history")
_OLDEST_FIRST = attrgetter("run_at", "id")


def claimed_job(row: Any) -> ClaimedJob:
    history = History(**json.loads(row[_HISTORY])) if row[_HISTORY] else NO_HISTORY
    return ClaimedJob._make((*row[:_HISTORY], history))


async def exchange(
    session: Session, worker_id: UUID, claimant: Claimant, request: Request, *, repeated: bool
) -> Exchange:
    values = request._asdict() | claimant._asdict()
    values |= {"outcomes": _grouped(request.outcomes), "outcome_count": len(request.outcomes)}
    values |= {name: as_json(values[name]) if values[name] else None for name in ("outcomes", "places", "bookmarks")}
    largest = MOST_BYTES // max(request.wanted, 1)
    *rows, last = await fetch(session, _EXCHANGE, **values, worker_id=worker_id, largest=largest, repeated=repeated)
    return Exchange(
        claimed=sorted([claimed_job(row) for row in rows if row["is_new"]], key=_OLDEST_FIRST),
        unwritten={row["id"]: claimed_job(row) for row in rows if not row["is_new"]},
        written=set(last["written"] or ()),
        next_due=last["next_due"],
        unsure=last["unsure"],
        next_expiry=last["next_expiry"],
        more_upkeep=last["more_upkeep"],
        unregistered=last["unregistered"],
        now=last["now"],
        clear_until=last["clear_until"],
        entries_read=last["entries_read"] or 0,
    )


async def look_behind(session: Session, worker_id: UUID) -> LookBehind:
    (row,) = await fetch(session, "select * from {schema}.jobs_look_behind(own_id => $worker_id)", worker_id=worker_id)
    return LookBehind(*row)


def _grouped(outcomes: Sequence[tuple[int, Outcome]]) -> list[dict[str, Any]]:
    """Groups equal outcomes. Most jobs end just as the one before did, so only their ids need to be sent."""
    groups = []
    for outcome, jobs in groupby(outcomes, itemgetter(1)):
        phase, state = AFTER_MOVE[outcome["move"]]
        groups.append({**outcome, "ids": [job_id for job_id, _ in jobs], "phase": phase, "state": state})
    return groups


async def fields(session: Session, job_id: int) -> tuple[str, str | None] | None:
    """The job's fields, and their hints."""
    query = "select fields::text, hints::text from {schema}.jobs where id = $job_id"
    return next(map(tuple, await fetch(session, query, job_id=job_id)), None)


async def is_newer(session: Session, shape: str, job_id: int, positions: list[int] | None) -> bool:
    """Whether a newer class wrote the job's fields, or with `positions` one of those entries."""
    query = "select {schema}.job_is_newer_than(own => $shape, target => $job_id, positions => $positions)"
    return bool((await fetch(session, query, shape=shape, job_id=job_id, positions=positions))[0][0])


async def past_fields(session: Session, job_id: int, turn: int, tick: datetime | None) -> list[tuple[str, str | None]]:
    """The fields and hints that the job had when the turn fell due. Empty if they have not been replaced since."""
    query = """
        select fields::text, hints::text
        from {schema}.job_past_fields_of(target => $job_id, turn_number => $turn, instant => $tick)
    """
    return list(map(tuple, await fetch(session, query, job_id=job_id, turn=turn, tick=tick)))


async def take_abandoned(session: Session, worker_id: UUID, claimant: Claimant, own: list[UUID]) -> list[Unrun]:
    """Takes over jobs whose lease has run out, to end their attempts. `own` claims stay."""
    call = "jobs_take_abandoned(claim => $token, own_id => $worker_id, lease => $lease, own_claims => $own)"
    return await _take(session, call, **claimant._asdict(), worker_id=worker_id, own=own)


async def take_expired(session: Session, worker_id: UUID, claimant: Claimant) -> list[Unrun]:
    call = "jobs_take_expired(claim => $token, own_id => $worker_id, worker_name => $name, lease => $lease)"
    return await _take(session, call, **claimant._asdict(), worker_id=worker_id)


async def _take(session: Session, call: str, **values: object) -> list[Unrun]:
    few_hints = "json_build_object('carry', hints -> 'carry', 'expires', hints -> 'expires')"
    rows = await fetch(session, f"select {CLAIMED}, {few_hints}, worker from {{schema}}.{call} j", **values)
    return [Unrun(claimed_job(row), json.loads(row[-2]), row[-1]) for row in rows]
