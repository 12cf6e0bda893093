"""What the checker is given: the ledger, the app's own table, and what the product says happened."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import asyncpg

from faults.ledger import Event

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


class Run(NamedTuple):
    id: int
    name: str
    tick: int
    ran_at: float
    status: str
    pid: int
    error: str | None = None
    missed_count: int | None = None
    missed_until: int | None = None


class StoredJob(NamedTuple):
    id: int
    name: str
    ref: str
    state: str
    attempts: int
    pid: int | None
    created_at: float
    started_at: float | None


class Ending(NamedTuple):
    """A success or a failure that an attempt's own worker is said to have reported."""

    job: int
    attempt: int
    pid: int
    at: float


class Commit(NamedTuple):
    name: str
    tick: int
    pid: int


class Entry(NamedTuple):
    """What an atomic step of an order wrote."""

    ref: str
    what: str


class Lapse(NamedTuple):
    """A claim that was taken from its worker after its lease had run out."""

    job: int
    pid: int
    claimed_at: float
    at: float


class MissedWakeUps(NamedTuple):
    job: int
    first: int
    last: int
    ticks: int


class Violation(NamedTuple):
    rule: str
    detail: str


@dataclass
class Evidence:
    """All that fell due between `began` and `horizon` has had its time. Later work may still be under way."""

    began: float
    horizon: float
    events: list[Event]
    runs: list[Run]
    jobs: list[StoredJob]
    endings: list[Ending]
    commits: list[Commit]
    lapses: list[Lapse]
    idle_places: list[int]
    entries: list[Entry]
    missed_wake_ups: list[MissedWakeUps] = field(default_factory=list)

    def of_kind(self, kind: str) -> list[Event]:
        return [event for event in self.events if event.kind == kind]


def grouped(items: Iterable[T], key: Callable[[T], K]) -> defaultdict[K, list[T]]:
    groups = defaultdict[K, list[T]](list)
    for item in items:
        groups[key(item)].append(item)
    return groups


_RUNS = """
    select id, name, extract(epoch from scheduled_at)::bigint, extract(epoch from ran_at)::float8, status,
           substring(replica from '[0-9]+$')::integer, error, missed_count, extract(epoch from missed_until)::bigint
    from elements.cron_runs order by id
"""
_JOBS = """
    select id, name, fields ->> 'ref', state, attempts, substring(worker from '[0-9]+$')::integer,
           extract(epoch from created_at)::float8, extract(epoch from started_at)::float8
    from elements.jobs order by id
"""
_ENDINGS = """
    select id, attempts, substring(worker from '[0-9]+$')::integer, extract(epoch from finished_at)::float8 from (
        select id, attempts, worker, finished_at from elements.jobs where state = 'succeeded'
        union all
        select job_id, attempt, worker, failed_at from elements.job_errors where error not like '%stopped renewing%'
    ) endings
"""
_LAPSES = """
    select job, substring(worker from '[0-9]+$')::integer, extract(epoch from claimed_at)::float8,
           extract(epoch from taken_at)::float8
    from lapses order by taken_at
"""
_IDLE_PLACES = """
    select job_id from elements.job_places p join elements.jobs j on j.id = job_id
    where j.token is distinct from p.token or j.phase not in ('running', 'stopping')
"""
_MISSED_WAKE_UPS = """
    select job_id, extract(epoch from (wake ->> 'due')::timestamptz)::bigint,
           extract(epoch from (wake ->> 'until')::timestamptz)::bigint, (wake -> 'count')::integer
    from elements.job_turns where status = 'missed'
"""


async def read_tables(
    url: str,
) -> tuple[
    list[Run], list[StoredJob], list[Ending], list[Commit], list[Lapse], list[int], list[Entry], list[MissedWakeUps]
]:
    connection = await asyncpg.connect(url)
    try:
        async with connection.transaction(isolation="repeatable_read"):
            return (
                [Run(*row) for row in await connection.fetch(_RUNS)],
                [StoredJob(*row) for row in await connection.fetch(_JOBS)],
                [Ending(*row) for row in await connection.fetch(_ENDINGS)],
                [Commit(*row) for row in await connection.fetch("select name, tick, pid from commits")],
                [Lapse(*row) for row in await connection.fetch(_LAPSES)],
                [job for (job,) in await connection.fetch(_IDLE_PLACES)],
                [Entry(*row) for row in await connection.fetch("select ref, what from entries")],
                [MissedWakeUps(*row) for row in await connection.fetch(_MISSED_WAKE_UPS)],
            )
    finally:
        connection.terminate()
