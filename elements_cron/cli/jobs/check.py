"""`elements jobs check`: before a deploy, the unfinished jobs that the new code could not run as they are stored."""

import json
import sys
from contextlib import AsyncExitStack, redirect_stdout
from dataclasses import dataclass, field, replace
from functools import partial

import click

from elements_cron.admin.documents import document
from elements_cron.cli.location import Location, located
from elements_cron.cli.options import json_option
from elements_cron.cli.output import remark, show_json, show_table
from elements_cron.cli.target import default_target, load_target
from elements_cron.jobs.declaring.handlers import HANDLER, has_handler
from elements_cron.jobs.declaring.registry import JOB_CLASSES
from elements_cron.runtime.runtime import Runtime
from elements_cron.store.jobs.attempts import ClaimedJob
from elements_cron.store.reports.unfinished import UnfinishedJob, unfinished

_BATCH = 200
_EXAMPLES = 5


@dataclass(slots=True)
class Misfits:
    """The jobs of one class that have one problem. `ids` has the first few."""

    name: str
    problem: str
    jobs: int = 0
    ids: list[int] = field(default_factory=list)


@click.command()
@click.argument("target", metavar="MODULE:APP", required=False)
@click.option("--replay", is_flag=True, help="Also replay their journals. That runs the code outside steps.")
@json_option
@located
def check(location: Location, target: str | None, replay: bool, as_json: bool) -> None:
    """Report the unfinished jobs whose class is gone or whose fields no longer fit. Exits with 1 if there are any."""
    if not (target := target or location.app or default_target()):
        raise click.UsageError("Name the app whose jobs are to be checked: elements jobs check index:app")
    checked, found = replace(location, app=target).run(partial(_check, target, replay=replay))
    if as_json:
        show_json([document(misfits) for misfits in found])
    elif found:
        rows = ([each.name, each.jobs, each.problem, ", ".join(map(str, each.ids))] for each in found)
        show_table(["name", "jobs", "problem", "first ids"], rows)
    if not found:
        remark(f"Every unfinished job fits {target} ({checked:,} checked).")
        return
    remark("Keep the old class, field or steps until these have finished, give a new field a default, or cancel them.")
    raise click.exceptions.Exit(1)


async def _check(target: str, runtime: Runtime, *, replay: bool) -> tuple[int, list[Misfits]]:
    from elements_cron.jobs.running.calling import dependencies_of

    async with AsyncExitStack() as stack:
        if replay:
            stack.enter_context(redirect_stdout(sys.stderr))  # What the app prints must not end up in our JSON.
            lifecycle, runtime.app, lifespan = load_target(target)
            runtime.arounds = lifecycle.arounds
            # Only for dependencies, which take what they need from its state.
            if lifespan and any(dependencies_of(each.__name__, each.run) for each in JOB_CLASSES.values()):
                state = await stack.enter_async_context(lifespan())
                runtime.state.update(state or {})
        return await _misfits(runtime, replay=replay)


async def _misfits(runtime: Runtime, *, replay: bool) -> tuple[int, list[Misfits]]:
    found: dict[tuple[str, str], Misfits] = {}
    checked = after = 0
    while jobs := await unfinished(runtime.reports, after, _BATCH):
        checked, after = checked + len(jobs), jobs[-1].job.id
        for each in jobs:
            job, problems = each.job, _problems(each)
            if replay and job.history.journal_length and not problems:
                problems = await _replayed(runtime, job)
            for problem in problems:
                misfits = found.setdefault((job.name, problem), Misfits(job.name, problem))
                misfits.jobs += 1
                misfits.ids += [job.id][: _EXAMPLES - len(misfits.ids)]
    return checked, [found[key] for key in sorted(found)]


async def _replayed(runtime: Runtime, job: ClaimedJob) -> set[str]:
    from elements_cron.jobs.working.rehearsing import rehearse

    problem = await rehearse(runtime, JOB_CLASSES[job.name.removesuffix(HANDLER)], job)
    return {problem} if problem else set()


def _problems(unfinished: UnfinishedJob) -> set[str]:
    from pydantic import ValidationError  # The other commands start sooner without it.

    from elements_cron.jobs.declaring.generics import make_class
    from elements_cron.jobs.declaring.spelling import SPELLING
    from elements_cron.jobs.serializing import StoredFields, dropped_fields

    job, least_version, later_fields, later_hints = unfinished
    if not make_class(job.name, json.loads(job.fields or "{}").get(SPELLING)):
        return {"Its class is gone"}
    job_class = JOB_CLASSES[job.name.removesuffix(HANDLER)]
    if job.name.endswith(HANDLER) and not has_handler(job_class):
        return {"Its class has no on_failure"}
    if least_version > (version := job_class.__job_options__.version):
        return {f"It needs version {least_version} of its class, which is at {version}"}
    problems, versions = set(), ((job.fields, job.hints), (later_fields, later_hints))
    for fields in (StoredFields(text, hints) for text, hints in versions if text):
        try:
            problems |= {f"The stored field {name!r} would be dropped" for name in dropped_fields(job_class, fields)}
        except ValidationError as error:
            problems |= {
                f"{str(each['loc'][0]) if each['loc'] else 'Its fields'}: {each['msg']}" for each in error.errors()
            }
        except Exception as error:  # A validator of the user's may raise anything.
            problems.add(f"Its fields can't be read: {type(error).__name__}")
    return problems
