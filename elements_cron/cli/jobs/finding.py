"""The commands that show jobs: a list, the failures, or one job."""

from textwrap import indent
from typing import Any

import click

from elements_cron.admin.documents import Document, document
from elements_cron.admin.documents.jobs import failure_groups
from elements_cron.admin.documents.one_job import job_story
from elements_cron.admin.documents.wording import gist
from elements_cron.cli.jobs.options import filter_options, id_argument, since_option
from elements_cron.cli.location import Location, located
from elements_cron.cli.options import before_option, json_option, limit_option
from elements_cron.cli.output import remark, say, show_fields, show_json, show_table
from elements_cron.cli.values import as_text, to_second
from elements_cron.errors import did_you_mean, near_names
from elements_cron.jobs.finding.directory import Jobs
from elements_cron.jobs.finding.filters import read_filter
from elements_cron.jobs.finding.names import as_meant, known_names
from elements_cron.runtime.runtime import Runtime
from elements_cron.store.jobs.records import JobRecord
from elements_cron.store.reports.one_job import LAST_TURN


@click.command("list")
@filter_options
@limit_option
@before_option
@json_option
@located
def list_jobs(location: Location, name: str | None, as_json: bool, **given: Any) -> None:
    """Show the newest jobs, of all classes or of one."""

    async def read(runtime: Runtime) -> list[JobRecord]:
        found = await Jobs(lambda: runtime).list(**await as_meant(runtime.reports, given | {"name": name}))
        if not found:
            known = await known_names(runtime.reports)
            near = near_names(name, known) if name and name not in known else []
            remark(f"There are no such jobs.{did_you_mean(near)}")
        return found

    found = location.run(read)
    if as_json:
        show_json([document(job) for job in found])
    elif found:
        show_table(["id", "name", "state", "attempts", "run at", "error or reason"], map(_row, found))


@click.command()
@click.argument("name", required=False)
@since_option
@json_option
@located
def failures(location: Location, name: str | None, since: str | None, as_json: bool) -> None:
    """Count failed jobs, and those with failed or missed turns, by class and kind of error."""

    async def read(runtime: Runtime) -> list[Document]:
        wanted = await read_filter(runtime.reports, **await as_meant(runtime.reports, {"name": name}), since=since)
        return await failure_groups(runtime.reports, wanted.name, wanted.since)

    found = location.run(read)
    if as_json:
        show_json(found)
    elif found:
        rows = ([row["jobs"], row["name"], row["state"], to_second(row["last_at"]), row["kind"]] for row in found)
        show_table(["jobs", "name", "state", "last", "kind of error"], rows)
    else:
        remark("No job has failed.")


@click.command()
@id_argument
@click.option("--turn", type=click.IntRange(1, LAST_TURN), help="Of a recurring job: an earlier turn.")
@json_option
@located
def show(location: Location, job_id: int, turn: int | None, as_json: bool) -> None:
    """Show a job's fields, its timeline, and the error of each failed attempt."""
    story = location.run(lambda runtime: job_story(runtime.reports, job_id, turn))
    job, errors = story.pop("job"), story["errors"]
    if as_json:
        show_json(story | job)
        return
    facts = {name: job[name] for name in (*JobRecord.__slots__, "waits_for", "held_by")}
    facts |= {name: to_second(facts[name]) for name in ("run_at", "created_at", "finished_at")}
    show_fields(facts | {"error": None if errors else job["error"], "warning": "\n".join(story["warnings"])})
    for timer in story["timers"]:
        parts = (timer["name"], timer["description"], timer["reason"], as_text(to_second(timer["next_at"])))
        say(f"Timer: {', '.join(filter(None, parts))}")
    for signal in story["unread_signals"]:
        say(f"Unread signal: {signal['name']}, sent {as_text(to_second(signal['sent_at']))}")
    for row in (row for row in story["turns"] if row["unresolved"]):
        ticks = row["missed_count"] and f" ({row['missed_count']:,} from {as_text(to_second(row['missed_from']))})"
        say(f"Turn {row['number']}: {row['status']}{ticks or ''}, and neither retried nor dismissed")
    say("")
    rows = ([to_second(event["at"]), event["what"], event["status"], event["detail"]] for event in story["timeline"])
    show_table(["when", "what", "status", "detail"], rows)
    for error in errors:
        ended = f"{error['status'].replace('_', ' ')} at {as_text(to_second(error['failed_at']))}"
        of_turn = f" of turn {error['turn']}" if story["turns"] and error["turn"] else ""
        say(f"\nAttempt {error['attempt']}{of_turn} {ended} on {error['worker']}:")
        say(indent(error["error"].rstrip(), "    "))


def _row(job: JobRecord) -> list[object]:
    detail = gist(job.error) or job.reason
    return [job.id, job.name, job.state, job.attempts, to_second(job.run_at), detail]
