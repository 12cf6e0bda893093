"""`context.gather`: enqueueing children once, sleeping until they have finished, and reading their results."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable
from datetime import timedelta
from functools import partial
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
from elements_cron.store.jobs.journal import Entry
from elements_cron.store.jobs.results import Result

MOST_CHILDREN = 100_000
_MOST_BYTES = 200_000_000
_MOST_RESULT_BYTES = 100_000_000
_BETWEEN_PAUSES = 500


async def gather(
    claim: Claim, journal: Journal, parent: JobModel, jobs: Iterable[JobModel], return_exceptions: bool
) -> list[Any]:
    with bad_input("gather"):
        given = _listed(jobs)
    entry = await journal.next("gather", None, "context.gather")
    cursor = journal.cursor
    if entry is None or entry.is_open:
        with bad_input("gather"):
            _refuse_deadlock(parent, given)
            children = [] if entry else await _serialized(given, claim.execution.runtime.settings.retention)
        trace = claim.execution.runtime.telemetry.traceparent()
        entry = await claim.fenced(lambda session: stored.gather(session, claim.fence, cursor, children, trace))
    if entry.is_open:
        journal.suspend(entry, f"{len(given):,} {'child' if len(given) == 1 else 'children'}", affinity=False)
    summary = json.loads(entry.result or "")
    if summary["bytes"] > _MOST_RESULT_BYTES:
        journal.fail(
            f"gather(): the children's results take {summary['bytes'] / 1e6:,.0f} MB, and the limit is "
            f"{_MOST_RESULT_BYTES // 10**6} MB. Have each child store its data and return an id, or gather in batches."
        )
    failed, values, failures = set(summary["failed"]), list[Any](), list[ChildFailed]()
    async for child in _results(claim, entry, summary.pop("page")):
        try:
            values.append(_value_of(child, failed))
        except ChildFailed as failure:
            values.append(failure)
            failures.append(failure)
        if len(values) % _BETWEEN_PAUSES == 0:
            await asyncio.sleep(0)
    if len(values) != len(given):
        journal.fail(
            f"gather() is given {len(given):,} jobs now, and {len(values):,} of its children are stored. "
            "Work out the list in a step, so that it is the same each time that run() starts again."
        )
    if failures:
        children_to_retry = {failure.job_id for failure in failures if failure.job_id}
        journal.failed_gather = FailedGather(cursor.position, children_to_retry, raised=not return_exceptions)
    if failures and not return_exceptions:
        raise ChildFailed(f"{len(failures):,} of {len(values):,} children failed. {failures[0]}", failures[0].job_id)
    return values


async def _results(claim: Claim, entry: Entry, first_page: list[list[Any]]) -> AsyncIterator[Result]:
    """A page at a time, so that only the restored values are ever all in memory."""
    page, next_id, last_id = list(map(Result._make, first_page)), entry.first_child or 1, entry.last_child or 0
    while next_id <= last_id:
        page = page or await claim.fenced(
            partial(results.of_children, parent_id=claim.job.id, first=next_id, last=last_id)
        )
        for child in page:
            yield child
        page, next_id = [], (page[-1].id if page else last_id) + 1


def _listed(jobs: Iterable[JobModel]) -> list[JobModel]:
    if isinstance(jobs, JobModel) or not isinstance(jobs, Iterable):  # A pydantic model is iterable, over its fields.
        raise TypeError("It takes a list of jobs, like gather([BillTenant(tenant_id=1)]).")
    if len(given := list(islice(jobs, MOST_CHILDREN + 1))) > MOST_CHILDREN:
        raise ValueError(f"It takes at most {MOST_CHILDREN:,} jobs. Gather them in batches, or give each child more.")
    return given


def _refuse_deadlock(parent: JobModel, children: list[JobModel]) -> None:
    if (line := _line_of(parent)) and any(isinstance(job, JobModel) and _line_of(job) == line for job in children):
        raise ValueError(
            "A child stands behind this job in a limit with ordered=True, so they would wait for each other. "
            "Give the children a limit of their own."
        )


def _line_of(job: JobModel) -> object:
    for limit in job.__job_options__.limits:
        if limit.ordered:
            return limit.name or (job.__job_options__.name,), limit.per and str(getattr(job, limit.per))
    return None


async def _serialized(jobs: list[JobModel], retention: timedelta) -> list[NewJob]:
    children, size = [], 0
    for number, job in enumerate(jobs, 1):
        children.append(child := new_job(job, retention))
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
