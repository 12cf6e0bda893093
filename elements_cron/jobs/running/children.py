"""`context.gather`: enqueueing children once, sleeping until they have finished, and reading their results."""

import asyncio
import json
from collections.abc import Iterable
from itertools import islice
from typing import Any

from elements_cron.jobs.declaring.model import JobModel
from elements_cron.jobs.enqueueing import new_job
from elements_cron.jobs.errors import ChildFailed, bad_input
from elements_cron.jobs.finding.results import how_it_failed, restored
from elements_cron.jobs.running.claim import Claim
from elements_cron.jobs.running.journal import FailedGather, Journal
from elements_cron.store.jobs import journal as stored
from elements_cron.store.jobs import results
from elements_cron.store.jobs.controls import NewJob
from elements_cron.store.jobs.results import Result

MOST_CHILDREN = 100_000
_MOST_BYTES = 200_000_000
_BETWEEN_PAUSES = 500


async def gather(claim: Claim, journal: Journal, jobs: Iterable[JobModel], return_exceptions: bool) -> list[Any]:
    with bad_input("gather"):
        given = _listed(jobs)
    entry = await journal.next("gather", None, "context.gather")
    cursor = journal.cursor
    if entry is None:
        with bad_input("gather"):
            children = await _serialized(given)
        trace = claim.execution.runtime.telemetry.traceparent()
        entry = await claim.fenced(lambda session: stored.gather(session, cursor, children, trace))
    if entry.is_open:
        journal.suspend(entry, f"{len(given):,} {'child' if len(given) == 1 else 'children'}", affinity=False)
    first, last = entry.first_child or 1, entry.last_child or 0
    found = await claim.fenced(lambda session: results.of_children(session, cursor.job_id, first, last))
    if len(found) != len(given):
        journal.fail(
            f"gather() is given {len(given):,} jobs now, and {len(found):,} of its children are stored. "
            "Work out the list in a step, so that it is the same each time that run() starts again."
        )
    failed = set(json.loads(entry.result or "[]"))
    values, failures = [], []
    for number, child in enumerate(found, 1):
        try:
            values.append(_value_of(child, failed))
        except ChildFailed as failure:
            values.append(failure)
            failures.append(failure)
        if number % _BETWEEN_PAUSES == 0:
            await asyncio.sleep(0)
    if failures:
        children_to_retry = {failure.job_id for failure in failures if failure.job_id}
        journal.failed_gather = FailedGather(cursor.position, children_to_retry, raised=not return_exceptions)
    if failures and not return_exceptions:
        raise ChildFailed(f"{len(failures):,} of {len(found):,} children failed. {failures[0]}", failures[0].job_id)
    return values


def _listed(jobs: Iterable[JobModel]) -> list[JobModel]:
    if isinstance(jobs, JobModel) or not isinstance(jobs, Iterable):  # A pydantic model is iterable, over its fields.
        raise TypeError("It takes a list of jobs, like gather([BillTenant(tenant_id=1)]).")
    if len(given := list(islice(jobs, MOST_CHILDREN + 1))) > MOST_CHILDREN:
        raise ValueError(f"It takes at most {MOST_CHILDREN:,} jobs. Gather them in batches, or give each child more.")
    return given


async def _serialized(jobs: list[JobModel]) -> list[NewJob]:
    children, size = [], 0
    for number, job in enumerate(jobs, 1):
        children.append(child := new_job(job))
        if (size := size + len(child.fields)) > _MOST_BYTES:
            raise ValueError(f"The children's fields take over {_MOST_BYTES // 10**6} MB. Pass them ids, not data.")
        if number % _BETWEEN_PAUSES == 0:
            await asyncio.sleep(0)  # The worker's other jobs go on meanwhile.
    return children


def _value_of(child: Result, failed: set[int]) -> Any:
    if child.id in failed:
        raise ChildFailed(how_it_failed(child), child.id)
    try:
        return restored(child)
    except ValueError as error:
        raise ChildFailed(str(error), child.id) from None
