"""Replaying a stored journal on this process's code, as far as it is saved. No step runs, and nothing is written."""

import asyncio
from datetime import timedelta
from functools import partial

from elements_cron.jobs.declaring.model import JobModel
from elements_cron.jobs.errors import Mismatch, Rehearsed, RehearsedToTheEnd
from elements_cron.jobs.running.attempt import Attempt
from elements_cron.jobs.running.claim import Claim
from elements_cron.runtime import scope
from elements_cron.runtime.calls.queries import sql, transaction
from elements_cron.runtime.runs.background import Background
from elements_cron.runtime.runs.batcher import Batcher
from elements_cron.runtime.runs.execution import Execution
from elements_cron.runtime.runs.leases import Lease
from elements_cron.runtime.runtime import Runtime
from elements_cron.store.jobs import journal, streams
from elements_cron.store.jobs.attempts import ClaimedJob
from elements_cron.store.session import read_clock

_LONGEST = timedelta(minutes=1)


async def rehearse(runtime: Runtime, job_class: type[JobModel], job: ClaimedJob) -> str | None:
    """What would go wrong, in words that jobs with the same problem share."""
    # No row has this lease's token, so Postgres would refuse any write of the journal.
    hold, notes = Lease(runtime.keeper, "jobs").hold(job.id), Batcher(partial(journal.save, runtime.pool), Background())
    events = Batcher(partial(streams.append, runtime.pool), Background())
    now, execution = await read_clock(runtime.reports), Execution(runtime)
    claim = Claim(job, job_class.__job_options__, hold, now, execution, notes, events, shape="", rehearsal=True)
    attempt = Attempt(job_class, claim)

    async def read_only() -> None:
        with scope.entered(scope.Scope(runtime, runtime.loop, execution)):
            async with transaction():
                await sql("set transaction read only")
                await attempt.call()

    error = (await asyncio.create_task(execution.run(read_only, _LONGEST))).exception
    if isinstance(error, Mismatch):
        return str(error).partition(". ")[0]
    if not (saved := attempt.journal.replay.first_unread()) or job.history.waives("mismatch"):
        return None
    how = (
        "returns"
        if error is None or isinstance(error, RehearsedToTheEnd)
        else "does something new"
        if isinstance(error, Rehearsed)
        else f"raises {type(error).__name__}"
    )
    return f"It {how} before it reaches its saved {saved.kind}({saved.name})"
