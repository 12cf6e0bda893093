"""The routes of a task and of its runs."""

from starlette.requests import Request
from starlette.responses import Response

from elements_cron.admin.documents import document, instant, jobs, page_of
from elements_cron.admin.documents.tasks import next_runs, schedule_of, task_overview
from elements_cron.admin.site import Site
from elements_cron.admin.web import inputs
from elements_cron.admin.web.access import who_asks
from elements_cron.admin.web.answers import View, done
from elements_cron.admin.web.patience import promptly
from elements_cron.errors import NotFound, no_such_task
from elements_cron.store.jobs.search import LARGEST_ID
from elements_cron.store.reports import history, queue
from elements_cron.store.session import read_clock
from elements_cron.store.text import storable
from elements_cron.store.ticks import runs, tasks
from elements_cron.ticker.controls import control, read_tick

_NEXT_RUNS = 5
_LATEST_ACTIONS = 20
_LATEST_STRETCHES = 10


async def show(request: Request, site: Site, name: str) -> View:
    session, name = site.runtime.reports, inputs.task_name(request, name)
    status, (before, limit) = inputs.choice(request, "status", history.STATUSES), inputs.paging(request)
    now = await read_clock(session)
    if storable(name) != name or not (found := await task_overview(site.runtime, site.tasks, now=now, names=[name])):
        raise no_such_task(name, {*await tasks.names(session), *site.tasks})
    shown = await history.task_runs(session, name, status=status, before=before, limit=limit + 1)
    enqueued = await queue.enqueued_counts(session, [run.id for run in shown])
    whole = {
        "now": instant(now),
        "task": found[0],
        "next_runs": next_runs(found[0], _NEXT_RUNS),
        **page_of("runs", [document(run) | {"enqueued": enqueued.get(run.id, 0)} for run in shown], limit),
        "missed": [document(gap) for gap in await history.missed_since(session, None, name, _LATEST_STRETCHES)],
        "actions": [document(action) for action in await history.task_actions(session, name, _LATEST_ACTIONS)],
    }
    return View("task.html", whole, {"status": status, "before": before})


async def show_run(request: Request, site: Site, run_id: str) -> View:
    session, (before, limit) = site.runtime.reports, inputs.paging(request)
    if int(run_id) > LARGEST_ID or not (found := await runs.by_id(session, [int(run_id)])):
        raise NotFound(f"There is no run {run_id}. History is pruned when its retention ends.")
    schedule = schedule_of(next(iter(await tasks.schedules(session, found[0].name)), None))
    enqueued = await queue.enqueued_by(session, int(run_id), before, limit + 1)
    whole = {
        "now": instant(await read_clock(session)),
        "run": document(found[0]),
        "zone": schedule.zone.key if schedule else "UTC",
        **page_of("jobs", await jobs.listed(session, enqueued), limit),
    }
    return View("run.html", whole, {"before": before})


async def steer(request: Request, site: Site, name: str, action: tasks.Action) -> Response:
    fields = await inputs.body(request, ("note", "scheduled_at") if action == "run" else ("note",))
    with inputs.refusing():
        asking = control(
            site.runtime.reports,
            action,
            inputs.task_name(request, name),
            by=who_asks(request, site.runtime.settings),
            note=fields.get("note"),
            scheduled_at=read_tick("scheduled_at", fields["scheduled_at"]) if "scheduled_at" in fields else None,
            declared=site.tasks,
        )
        return done(request, await promptly(asking))
