"""A worker's statements: taking jobs, and writing how their attempts ended."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple, NotRequired, TypedDict
from uuid import UUID

from elements_cron.store.jobs.phases import THIS_RELEASE, Move
from elements_cron.store.leases import Claimant
from elements_cron.store.session import Session, fetch
from elements_cron.store.text import as_array, as_json

# What one statement may carry each way, so that it beats its deadline on a slow line.
MOST_BYTES = 2_000_000


class ClaimedJob(NamedTuple):
    """`fields` is None if they were too large to come along. `entangled` jobs have a parent or places in limits.

    Instants come as seconds since 1970, because few attempts need them and a datetime is dear to make.
    """

    id: int
    run_at: float
    created_at: float
    attempts: int
    revision: int
    journal_length: int
    version: int
    turn: int
    entangled: bool
    name: str
    fields: str | None
    trace: str | None
    restart: UUID | None
    recurrence: dict[str, Any] | None


class Findings(TypedDict, total=False):
    """What an attempt leaves, whatever its move. `blames` is the position of the gather that made it fail."""

    result: str
    unsaved: str
    warning: str
    progress: dict[str, object]
    blames: int
    lingers: bool


class Outcome(Findings):
    """What `jobs_end_attempts` writes. `run_at` wins over `delay`, and with neither the job's own stays."""

    id: int
    token: str
    revision: int
    move: Move
    keep: float
    run_at: NotRequired[str]
    delay: NotRequired[float]
    error: NotRequired[str | None]
    failure: NotRequired[str]
    gave_up: NotRequired[bool]
    reason: NotRequired[str | None]
    affinity: NotRequired[str | None]
    rearms: NotRequired[bool]
    timer_due: NotRequired[str | None]
    timer_tick: NotRequired[str | None]
    timers: NotRequired[dict[Any, Any]]


class Repertoire(NamedTuple):
    """The classes that a worker runs, as the arrays that `jobs_exchange` takes, and the JSON of their limits."""

    names: str
    priorities: str
    versions: str
    limits: str | None


class Order(NamedTuple):
    """What a worker brings to an exchange, and what it asks for. `successes` are for `jobs_succeed`."""

    successes: Sequence[Outcome] = ()
    outcomes: Sequence[Outcome] = ()
    entangled: bool = False
    started: list[int] | None = None
    wanted: int = 0
    bookmarks: Mapping[str, tuple[float, int]] | None = None
    bells: str | None = None
    insist: bool = False
    look_ahead: bool = False


class Exchange(NamedTuple):
    """`unsure`: work may be due that no notification will announce. `more_to_sort`: into the limits' lanes."""

    written: set[int]
    claimed: list[ClaimedJob]
    next_due: datetime | None
    unsure: bool | None
    next_expiry: datetime | None
    more_to_sort: bool
    now: datetime


class Unwritten(NamedTuple):
    """A job whose outcome was not written, as it is now."""

    job: ClaimedJob
    token: UUID | None
    leased: bool


_CLAIMED = "({schema}.job_as_claimed(j, largest => 0)).*"
_EXCHANGE = f"""
    select (job).*, written, next_due, unsure, next_expiry, more_to_sort, now
    from {{schema}}.jobs_exchange(
        claim => $token, worker_id => $worker_id, worker_name => $name, lease => $lease, repeated => $repeated,
        outcomes => $outcomes, entangled => $entangled, started => $started,
        success_ids => $ids::text::bigint[], success_tokens => $tokens::text::uuid[],
        success_keeps => $keeps::text::float8[], success_results => $results::text::text[],
        names => $names::text::text[], priorities => $priorities::text::integer[],
        versions => $versions::text::integer[], limits => $limits, schema_version => {THIS_RELEASE},
        wanted => $wanted, largest => $largest, bookmarks => $bookmarks, bells => $bells::text::text[],
        insist => $insist, look_ahead => $look_ahead)
"""
_WIDTH = len(ClaimedJob._fields)
_SUCCESS = itemgetter("id", "token", "keep", "result")
_SUCCESS_KEYS = {"id", "token", "revision", "keep", "result", "move"}
_OLDEST_FIRST = attrgetter("run_at", "id")


def _claimed(row: Any) -> ClaimedJob:
    job = ClaimedJob._make(row[:_WIDTH])
    return job._replace(recurrence=json.loads(row["recurrence"])) if job.recurrence else job


def is_plain_success(job: ClaimedJob, outcome: Outcome) -> bool:
    """Whether the job left only its result, has no timer, parent or limit, and was never changed or retried."""
    is_plain = not (job.entangled or job.recurrence or job.revision)
    return is_plain and outcome["move"] is Move.SUCCEED and outcome.keys() == _SUCCESS_KEYS


async def exchange(
    session: Session, worker_id: UUID, claimant: Claimant, repertoire: Repertoire, order: Order, *, repeated: bool
) -> Exchange:
    columns = zip(*map(_SUCCESS, order.successes), strict=True)
    ids, tokens, keeps, results = map(as_array, columns) if order.successes else [None] * 4
    *rows, last = await fetch(
        session,
        _EXCHANGE,
        token=claimant.token,
        worker_id=worker_id,
        name=claimant.name,
        lease=claimant.lease,
        repeated=repeated,
        outcomes=as_json(order.outcomes) if order.outcomes else None,
        entangled=order.entangled,
        started=order.started,
        ids=ids,
        tokens=tokens,
        keeps=keeps,
        results=results,
        names=repertoire.names,
        priorities=repertoire.priorities,
        versions=repertoire.versions,
        limits=repertoire.limits,
        wanted=order.wanted,
        largest=MOST_BYTES // max(order.wanted, 1),
        bookmarks=as_json(order.bookmarks) if order.bookmarks else None,
        bells=order.bells,
        insist=order.insist,
        look_ahead=order.look_ahead,
    )
    return Exchange(
        written=set(last["written"] or ()),
        claimed=sorted(map(_claimed, rows), key=_OLDEST_FIRST),
        next_due=last["next_due"],
        unsure=last["unsure"],
        next_expiry=last["next_expiry"],
        more_to_sort=last["more_to_sort"],
        now=last["now"],
    )


async def fields(session: Session, job_id: int) -> str | None:
    rows = await fetch(session, "select fields::text from {schema}.jobs where id = $job_id", job_id=job_id)
    return rows[0][0] if rows else None


async def unwritten(session: Session, ids: list[int]) -> dict[int, Unwritten]:
    query = f"""
        select {_CLAIMED}, token, lease_until is not null as leased from {{schema}}.jobs j
        where id = any($ids::bigint[])
    """
    rows = await fetch(session, query, ids=ids)
    return {row["id"]: Unwritten(_claimed(row), row["token"], row["leased"]) for row in rows}


async def take_abandoned(
    session: Session, claimant: Claimant, names: list[str], own: list[UUID]
) -> list[tuple[ClaimedJob, str]]:
    """Takes over jobs whose lease has run out, to end their attempts, and names their workers. `own` claims stay."""
    query = f"""
        select {_CLAIMED}, worker from {{schema}}.jobs_take_abandoned(
            claim => $token, lease => $lease, names => $names, schema_version => {THIS_RELEASE}, own_claims => $own) j
    """
    rows = await fetch(session, query, **claimant._asdict(), names=names, own=own)
    return [(_claimed(row), row["worker"]) for row in rows]


async def arm(
    session: Session, job_id: int, token: UUID, name: str | None, spec: object, *, needs: int, evicted: list[str]
) -> ClaimedJob | None:
    """Sets a timer, or with no `spec` ends it. None when the claim is gone."""
    query = f"""
        select {_CLAIMED} from {{schema}}.jobs_arm(
            target => $job_id, claim => $token, timer_name => $name, spec => $spec, job_needs => $needs,
            evicted => $evicted) j
    """
    timer = {"name": name, "spec": as_json(spec) if spec else None, "needs": needs, "evicted": evicted}
    rows = await fetch(session, query, job_id=job_id, token=token, **timer)
    return _claimed(rows[0]) if rows else None


async def listen(session: Session, job_id: int, token: UUID, names: list[str] | None) -> ClaimedJob | None:
    query = f"""
        update {{schema}}.jobs j set listens = $names, needs = greatest(needs, {THIS_RELEASE})
        where id = $job_id and token = $token and state = 'running' returning {_CLAIMED}
    """
    rows = await fetch(session, query, job_id=job_id, token=token, names=names)
    return _claimed(rows[0]) if rows else None
