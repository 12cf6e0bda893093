"""Claiming ticks, and recording what became of them."""

import json
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypedDict
from uuid import UUID

from elements_cron.store.leases import Claimant
from elements_cron.store.migrations import IS_CURRENT
from elements_cron.store.session import Session, fetch
from elements_cron.store.text import as_array, as_json
from elements_cron.store.ticks.runs import Run


class Offer(NamedTuple):
    """A tick that a replica believes to be due, and the instant up to which it believes all is settled."""

    schedule_id: int
    previous: datetime
    tick: datetime
    in_line: bool
    atomic: bool


class Gap(NamedTuple):
    schedule_id: int
    previous: datetime
    first: datetime
    last: datetime
    ticks: int
    reason: str


class ClaimRow(NamedTuple):
    """A claim row, as one schedule sees it.

    If this replica `won`, there is no `lease_until`, and `settled` is only filled in if the task has other schedules.
    """

    schedule_id: int
    task_id: int
    settled: datetime
    rivalled: bool
    paused: bool
    requested: bool
    lease_until: datetime | None
    won: bool
    run_id: int | None
    epoch: float

    @property
    def now(self) -> datetime:
        return datetime.fromtimestamp(self.epoch, UTC)


class RequestedRun(NamedTuple):
    task_id: int
    run_id: int
    tick: datetime
    salt: UUID | None


class Unclaimed(TypedDict):
    """The columns of `cron_runs` that a claim would otherwise have written. The instants are in ISO 8601."""

    name: str
    replica: str
    scheduled_at: str
    ran_at: str
    requested_by: str | None
    missed_count: int | None
    missed_until: str | None


class RunUpdate(TypedDict, total=False):
    """The start of a task that waited in line, the end of a run or a claim, or a whole run that had no claim."""

    task: int
    claim: str
    start: bool
    run: int
    status: str
    took: int | None
    error: str | None
    died: bool
    keep_claim: bool
    evict: bool
    unclaimed: Unclaimed


# Decoding a datetime is slow, so none is sent for a tick that was won, unless its task has several schedules.
_ROW = """
    select schedule_id, task_id, case when rivalled or not won then settled else '-infinity' end, rivalled, paused,
           requested, case when not won then lease_until end, won, run_id, (select date_part('epoch', {schema}.clock()))
    from (select *, (token = $token::uuid) is true as won from %s) states
"""
_CLAIM = (
    _ROW
    % """{schema}.cron_claim(
    claim => $token, claimant => $name, lease => $lease, valid_until => $valid_until,
    schedule_ids => $schedule_id::text::integer[], previous => $previous::text::timestamptz[],
    ticks => $tick::text::timestamptz[], in_line => $in_line::text::boolean[], atomics => $atomic::text::boolean[])
"""
    + f"where {IS_CURRENT}"
)
_READ = _ROW % "{schema}.cron_states where schedule_id = any($schedule_ids::integer[])"


async def claim(
    session: Session, claimant: Claimant, offers: list[Offer], valid_until: datetime | None
) -> list[ClaimRow]:
    """With no `valid_until` it takes nothing, and reports what an earlier try took."""
    arrays = {name: as_array(values) for name, values in _columns(offers).items()}
    rows = await fetch(session, _CLAIM, **claimant._asdict(), valid_until=valid_until, **arrays)
    return list(map(ClaimRow._make, rows))


async def read(session: Session, schedule_ids: list[int]) -> list[ClaimRow]:
    return list(map(ClaimRow._make, await fetch(session, _READ, token=None, schedule_ids=schedule_ids)))


async def claim_requests(session: Session, claimant: Claimant, atomic: dict[int, bool]) -> list[RequestedRun]:
    """`atomic` has a key for each task to be tried."""
    query = f"""
        select * from {{schema}}.cron_claim_requests(
            claim => $token, claimant => $name, lease => $lease, task_ids => $task_ids, atomics => $atomics)
        where {IS_CURRENT}
    """
    rows = await fetch(session, query, **claimant._asdict(), task_ids=list(atomic), atomics=list(atomic.values()))
    return list(map(RequestedRun._make, rows))


async def miss(session: Session, replica: str, gaps: list[Gap]) -> list[Run]:
    query = """
        select * from {schema}.cron_miss(
            claimant => $replica, schedule_ids => $schedule_id, previous => $previous,
            firsts => $first, lasts => $last, counts => $ticks, messages => $reason)
    """
    return [Run.of(row) for row in await fetch(session, query, replica=replica, **_columns(gaps))]


async def miss_overtaken(session: Session, replica: str, name: str, ticks: list[datetime], why: str) -> list[Run]:
    query = """
        select * from {schema}.cron_miss_overtaken(
            claimant => $replica, task_name => $name, ticks => $ticks, message => $why)
    """
    return [Run.of(row) for row in await fetch(session, query, replica=replica, name=name, ticks=ticks, why=why)]


async def record(session: Session, changes: list[RunUpdate]) -> list[str | None]:
    """For each change, the status of a claimed run that ends, or else the run's id. None where the claim is gone."""
    rows = await fetch(session, "select {schema}.cron_record(changes => $changes)", changes=as_json(changes))
    answers: list[str | None] = json.loads(rows[0][0])
    return answers


async def enter_atomic(transaction: Session, task_id: int, token: UUID, run_id: int) -> bool:
    query = "select {schema}.cron_enter(task => $task_id, claim => $token, run => $run_id)"
    return bool((await fetch(transaction, query, task_id=task_id, token=token, run_id=run_id))[0][0])


async def succeed_atomic(transaction: Session, task_id: int, token: UUID, took: int) -> bool:
    """Locks the claim row until the commit, so that no takeover can come between the two."""
    query = """
        select {schema}.cron_end(
            task => $task_id, claim => $token, outcome => 'succeeded', took => {schema}.cron_duration($took),
            message => null, died => false, keep_claim => false)
    """
    return bool((await fetch(transaction, query, task_id=task_id, token=token, took=took))[0][0])


def _columns(rows: list[Offer] | list[Gap]) -> dict[str, tuple[Any, ...]]:
    """An array for each field, under the field's name."""
    return dict(zip(rows[0]._fields, zip(*rows, strict=True), strict=True))
