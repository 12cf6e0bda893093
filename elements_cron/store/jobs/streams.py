"""Writing and reading the chunks of jobs' streams. store/sql/job_streams.sql explains them."""

from typing import Any, Literal, NamedTuple, TypedDict

from elements_cron.store.jobs.attempts import MOST_BYTES
from elements_cron.store.session import Session, fetch
from elements_cron.store.text import as_json

_LARGEST_PAGE = 250_000


class Chunk(TypedDict):
    """`step` is the position of the step that emitted it, if one did."""

    last_id: int
    count: int
    step: int | None
    data: str


class Checkpoint(TypedDict):
    last_id: int
    entry: int


class EventBatch(TypedDict):
    id: int
    token: str
    turn: int
    chunks: list[Chunk]
    checkpoints: list[Checkpoint]


class Rewound(NamedTuple):
    """Where the stream goes on, and what is left of the turn's part of it."""

    newest_id: int
    bytes: int
    checkpoints: list[int]


class StreamCursor(NamedTuple):
    job_id: int
    after: int


class RawEvent(NamedTuple):
    id: int
    kind: Literal["data", "progress", "reset", "end"]
    json: str


class StreamPage(NamedTuple):
    """`state` is None if there is no such job."""

    state: str | None
    progress: str | None
    newest_id: int
    events: list[RawEvent]

    @property
    def has_ended(self) -> bool:
        return self.state in ("succeeded", "failed", "cancelled")


async def append(session: Session, batches: list[EventBatch]) -> list[bool | None]:
    """For each, False once the claim is gone, and None while the job's row is locked by hand."""
    rows = await fetch(session, "select {schema}.jobs_append_events(batches => $batches)", batches=as_json(batches))
    return [row[0] for row in rows]


async def read(session: Session, cursors: list[StreamCursor]) -> list[StreamPage]:
    """Readers that stand at the same place share a page."""
    distinct = list(set(cursors))
    rows = await fetch(
        session,
        "select * from {schema}.jobs_read_events(targets => $ids, cursors => $afters, most_bytes => $most)",
        ids=[cursor.job_id for cursor in distinct],
        afters=[cursor.after for cursor in distinct],
        most=min(MOST_BYTES // len(distinct), _LARGEST_PAGE),
    )
    pages = {cursor: _page(row, cursor.after) for cursor, row in zip(distinct, rows, strict=True)}
    return [pages[cursor] for cursor in cursors]


def _page(row: Any, after: int) -> StreamPage:
    state, progress, newest_id, *chunks = row
    events: list[RawEvent] = []
    for last_id, kind, text in zip(*chunks, strict=True) if chunks[0] else ():
        lines = text.split("\n")
        numbered = enumerate(lines, last_id - len(lines) + 1)
        events += [RawEvent(number, kind, line) for number, line in numbered if number > after]
    return StreamPage(state, progress, newest_id, events)
