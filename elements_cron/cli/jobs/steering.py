"""The commands that act on one job, on many, or on a class."""

from typing import Any

import click

from elements_cron.admin.documents import document
from elements_cron.cli.jobs.options import filter_options, id_argument
from elements_cron.cli.location import Location, located
from elements_cron.cli.options import json_option, note_option, who
from elements_cron.cli.output import remark, show_change
from elements_cron.errors import NotFound
from elements_cron.jobs.finding import bulk
from elements_cron.jobs.finding.directory import Jobs, check_cancelled, existing_job
from elements_cron.jobs.finding.filters import read_filter
from elements_cron.jobs.finding.names import as_meant
from elements_cron.jobs.signals import read_data
from elements_cron.runtime.runtime import Runtime
from elements_cron.store.jobs.records import JobRecord
from elements_cron.store.jobs.search import JobFilter
from elements_cron.store.reports import roster


def _way_options(command: Any) -> Any:
    anyway = click.option("--anyway", is_flag=True, help="Forget what was done about the failure, and go on from it.")
    afresh = click.option("--afresh", is_flag=True, help="Start over, with no saved steps and a new idempotency key.")
    return anyway(afresh(command))


@click.command()
@id_argument
@_way_options
@click.option("--turn", type=int, help="Of a recurring job: a failed or missed turn other than the last.")
@json_option
@located
def retry(location: Location, job_id: int, turn: int | None, anyway: bool, afresh: bool, as_json: bool) -> None:
    """Give a failed or cancelled job, or a failed turn, a fresh set of attempts."""

    async def ask(runtime: Runtime) -> tuple[JobRecord, bool]:
        job = await existing_job(runtime.reports, job_id)
        await Jobs(lambda: runtime).retry(job_id, turn=turn, anyway=anyway, afresh=afresh, by=who())
        return job, job.name in await roster.served_jobs(runtime.reports)

    job, served = location.run(ask)
    show_change(as_json, f"Job {job_id} ({job.name!r}) will run again.", id=job_id, changed=True, served=served)
    if not served:
        remark(f"No live worker knows the job {job.name!r}, so it waits until one starts.")


@click.command()
@id_argument
@json_option
@located
def cancel(location: Location, job_id: int, as_json: bool) -> None:
    """Cancel a job, with its timers, its children and any running attempt."""

    async def ask(runtime: Runtime) -> tuple[bool, JobRecord]:
        changed = await Jobs(lambda: runtime).cancel(job_id, by=who())
        check_cancelled(job := await existing_job(runtime.reports, job_id))
        return changed, job

    changed, job = location.run(ask)
    words = f"Cancelled job {job_id} ({job.name!r})." if changed else f"Job {job_id} was cancelled already."
    show_change(as_json, words, id=job_id, changed=changed)


@click.command()
@id_argument
@click.option("--turn", type=int, help="Only this turn.")
@json_option
@located
def dismiss(location: Location, job_id: int, turn: int | None, as_json: bool) -> None:
    """Take a job's failed and missed turns off the list of problems."""
    changed = location.run(lambda runtime: Jobs(lambda: runtime).dismiss(job_id, turn=turn, by=who()))
    which = "the failed and missed turns" if turn is None else f"turn {turn}"
    words = f"Dismissed {which} of job {job_id}." if changed else f"Job {job_id} has no such turn to dismiss."
    show_change(as_json, words, id=job_id, changed=changed)


@click.command()
@id_argument
@json_option
@located
def run(location: Location, job_id: int, as_json: bool) -> None:
    """Run a job now that is delayed or in a backoff."""
    changed = location.run(lambda runtime: Jobs(lambda: runtime).run_now(job_id, by=who()))
    words = f"Job {job_id} is due now." if changed else f"Job {job_id} was due or running already."
    show_change(as_json, words, id=job_id, changed=changed)


@click.command("stop-timer")
@id_argument
@click.argument("name", required=False)
@json_option
@located
def stop_timer(location: Location, job_id: int, name: str | None, as_json: bool) -> None:
    """Stop one of a job's timers: the one called NAME, or the one with no name."""

    async def ask(runtime: Runtime) -> tuple[bool, JobRecord]:
        changed = await Jobs(lambda: runtime).stop_timer(job_id, name, by=who())
        return changed, await existing_job(runtime.reports, job_id)

    changed, job = location.run(ask)
    last = " Nothing else would wake it, so it is cancelled." if job.state == "cancelled" else ""
    words = f"Stopped that timer of job {job_id}.{last}" if changed else "That timer had ended already."
    show_change(as_json, words, id=job_id, changed=changed)


def _in_bulk(action: bulk.Action, past: str, what: str = "every job") -> click.Command:
    @click.command(f"{action}-all", help=f"{action.capitalize()} {what} that matches. It asks first.")
    @filter_options
    @(_way_options if action == "retry" else lambda command: command)
    @click.option("--yes", "-y", is_flag=True, help="Don't ask.")
    @json_option
    @located
    def command(
        location: Location, yes: bool, as_json: bool, anyway: bool = False, afresh: bool = False, **given: Any
    ) -> None:
        async def read(runtime: Runtime) -> JobFilter:
            return await read_filter(runtime.reports, **await as_meant(runtime.reports, given))

        async def count(runtime: Runtime) -> bulk.Preview:
            wanted = await read(runtime)
            return await bulk.preview(runtime.reports, action, wanted, bulk.way_of(anyway, afresh))

        async def act(runtime: Runtime) -> bulk.BulkOutcome:
            wanted = seen.filter if seen else await read(runtime)
            way, counted = bulk.way_of(anyway, afresh), seen.matches if seen else 0
            return await bulk.act(runtime.reports, action, wanted, who(), runtime.settings.retention, way, counted)

        if (seen := None if yes else location.run(count)) and seen.eligible:
            states = ", ".join(f"{jobs:,} {state}" for state, jobs in seen.states.items())
            remark(f"Matches: {states}. Pass --yes to skip this question.")
            click.confirm(f"{action.capitalize()} {seen.eligible:,} of them?", abort=True, err=True)
        outcome = location.run(act)
        lines = [f"{past} {outcome.done:,}, skipped {outcome.skipped:,}."]
        lines += [f"{jobs:,} skipped because {reason}." for reason, jobs in outcome.reasons.items()]
        show_change(as_json, "\n".join(lines), changed=outcome.done > 0, **document(outcome))

    return command


@click.command()
@click.argument("name")
@note_option
@json_option
@located
def pause(location: Location, name: str, note: str | None, as_json: bool) -> None:
    """Have no worker start a job of this class. Those that are running go on."""
    changed = location.run(lambda runtime: Jobs(lambda: runtime).pause(name, by=who(), note=note or None))
    words = f"Paused {name!r} jobs." if changed else f"{name!r} jobs were paused already."
    show_change(as_json, words, name=name, changed=changed)


@click.command()
@click.argument("name")
@json_option
@located
def resume(location: Location, name: str, as_json: bool) -> None:
    """Let workers start jobs of a paused class again."""
    changed = location.run(lambda runtime: Jobs(lambda: runtime).resume(name))
    words = f"Resumed {name!r} jobs." if changed else f"{name!r} jobs were not paused."
    show_change(as_json, words, name=name, changed=changed)


@click.command()
@click.argument("job", metavar="ID|CLASS")
@click.argument("name", metavar="SIGNAL")
@click.argument("text", metavar="[DATA]", required=False)
@click.option("--data", "option_text", metavar="JSON", help="The same as DATA.")
@click.option("--key", help="With a class: the key of its job.")
@click.option("--idempotency-key", help="A second signal with this one is not sent.")
@json_option
@located
def signal(
    location: Location, job: str, name: str, text: str | None, option_text: str | None, as_json: bool, **keys: Any
) -> None:
    """Send a signal to a job, by its id, or by its class and --key. DATA is JSON."""
    if text is not None and option_text is not None:
        raise click.UsageError("The data is given twice. Give it once.")
    if (keys["key"] is None) != job.isdecimal():
        raise click.UsageError("Name the job by its id alone, or by its class and --key.")
    if (text := option_text if text is None else text) is not None and not text.strip():
        raise click.UsageError("The data is empty, as an unset variable would be. To send none, leave it out.")
    try:
        data = read_data(text or "")
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    target = int(job[:30]) if job.isdecimal() else job
    which = f"job {job}" if job.isdecimal() else f"{job!r} job with the key {keys['key']!r}"
    if not location.run(lambda runtime: Jobs(lambda: runtime).signal(target, name, data, by=who(), **keys)):
        raise NotFound(f"There is no unfinished or failed {which}, so the signal was not sent.")
    show_change(as_json, f"Sent {name!r} to {which if job.isdecimal() else f'the {which}'}.", changed=True)


STEERING = [
    *(retry, cancel, dismiss, run, stop_timer, pause, resume, signal),
    _in_bulk("retry", "Retried"),
    _in_bulk("cancel", "Cancelled"),
    _in_bulk("dismiss", "Dismissed", "the failed and missed turns of every job"),
    _in_bulk("run", "Brought forward", "now every job in a delay or a backoff"),
]
