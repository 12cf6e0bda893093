"""`elements jobs check`: before a deploy, the unfinished jobs that the new code could not run as they are stored."""

import json
from dataclasses import dataclass, field, replace

import click

from elements_cron.admin.documents import document
from elements_cron.cli.location import Location, located
from elements_cron.cli.options import json_option
from elements_cron.cli.output import remark, show_json, show_table
from elements_cron.cli.target import default_target
from elements_cron.jobs.declaring.registry import JOB_CLASSES
from elements_cron.runtime.runtime import Runtime
from elements_cron.store.reports import queue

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
@json_option
@located
def check(location: Location, target: str | None, as_json: bool) -> None:
    """Report the unfinished jobs whose class is gone or whose fields no longer fit. Exits with 1 if there are any."""
    if not (target := target or location.app or default_target()):
        raise click.UsageError("Name the app whose jobs are to be checked: elements jobs check index:app")
    checked, found = replace(location, app=target).run(_check)
    if as_json:
        show_json([document(misfits) for misfits in found])
    elif found:
        rows = ([each.name, each.jobs, each.problem, ", ".join(map(str, each.ids))] for each in found)
        show_table(["name", "jobs", "problem", "first ids"], rows)
    if not found:
        remark(f"Every unfinished job fits {target} ({checked:,} checked).")
        return
    remark("Keep the old class or field until these have finished, give a new field a default, or cancel them.")
    raise click.exceptions.Exit(1)


async def _check(runtime: Runtime) -> tuple[int, list[Misfits]]:
    found: dict[tuple[str, str], Misfits] = {}
    checked = after = 0
    while jobs := await queue.unfinished(runtime.reports, after, _BATCH):
        checked, after = checked + len(jobs), jobs[-1].id
        for job in jobs:
            for problem in _problems(job):
                misfits = found.setdefault((job.name, problem), Misfits(job.name, problem))
                misfits.jobs += 1
                misfits.ids += [job.id][: _EXAMPLES - len(misfits.ids)]
    return checked, [found[key] for key in sorted(found)]


def _problems(job: queue.UnfinishedJob) -> set[str]:
    from pydantic import ValidationError  # The other commands start sooner without it.

    from elements_cron.jobs.declaring.generics import make_class
    from elements_cron.jobs.declaring.spelling import SPELLING
    from elements_cron.jobs.serializing import dropped_fields, load_fields

    if job.name not in JOB_CLASSES:
        make_class(job.name, json.loads(job.fields).get(SPELLING))
    if not (job_class := JOB_CLASSES.get(job.name)):
        return {"Its class is gone"}
    if job.least_version > (version := job_class.__job_options__.version):
        return {f"It needs version {job.least_version} of its class, which is at {version}"}
    problems = set()
    for text in filter(None, (job.fields, job.later_fields)):
        try:
            load_fields(job_class, text)
            problems |= {f"The stored field {name!r} would be dropped" for name in dropped_fields(job_class, text)}
        except ValidationError as error:
            problems |= {
                f"{str(each['loc'][0]) if each['loc'] else 'Its fields'}: {each['msg']}" for each in error.errors()
            }
        except Exception as error:  # A validator of the user's may raise anything.
            problems.add(f"Its fields can't be read: {type(error).__name__}")
    return problems
