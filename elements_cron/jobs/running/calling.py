"""Calling a job's `run` or `on_failure` inside its middleware and dependencies."""

from collections.abc import Awaitable, Callable
from functools import lru_cache, partial
from typing import Any

from elements_cron.jobs.running.claim import Claim
from elements_cron.runtime.chain import chain
from elements_cron.runtime.chain.dependencies import Dependencies
from elements_cron.runtime.chain.links import CurrentRun
from elements_cron.runtime.chain.parameters import read_parameters


@lru_cache(maxsize=4096)
def dependencies_of(class_name: str, method: Callable[..., object], *, is_handler: bool = False) -> Dependencies | None:
    """Those of `run` or `on_failure`.

    Cached by the function and not by the class, since a test may patch the method.
    """
    name, given = ("on_failure", 2) if is_handler else ("run", 1)
    return read_parameters(f"{class_name}.{name}", method, given=given).dependencies


def call_job(claim: Claim, job: Any, caller: chain.Caller) -> Awaitable[Any]:
    job_class = type(job)
    if claim.failure:
        function: Any = partial(job.on_failure, claim.failure["error"])
        dependencies = dependencies_of(job_class.__name__, job_class.on_failure, is_handler=True)
    else:
        function = None if claim.options.process else job.run
        dependencies = dependencies_of(job_class.__name__, job_class.run)
    if not chain.has_links(claim.execution, dependencies):
        return caller(function)
    return chain.call(claim.execution, current_run(job, claim.job.name), function, dependencies, caller)


def current_run(job: Any, name: str | None = None) -> CurrentRun:
    return CurrentRun("job", name or job.__job_options__.name, job.context.id, job, job.context.tick)
