"""`elements cron`: seeing and steering tasks."""

from datetime import datetime

import click

from elements_cron.admin.documents import Document, document
from elements_cron.admin.documents.tasks import task_overview
from elements_cron.admin.documents.wording import counted, gist
from elements_cron.cli.explain import explain
from elements_cron.cli.location import Location, located
from elements_cron.cli.options import before_option, json_option, limit_option, note_option, who
from elements_cron.cli.output import remark, show_change, show_json, show_table
from elements_cron.cli.values import as_text, to_second
from elements_cron.errors import no_such_task
from elements_cron.runtime.runtime import Runtime
from elements_cron.store.reports import history, roster
from elements_cron.store.ticks import tasks
from elements_cron.store.ticks.runs import Run
from elements_cron.ticker.backfill import backfill
from elements_cron.ticker.controls import control, read_tick
from elements_cron.ticker.missed import dismiss


@click.group(commands=[explain])
def cron() -> None:
    """See and steer the app's tasks."""


@cron.command("list")
@json_option
@located
def list_tasks(location: Location, as_json: bool) -> None:
    """Show each task's state, last run and next run."""
    found = location.run(task_overview)
    if as_json:
        show_json(found)
    elif found:
        show_table(["name", "state", "schedule", "last run", "status", "next run"], map(_task_row, found))
    else:
        remark("There are no tasks. They appear once the app has started.")


@cron.command()
@click.argument("name", required=False)
@click.option("--status", type=click.Choice(history.STATUSES, case_sensitive=False))
@limit_option
@before_option
@json_option
@located
def runs(
    location: Location, name: str | None, status: str | None, limit: int, before: int | None, as_json: bool
) -> None:
    """Show the latest runs, of all tasks or of one."""

    async def read(runtime: Runtime) -> list[Run]:
        if name is not None and name not in (known := await tasks.names(runtime.reports)):
            raise no_such_task(name, known)
        return await history.task_runs(runtime.reports, name, status=status, before=before, limit=limit)

    found = location.run(read)
    if as_json:
        show_json([document(run) for run in found])
    elif found:
        show_table(["id", "name", "scheduled", "status", "ms", "error"], map(_run_row, found))
    else:
        remark("There are no such runs.")


def _read_tick(_: click.Context, __: click.Parameter, text: str | None) -> datetime | None:
    try:
        return None if text is None else read_tick("The tick", text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@cron.command()
@click.argument("name")
@click.option("--at", "tick", metavar="TICK", callback=_read_tick, help='Repeat a past tick: "2025-01-31 02:00Z".')
@note_option
@json_option
@located
def run(location: Location, name: str, tick: datetime | None, note: str | None, as_json: bool) -> None:
    """Ask for one replica to run a task now, paused or not."""

    async def ask(runtime: Runtime) -> tuple[bool, bool]:
        asked = await control(runtime.reports, "run", name, by=who(), note=note, scheduled_at=tick)
        return asked, await roster.has_replica(runtime.reports, name)

    asked, served = location.run(ask)
    what = f"run of {name!r}" + (f" for {as_text(tick)}" if tick else "")
    words = f"Asked for a {what}." if asked else f"A {what} has just been asked for already."
    show_change(as_json, words, name=name, changed=asked, served=served)
    if not served:
        remark(f"No live replica has the task {name!r}, so the run waits until one starts.")
        remark("To take it back, use `elements cron withdraw`.")


def _read_end(_: click.Context, parameter: click.Parameter, text: str | None) -> datetime | None:
    try:
        return None if text is None else read_tick(f"--{parameter.name}", text, otherwise="")
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@cron.command("backfill")
@click.argument("name")
@click.option("--since", required=True, metavar="WHEN", callback=_read_end, help='Like "2025-01-01 00:00Z".')
@click.option("--until", required=True, metavar="WHEN", callback=_read_end, help="Both ends are included.")
@click.option("--again", is_flag=True, help="Run the successful ones too, all under new idempotency keys.")
@note_option
@json_option
@located
def backfill_range(
    location: Location, name: str, since: datetime, until: datetime, again: bool, note: str | None, as_json: bool
) -> None:
    """Run each of a task's ticks in a range that has no successful run."""

    async def ask(runtime: Runtime) -> tuple[int, bool]:
        ticks = await backfill(runtime.reports, name, since, until, again=again, by=who(), note=note)
        return ticks, await roster.has_replica(runtime.reports, name)

    ticks, served = location.run(ask)
    words = f"Asked for {counted(ticks, 'run')} of {name!r}." if ticks else f"No tick of {name!r} needs a run there."
    show_change(as_json, words, name=name, changed=ticks > 0, ticks=ticks, served=served)
    if ticks and not served:
        remark(f"No live replica has the task {name!r}, so the runs wait until one starts.")


@cron.command("dismiss")
@click.argument("name")
@click.option("--since", metavar="WHEN", callback=_read_end, help="Only the stretches from here on.")
@click.option("--until", metavar="WHEN", callback=_read_end, help="Only the stretches up to here.")
@note_option
@json_option
@located
def dismiss_missed(
    location: Location, name: str, since: datetime | None, until: datetime | None, note: str | None, as_json: bool
) -> None:
    """Take a task's missed ticks off the list of problems, without running them."""
    ticks = location.run(lambda runtime: dismiss(runtime.reports, name, since, until, by=who(), note=note))
    words = f"Dismissed {counted(ticks, 'missed tick')} of {name!r}." if ticks else f"{name!r} has none to dismiss."
    show_change(as_json, words, name=name, changed=ticks > 0, ticks=ticks)


def _add_control(action: tasks.Action, summary: str, done: str, needless: str) -> None:
    @cron.command(action, help=summary)
    @click.argument("name")
    @note_option
    @json_option
    @located
    def command(location: Location, name: str, note: str | None, as_json: bool) -> None:
        changed = location.run(lambda runtime: control(runtime.reports, action, name, by=who(), note=note))
        show_change(as_json, (done if changed else needless).format(name), name=name, changed=changed)


_add_control("pause", "Stop a task's ticks on every replica.", "Paused {!r}.", "{!r} was paused already.")
_add_control("resume", "Let a paused task tick again, counting from now.", "Resumed {!r}.", "{!r} was not paused.")
_add_control(
    "withdraw",
    "Take back the runs that were asked for and have not started.",
    "Withdrew the waiting runs of {!r}.",
    "No run of {!r} was waiting.",
)


def _task_row(task: Document) -> list[object]:
    last = task["last_run"] or {}
    ran_at, next_at = to_second(last.get("ran_at")), to_second(task["next_run_at"])
    return [task["name"], task["state"], task["understood"], ran_at, last.get("status"), next_at]


def _run_row(run: Run) -> list[object]:
    return [run.id, run.name, run.scheduled_at, run.status, run.duration_ms, gist(run.error)]
