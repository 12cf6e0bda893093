"""The first page. It takes a fixed number of queries, however many tasks there are."""

from datetime import timedelta
from operator import itemgetter

from starlette.requests import Request

from elements_cron.admin.documents import Document, activities, document, instant, jobs, verdict
from elements_cron.admin.documents.tasks import PROBLEMS, task_overview
from elements_cron.admin.site import Site
from elements_cron.admin.web import inputs
from elements_cron.admin.web.answers import View, wants_page
from elements_cron.settings import EMBEDDED
from elements_cron.store.jobs.search import JobFilter, find
from elements_cron.store.reports import failures, history, queue, roster
from elements_cron.store.session import read_clock

_LATELY = timedelta(days=1)
_LATEST_RUNS = 50
_LATEST_FAILED_JOBS = 10
_LATEST_WAITING = 5
_STRIP = 24
_RANKS = dict.fromkeys(PROBLEMS, 0) | {"ended": 2, "inactive": 2, "retired": 3}


async def show(request: Request, site: Site) -> View:
    session, settings = site.runtime.reports, site.runtime.settings
    search, page = inputs.text(request, "q"), inputs.number(request, "page", 100_000) or 1
    now = await read_clock(session)
    every_task = await task_overview(site.runtime, site.tasks, now=now)
    processes = await roster.processes(session, settings.lease)
    live = [document(process) for process in processes if not process.silent]
    replicas = [_only(row, "tasks") for row in live if row["kind"] == "replica"]
    given_up = await failures.given_up(session, now - _LATELY, _LATEST_FAILED_JOBS)
    paused = await queue.pauses(session)
    missed = await history.missed_since(session, now - _LATELY)
    missed_by_task = {gap.name: gap.task_ticks for gap in missed}
    warnings = verdict.warnings(
        stopped=site.ticker_stopped(),
        unticked=not replicas and any(map(settings.allows, site.tasks)),
        disagreements=await roster.disagreements(session),
    )
    warnings += [*site.runtime.database.troubles(), *await jobs.warnings(session, settings.lease)]
    found = [task for task in every_task if (search or "").strip().casefold() in task["name"].casefold()]
    whole = {
        "now": instant(now),
        "verdict": verdict.verdict(every_task, given_up, sum(missed_by_task.values()), len(paused), warnings),
        "warnings": warnings + [verdict.missed_ticks(gap) for gap in missed],
        "missed": [document(gap) for gap in missed],
        "embedded": settings.database_url == EMBEDDED,
        "tasks": found,
        "runs": [document(run) for run in await history.latest_runs(session, _LATEST_RUNS)],
        "replicas": replicas,
        "jobs": await queue.counts(session),
        "failed_jobs": await jobs.listed(session, given_up.newest_failed),
        "failed_job_count": given_up.failed,
        "missed_job_count": given_up.missed,
        "failures": await jobs.failure_groups(session, None, now - _LATELY, all_turns=True),
        "paused": [document(pause) for pause in paused],
        "workers": [_only(row, "job_names", "queues", "concurrency") for row in live if row["kind"] == "worker"],
        "silent": [_only(document(process), "kind") for process in processes if process.silent],
    }
    if not wants_page(request):
        return View("overview.html", whole, {})
    shown = sorted(found, key=lambda task: _RANKS.get(task["state"], 1))[(page - 1) * inputs.PAGE : page * inputs.PAGE]
    timers = await find(session, JobFilter(state="waiting"), _LATEST_WAITING)
    extras = {
        "notices": warnings,
        "total": sum(task["state"] != "retired" for task in every_task),
        "troubled": [task for task in every_task if task["state"] in PROBLEMS],
        "claimed_tasks": [task for task in every_task if task["claim"]],
        "next": min((task for task in every_task if task["next_run_at"]), key=itemgetter("next_run_at"), default=None),
        "shown": shown,
        "strips": await history.recent_runs(session, [task["name"] for task in shown], _STRIP),
        "strip_length": _STRIP,
        "timers": await jobs.listed(session, timers.ids),
        "activity": await activities.of_jobs(site.runtime, None, None, now),
        "search": search,
        "page": page,
        "tasks_by_name": {task["name"]: task for task in every_task},
        "missed_page": inputs.number(request, "missed", 100_000) or 1,
        "more": page * inputs.PAGE < len(found),
    }
    return View("overview.html", whole, extras)


def _only(process: Document, *keys: str) -> Document:
    return {key: process[key] for key in ("name", "started_at", "seen_at", *keys)}
