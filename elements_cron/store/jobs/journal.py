"""Reading and writing a running job's journal. Every write is fenced, and gives None when the claim is gone."""

from datetime import datetime
from typing import NamedTuple, NotRequired, TypedDict
from uuid import UUID

from elements_cron.store.jobs.attempts import MOST_BYTES
from elements_cron.store.jobs.controls import MANY, NewJob, columns_of
from elements_cron.store.session import Session, fetch

_PAGE = 500


class Entry(NamedTuple):
    """An open one is a wait for a signal or for children that is not over."""

    kind: str
    name: str
    result: str | None = None
    until: datetime | None = None
    is_open: bool = False
    first_child: int | None = None
    last_child: int | None = None


class Cursor(NamedTuple):
    """Where in whose journal, and by which claim and version of the class."""

    job_id: int
    token: UUID
    version: int
    position: int


class Note(TypedDict):
    """What `jobs_save` takes: an entry, progress, or word that the attempt is overdue."""

    id: int
    token: str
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
    """`saved` is None while somebody's transaction locks the job, and False once the claim is gone."""

    saved: bool | None
    until: datetime | None


_ENTRY = "kind, name, result, until, kind in ('signal', 'gather') and finished_at is null, first_child, last_child"
_CURSOR = "target => $job_id, claim => $token, class_version => $version, entry_at => $position"


async def page(session: Session, job_id: int, start: int, end: int) -> list[Entry]:
    """At least one of the entries from `start` to before `end`, and no more than fit in a statement."""
    query = f"""
        select {_ENTRY} from (
            select *, sum(octet_length(result)) over (
                order by position rows between unbounded preceding and 1 preceding) as bytes_before
            from {{schema}}.job_journal where job_id = $job_id and position >= $start and position < $end
        ) entries where coalesce(bytes_before, 0) < {MOST_BYTES} order by position
    """
    rows = await fetch(session, query, job_id=job_id, start=start, end=min(end, start + _PAGE))
    return list(map(Entry._make, rows))


async def save(session: Session, notes: list[str]) -> dict[int, Receipt]:
    """`notes` are JSON, at most one for each job."""
    rows = await fetch(session, "select * from {schema}.jobs_save(notes => $notes)", notes=f"[{','.join(notes)}]")
    return {job_id: Receipt(saved, until) for job_id, saved, until in rows}


async def await_signal(
    session: Session, cursor: Cursor, names: list[str], instant: datetime | None, seconds: float | None
) -> Entry | None:
    query = f"""
        select {_ENTRY}
        from {{schema}}.jobs_await_signal({_CURSOR}, names => $names, instant => $instant, seconds => $seconds)
    """
    rows = await fetch(session, query, **cursor._asdict(), names=names, instant=instant, seconds=seconds)
    return Entry._make(rows[0]) if rows else None


async def gather(session: Session, cursor: Cursor, children: list[NewJob], trace: str | None) -> Entry | None:
    query = f"select {_ENTRY} from {{schema}}.jobs_gather({_CURSOR}, label => $label, {MANY}, from_trace => $trace)"
    label = ", ".join(sorted({child.name for child in children}))[:200]
    rows = await fetch(session, query, **cursor._asdict(), **columns_of(children), label=label, trace=trace)
    return Entry._make(rows[0]) if rows else None
