"""A job's way into the chain that tasks and jobs share."""

from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import Any

from elements_cron.jobs.declaring.model import JobModel
from elements_cron.jobs.running.claim import Claim
from elements_cron.runtime.chain import chain
from elements_cron.runtime.chain.dependencies import Dependencies
from elements_cron.runtime.chain.links import CurrentRun
from elements_cron.runtime.chain.parameters import read_parameters


@lru_cache(maxsize=4096)
def dependencies_of(class_name: str, run: Callable[..., object]) -> Dependencies | None:
    """By the function and not the class, since a test may patch it."""
    return read_parameters(f"{class_name}.run", run, given=1).dependencies


def call_job(claim: Claim, job: JobModel, caller: chain.Caller) -> Awaitable[Any]:
    function = None if claim.options.process else job.run
    dependencies = dependencies_of(type(job).__name__, type(job).run)
    return chain.call(claim.execution, lambda: current_run(claim.job.id, job), function, dependencies, caller)


def current_run(job_id: int, job: JobModel) -> CurrentRun:
    return CurrentRun("job", job.__job_options__.name, job_id, job)
