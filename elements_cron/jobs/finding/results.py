"""Waiting for a job to finish, and restoring what it returned."""

import asyncio
from typing import Any

from elements_cron.errors import no_such_job
from elements_cron.jobs.declaring.registry import JOB_CLASSES
from elements_cron.jobs.errors import JobFailed
from elements_cron.jobs.finding.watcher import watching
from elements_cron.jobs.serializing import ResultCodec
from elements_cron.jobs.serializing.results import load_untyped
from elements_cron.runtime.runtime import Runtime
from elements_cron.store.jobs import results
from elements_cron.store.jobs.results import Result


def restored(result: Result) -> Any:
    """The result, in the type that `run` is annotated with. It is untyped if this process lacks the class."""
    if result.text is None:
        why = result.unsaved or "release 0.1.0 ran it, and saved no results."
        raise ValueError(f"Job {result.id} ({result.name}) succeeded, but its result was not saved: {why}")
    job_class = JOB_CLASSES.get(result.name)
    if job_class is None or result.text == "null":
        return load_untyped(result.text)
    try:
        return ResultCodec(job_class.run, job_class).load(result.text)
    except ValueError as error:
        raise ValueError(f"The result of job {result.id} ({result.name}) can't be restored: {error}") from None


def how_it_failed(result: Result) -> str:
    if result.state == "cancelled":
        return f"Job {result.id} ({result.name}) was cancelled."
    return f"Job {result.id} ({result.name}) failed." + (f"\n{result.error}" if result.error else "")


async def result_of(runtime: Runtime, job_id: int, timeout: float | None) -> Any:
    deadline = None if timeout is None else asyncio.get_running_loop().time() + timeout
    while result := await results.of(runtime.reports, job_id):
        if result.state == "succeeded":
            return restored(result)
        if result.state in ("failed", "cancelled"):
            raise JobFailed(how_it_failed(result))
        try:
            async with asyncio.timeout_at(deadline):
                with watching(runtime, job_id, events=False) as (_, finished):
                    await finished.wait()
        except TimeoutError:
            raise TimeoutError(f"Job {job_id} ({result.name}) has not finished after {timeout:g} s.") from None
    raise no_such_job(job_id)
