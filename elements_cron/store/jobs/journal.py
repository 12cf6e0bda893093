"""What a running job reads and writes. Every write is fenced, and gives None when the claim is gone."""

from datetime import datetime
from typing import Any, NamedTuple, NotRequired, TypedDict
from uuid import UUID

from elements_cron.store.jobs.attempts import CLAIMED, MOST_BYTES, ClaimedJob, claimed_job
from elements_cron.store.jobs.controls import MANY, NewJob, columns_of
from elements_cron.store.session import Session, fetch
from elements_cron.store.text import as_json

_PAGE = 500


class RowLocked(Exception):
    """Somebody has locked the job's row by hand. Nothing was written, and the write can be tried again."""


class Entry(NamedTuple):
    """An open one is a wait for a signal or for children that is not over."""

    kind: str
    name: str
    result: str | None = None
    until: datetime | None = None
    is_open: bool = False
    first_child: int | None = None
    last_child: int | None = None


class Fence(NamedTuple):
    job_id: int
    token: UUID


class Cursor(NamedTuple):
    """Where in the journal, and by which version of the class."""

    turn: int
    position: int
    version: int


class Note(TypedDict):
    """What `jobs_save` takes: an entry, or progress and whether the attempt is overdue."""

    id: int
    token: str
    turn: NotRequired[int]
    position: NotRequired[int]
    version: NotRequired[int]
    kind: NotRequired[str]
    name: NotRequired[str]
    result: NotRequired[str]
    took: NotRequired[float]
    instant: NotRequired[str]
    seconds: NotRequired[float]
    progress: NotRequired[dict[str, object]]
    overdue: NotRequired[bool]


class Receipt(NamedTuple):
    """`saved` is None while the job's row is locked by hand, and False once the claim is gone."""

    saved: bool | None
    until: datetime | None


_ENTRY = "kind, name, result, until, status = 'waiting', first_child, last_child"
_CURSOR = "target => $job_id, turn_number => $turn, entry_at => $position, class_version => $version"


async def page(session: Session, job_id: int, turn: int, start: int) -> list[Entry]:
    """At least one of the entries from `start` on, and no more than fit in a reply."""
    query = f"""
        select {_ENTRY} from (
            select *, sum(octet_length(result)) over (
                order by position rows between unbounded preceding and 1 preceding) as bytes_before
            from {{schema}}.job_journal where job_id = $job_id and turn = $turn and position between $start and $end
        ) entries where coalesce(bytes_before, 0) < {MOST_BYTES} order by position
    """
    rows = await fetch(session, query, job_id=job_id, turn=turn, start=start, end=start + _PAGE)
    return list(map(Entry._make, rows))


async def save(session: Session, notes: list[Note]) -> list[Receipt]:
    rows = await fetch(session, "select * from {schema}.jobs_save(notes => $notes)", notes=as_json(notes))
    return list(map(Receipt._make, rows))


async def await_signal(
    session: Session, fence: Fence, cursor: Cursor, names: list[str], instant: datetime | None, seconds: float | None
) -> Entry | None:
    call = f"jobs_await_signal({_CURSOR}, names => $names, instant => $instant, seconds => $seconds)"
    row = await _fenced(session, fence, _ENTRY, call, **cursor._asdict(), names=names, instant=instant, seconds=seconds)
    return row and Entry._make(row)


async def gather(
    session: Session, fence: Fence, cursor: Cursor, children: list[NewJob], trace: str | None
) -> Entry | None:
    """`children` are needed only if the entry is new."""
    call = f"jobs_gather({_CURSOR}, label => $label, {MANY}, from_trace => $trace)"
    label = ", ".join(sorted({child.name for child in children}))[:200]
    values = cursor._asdict() | columns_of(children)
    row = await _fenced(session, fence, _ENTRY, call, **values, label=label, trace=trace)
    return row and Entry._make(row)


async def arm(
    session: Session, fence: Fence, name: str, spec: object, evicted: list[str], owed_from: datetime | None
) -> ClaimedJob | None:
    """Sets a timer, or with no `spec` ends it. The one that it replaces still owes its ticks from `owed_from` on."""
    call = "jobs_arm(target => $job_id, timer_name => $name, new_spec => $spec, evicted => $evicted, owed_from => $at)"
    text = as_json(spec) if spec else None
    row = await _fenced(session, fence, CLAIMED, call, name=name, spec=text, evicted=evicted, at=owed_from)
    return row and claimed_job(row)


async def listen(session: Session, fence: Fence, names: list[str] | None) -> ClaimedJob | None:
    row = await _fenced(session, fence, CLAIMED, "jobs_listen_for(target => $job_id, names => $names)", names=names)
    return row and claimed_job(row)


async def _fenced(session: Session, fence: Fence, columns: str, call: str, **values: object) -> Any:
    # With `offset 0`, Postgres tests the condition before it makes the call.
    query = f"""
        select written.*, ours from {{schema}}.job_is_ours(target => $job_id, claim => $token) ours
        left join lateral (select {columns} from {{schema}}.{call} j where ours offset 0) written on true
    """
    [(*row, ours)] = await fetch(session, query, **fence._asdict(), **values)
    if ours is None:
        raise RowLocked
    return row if ours else None
