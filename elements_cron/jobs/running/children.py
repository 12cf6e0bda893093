"""`context.gather`: enqueueing children once, sleeping until they have finished, and reading their results."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable
from functools import partial
from itertools import islice
from typing import Any

from elements_cron.jobs.carrying import carried_now
from elements_cron.jobs.declaring.model import JobModel
from elements_cron.jobs.enqueueing import new_job, with_hints
from elements_cron.jobs.errors import ChildFailed, bad_input
from elements_cron.jobs.finding.results import how_it_failed, restored
from elements_cron.jobs.running.claim import Claim
from elements_cron.jobs.running.journal import Journal, RaisedFailure
from elements_cron.jobs.serializing.digests import digest_of_many, rearranged
from elements_cron.settings import Settings
from elements_cron.store.jobs import journal as stored
from elements_cron.store.jobs import results
from elements_cron.store.jobs.controls import NewJob
from elements_cron.store.jobs.journal import Content, Entry
from elements_cron.store.jobs.results import Result

MOST_CHILDREN = 100_000
_MOST_BYTES = 200_000_000
_MOST_RESULT_BYTES = 100_000_000
_BETWEEN_PAUSES = 500
_OTHER_CHILDREN = (
    "and gather() is now given other children. Work out the list in a step, so that it is the same each time that "
    "run() starts again."
)


async def gather(
    claim: Claim, journal: Journal, parent: JobModel, jobs: Iterable[JobModel], return_exceptions: bool
) -> list[Any]:
    with bad_input("gather"):
        given = _listed(jobs)
    journal.begin_call("context.gather")
    named = [(getattr(job, "__job_options__", JobModel.__job_options__).name, job) for job in given]
    digest, ranks = await digest_of_many(named)
    digest = journal.with_carried(digest)
    if entry := journal.replay.find("gather", "", digest):
        journal.take(entry)
    else:
        await journal.refuse_unread("gather()", _OTHER_CHILDREN)
    if entry is None or entry.status == "waiting":
        journal.end_rehearsal()
        with bad_input("gather"):
            _refuse_deadlock(parent, given)
            children = [] if entry else await _serialized(given, claim.execution.runtime.settings)
        header = journal.header(entry.position if entry else journal.new_position())
        call: Content = {"digest": digest, "lineage": ranks}
        trace = claim.execution.runtime.telemetry.traceparent()
        entry = await claim.fenced(lambda session: stored.gather(session, claim.fence, header, children, call, trace))
        if entry.status == "waiting":
            reason = f"{len(given):,} {'child' if len(given) == 1 else 'children'}"
            await journal.suspend(entry.until, reason, affinity=False)
        journal.has_advanced = True
    summary = json.loads(await journal.result_of(entry) or "")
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
    if failures and not return_exceptions:
        summed_up = f"{len(failures):,} of {len(values):,} children failed. {failures[0]}"
        failures = [ChildFailed(summed_up, failures[0].job_id)]
    if failed:
        journal.raised |= {id(failure): RaisedFailure(failure, entry) for failure in failures}
    if failures and not return_exceptions:
        raise failures[0]
    return rearranged(values, entry.lineage, ranks)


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


async def _serialized(jobs: list[JobModel], settings: Settings) -> list[NewJob]:
    children, size, carried = [], 0, carried_now(settings.carry)
    for number, job in enumerate(jobs, 1):
        children.append(child := with_hints(new_job(job, settings.retention), carry=carried))
        if (size := size + len(child.fields) + len(carried)) > _MOST_BYTES:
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
