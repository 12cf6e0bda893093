"""What a running job reads and writes. Every write checks the claim's token, and gives None when the claim is gone."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple, NotRequired, TypedDict
from uuid import UUID

from pydantic_core import to_json

from elements_cron.store.jobs.attempts import CLAIMED, MOST_BYTES, ClaimedJob, claimed_job
from elements_cron.store.jobs.controls import MANY, NewJob, columns_of
from elements_cron.store.jobs.streams import Rewound
from elements_cron.store.session import Session, fetch
from elements_cron.store.text import as_json

_PAGE = 2000
# Postgres's code for the error that `join` and `save_with_work` raise.
ATTEMPT_IS_OVER = "EC001"


class RowLocked(Exception):
    """Somebody has locked the job's row by hand. Nothing was written, and the write can be tried again."""


class Entry(NamedTuple):
    """A row of `job_journal`. A `result` may have been left out for its `size`."""

    position: int
    kind: str
    name: str
    status: str = "succeeded"
    result: str | None = None
    size: int | None = None
    attempts: int = 0
    digest: str | None = None
    lineage: list[int] | None = None
    site: str | None = None
    horizon: int | None = None
    until: datetime | None = None
    first_child: int | None = None
    last_child: int | None = None


class Fence(NamedTuple):
    job_id: int
    token: UUID


class EntryHeader(NamedTuple):
    """Where a new entry goes in the journal, and the version and shape of the class that writes it."""

    turn: int
    position: int
    version: int
    shape: str


class Content(TypedDict, total=False):
    """The rest of a new entry. A wait ends at an `instant`, or `seconds` from the database's now."""

    status: str
    attempts: int
    result: str
    error: str
    digest: str
    lineage: Sequence[int]
    site: str
    horizon: int
    took: int  # In microseconds.
    instant: str
    seconds: float


class Note(Content):
    """What `jobs_save` takes: an entry, or progress and whether the attempt is overdue."""

    id: int
    token: str
    turn: NotRequired[int]
    position: NotRequired[int]
    version: NotRequired[int]
    shape: NotRequired[str]
    kind: NotRequired[str]
    name: NotRequired[str]
    progress: NotRequired[dict[str, object]]
    overdue: NotRequired[bool]


class Receipt(NamedTuple):
    """A note has been saved. `until` is the end of a wait."""

    until: datetime | None


_SAVED = Receipt(None)
_COLUMNS = """
    position, kind, name, status, {}, octet_length(result), attempts, digest, lineage, site, horizon, until,
    first_child, last_child
"""
_ENTRY = _COLUMNS.format("result")
_HEADER = """
    target => $job_id, turn_number => $turn, entry_at => $position, class_version => $version, class_shape => $shape
"""
_INDEX = f"""
    select {_COLUMNS.format(f"case when kind = 'once' or bytes_so_far < {MOST_BYTES} then result end")} from (
        select *, sum(octet_length(result)) over (order by position) + $start::integer * {MOST_BYTES // _PAGE}::bigint
                  as bytes_so_far
        from {{schema}}.job_journal where job_id = $job_id and turn = $turn and position between $start and $end
    ) entries order by position
"""


async def entries(session: Session, job_id: int, turn: int, length: int) -> list[Entry]:
    """The turn's entries. Only the first ones come with their results, to bound the size of a reply."""
    found: list[Entry] = []
    for start in range(0, length, _PAGE):
        rows = await fetch(session, _INDEX, job_id=job_id, turn=turn, start=start, end=start + _PAGE - 1)
        found += map(Entry._make, rows)
    return found


async def results(session: Session, job_id: int, turn: int, positions: list[int]) -> dict[int, str]:
    query = """
        select position, result from {schema}.job_journal
        where job_id = $job_id and turn = $turn and position = any($positions::integer[])
    """
    return dict(map(tuple, await fetch(session, query, job_id=job_id, turn=turn, positions=positions)))


async def status(session: Session, job_id: int, header: EntryHeader) -> str:
    query = "select status from {schema}.job_journal where (job_id, turn, position) = ($job_id, $turn, $position)"
    rows = await fetch(session, query, job_id=job_id, **header._asdict())
    return rows[0][0] if rows else "missing"


async def join(session: Session, fence: Fence) -> str:
    """Ties the user's open transaction to the attempt, and returns the transaction's id."""
    query = "select {schema}.jobs_join_attempt(target => $job_id::bigint, claim => $token::text::uuid) as id"
    return str((await fetch(session, query, job_id=fence.job_id, token=str(fence.token)))[0]["id"])


async def save_with_work(session: Session, note: Note) -> None:
    await fetch(session, "select {schema}.jobs_save_with_work(note => $note::text::jsonb) as saved", note=as_json(note))


class SavingSession(NamedTuple):
    """Has each statement save its own row as the note's result, if that row meets the SQL `condition`."""

    session: Session
    note: Note
    condition: str

    async def fetch(self, template: str, /, *args: object) -> list[Any]:
        query = f"""
            with sent as materialized ({template})
            select sent.*, case when {self.condition} then {{schema}}.jobs_save_with_work(
                ${len(args) + 1}::text::jsonb || jsonb_build_object('result', to_json(sent)::text)) end as saved
            from sent
        """
        return await self.session.fetch(query, *args, as_json(self.note))


async def save(session: Session, notes: list[Note]) -> list[Receipt | RowLocked | None]:
    query = "select * from {schema}.jobs_save(targets => $ids, notes => $notes)"
    answers: list[Receipt | RowLocked | None] = [_SAVED] * len(notes)
    rows = await fetch(session, query, ids=[each["id"] for each in notes], notes=to_json(notes).decode())
    for number, saved, until in rows:
        answers[number - 1] = RowLocked() if saved is None else Receipt(until) if saved else None
    return answers


async def await_signal(
    session: Session,
    fence: Fence,
    header: EntryHeader,
    names: list[str],
    instant: datetime | None,
    seconds: float | None,
) -> Entry | None:
    call = f"jobs_await_signal({_HEADER}, names => $names, instant => $instant, seconds => $seconds)"
    row = await _fenced(session, fence, _ENTRY, call, **header._asdict(), names=names, instant=instant, seconds=seconds)
    return row and Entry._make(row)


async def gather(
    session: Session, fence: Fence, header: EntryHeader, children: list[NewJob], call: Content, trace: str | None
) -> Entry | None:
    """`children` are needed only if the entry is new. `call` has their digest, and their order as a lineage."""
    function = f"""jobs_gather(
        {_HEADER}, label => $label, call_digest => $digest, ranks => $lineage, {MANY}, from_trace => $trace)"""
    label = ", ".join(sorted({child.name for child in children}))[:200]
    values = {**header._asdict(), **columns_of(children), **call}
    row = await _fenced(session, fence, _ENTRY, function, **values, label=label, trace=trace)
    return row and Entry._make(row)


async def begin_trial(session: Session, fence: Fence) -> bool | None:
    """Notes that this job, whose last attempt died, now runs as the only suspect. Another death counts against it."""
    return await _fenced(session, fence, "true", "jobs_begin_trial(target => $job_id)") and True


async def lift_deadline(session: Session, fence: Fence) -> bool | None:
    return await _update_job(session, fence, "jobs_lift_deadline(target => $job_id)")


async def rewind(session: Session, fence: Fence, turn: int, unreached: list[int]) -> Rewound | None:
    call = "jobs_rewind_stream(target => $job_id, turn_number => $turn, unreached => $unreached)"
    row = await _fenced(session, fence, "*", call, turn=turn, unreached=unreached)
    return row and Rewound._make(row)


async def arm(
    session: Session, fence: Fence, name: str, spec: object, evicted: list[str], owed_from: datetime | None
) -> ClaimedJob | None:
    """Sets a timer, or with no `spec` ends it. The one that it replaces still owes its ticks from `owed_from` on."""
    call = "jobs_arm(target => $job_id, timer_name => $name, new_spec => $spec, evicted => $evicted, owed_from => $at)"
    text = as_json(spec) if spec else None
    row = await _fenced(session, fence, CLAIMED, call, name=name, spec=text, evicted=evicted, at=owed_from)
    return row and claimed_job(row)


async def listen(session: Session, fence: Fence, names: list[str] | None, spacing: float | None) -> ClaimedJob | None:
    call = "jobs_listen_for(target => $job_id, names => $names, seconds_apart => $spacing)"
    row = await _fenced(session, fence, CLAIMED, call, names=names, spacing=spacing)
    return row and claimed_job(row)


async def adopt_fields(session: Session, fence: Fence, fields: str, hints: str | None, shape: str) -> bool | None:
    call = "jobs_adopt_fields(target => $job_id, new_fields => $fields, new_hints => $hints, new_shape => $shape)"
    return await _update_job(session, fence, call, fields=fields, hints=hints, shape=shape)


async def _update_job(session: Session, fence: Fence, call: str, **values: object) -> bool | None:
    """For a function that returns false when the job's row is locked."""
    if (row := await _fenced(session, fence, "j", call, **values)) == [False]:
        raise RowLocked
    return row and True


async def _fenced(session: Session, fence: Fence, columns: str, call: str, **values: object) -> Any:
    # With `offset 0`, Postgres tests the condition before it makes the call.
    query = f"""
        select written.*, ours from {{schema}}.job_is_ours_alone(target => $job_id, claim => $token) ours
        left join lateral (select {columns} from {{schema}}.{call} j where ours offset 0) written on true
    """
    [(*row, ours)] = await fetch(session, query, **fence._asdict(), **values)
    if ours is None:
        raise RowLocked
    return row if ours else None
