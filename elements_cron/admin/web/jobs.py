"""The routes of jobs: finding them, one job, and acting on one or on many."""

from dataclasses import replace
from datetime import timedelta
from typing import Any, Literal, cast, get_args

from starlette.requests import Request
from starlette.responses import Response

from elements_cron.admin.documents import Document, activities, document, instant, jobs
from elements_cron.admin.documents.one_job import job_story
from elements_cron.admin.site import Site
from elements_cron.admin.web import inputs
from elements_cron.admin.web.access import who_asks
from elements_cron.admin.web.answers import Refusal, View, answer, done, wants_page
from elements_cron.admin.web.patience import Impatient
from elements_cron.jobs.finding import bulk
from elements_cron.jobs.finding.directory import Jobs, check_cancelled, existing_job
from elements_cron.jobs.finding.filters import read_filter
from elements_cron.jobs.finding.spelling import as_meant
from elements_cron.store.jobs import search as finding
from elements_cron.store.jobs.controls import Way
from elements_cron.store.jobs.phases import STATES
from elements_cron.store.jobs.search import JobFilter
from elements_cron.store.reports import failures, queue
from elements_cron.store.reports.one_job import LAST_TURN
from elements_cron.store.session import Session, read_clock

FILTERS = ("q", "state", "name", "queue", "since", "until", "error", "parent", "before")
WAYS = ("anyway", "afresh")

# A search stops after this long, so that the whole page takes under a second.
SEARCH_SECONDS = 0.5
_LATEST_FAILED_TURNS = 20


async def search(request: Request, site: Site) -> View:
    session, (before, limit) = site.runtime.reports, inputs.paging(request)
    try:
        wanted, now = await _wanted(request, session), await read_clock(session)
    except Refusal as refusal:
        refusal.keep_form("bad_filter.html", filters={name: request.query_params.get(name) for name in FILTERS})
        raise
    found = await finding.find(session, wanted, limit + 1, SEARCH_SECONDS)
    shown, first_page = found.ids[:limit], before is None
    exact = await finding.named_by(session, wanted.search, limit) if wanted.search and first_page else []
    whole: Document = {
        "now": instant(now),
        "counts": await queue.counts(session),
        "warnings": await jobs.warnings(session, timedelta()),
        "classes": sorted(await finding.class_names(session)),
        "paused": [document(pause) for pause in await queue.pauses(session)],
        "jobs": await jobs.listed(session, shown),
        "exact": await jobs.listed(session, exact),
        "next_before": shown[-1] if found.ids[limit:] else found.stopped_at,
        "looked_at": found.looked_at,
        "stopped_early": found.stopped_at is not None,
    }
    unsearched = first_page and replace(wanted, name=None, state=None, since=None) == JobFilter()
    if unsearched and wanted.state == "failed":
        whole["failures"] = await jobs.failure_groups(session, wanted.name, wanted.since)
        turns = await failures.failed_turns(session, wanted.name, wanted.since, _LATEST_FAILED_TURNS)
        whole["failed_turns"] = [document(turn) for turn in turns]
    extras: Document = {"filters": _as_typed(request) | {"name": wanted.name}, "before": before}
    extras["between"] = instant(wanted.since), instant(wanted.until)
    if unsearched and wanted.state is None and wants_page(request):
        extras["activity"] = await activities.of_jobs(site.runtime, wanted.name, wanted.since, now)
    return View("jobs.html", whole, extras)


async def activity(request: Request, site: Site) -> View:
    session = site.runtime.reports
    wanted, now = await _wanted(request, session), await read_clock(session)
    whole = {
        "now": instant(now),
        "activity": await activities.of_jobs(site.runtime, wanted.name, wanted.since, wanted.until or now),
        "task_activity": None if wanted.name else await activities.of_tasks(session, wanted.since, wanted.until or now),
    }
    return View("activity.html", whole, {"filters": _as_typed(request) | {"name": wanted.name}})


async def show(request: Request, site: Site, job_id: str) -> View:
    turn = inputs.number(request, "turn", LAST_TURN)
    return View("job.html", await job_story(site.runtime.reports, int(job_id), turn), {})


async def steer(request: Request, site: Site, job_id: str, action: bulk.Action) -> Response:
    turn, by = inputs.number(request, "turn", LAST_TURN), who_asks(request, site.runtime.settings)
    way = _way(request)
    await inputs.body(request, ())
    with inputs.refusing(409):
        if action == "retry":
            await _directory(site).retry(int(job_id), turn=turn, by=by, anyway=way == "anyway", afresh=way == "afresh")
            return done(request, True)
        if action == "dismiss":
            return done(request, await _directory(site).dismiss(int(job_id), turn=turn, by=by))
        if turn is not None:  # With `admin_auth`, the route lets through a parameter that it does not take.
            raise Refusal(400, "A job is cancelled with all its turns. To do that, leave out turn=.")
        changed = await _directory(site).cancel(int(job_id), by=by)
        check_cancelled(await existing_job(Impatient(site.runtime.reports), int(job_id)))
        return done(request, changed)


async def preview(request: Request, site: Site) -> Response:
    """What a bulk action would meet. It pins the filters' times and ids, so that confirming adds no newer job."""
    session = Impatient(site.runtime.reports)
    action = cast(bulk.Action, inputs.choice(request, "action", get_args(bulk.Action)) or "retry")
    wanted, now = await _wanted(request, session), await read_clock(session)
    with inputs.refusing():
        found = await bulk.preview(session, action, wanted, way := _way(request))
    fixed = {"since": instant(found.filter.since), "until": instant(found.filter.until), "before": found.filter.before}
    whole = {"now": instant(now), "action": action, **document(found, "filter"), "filters": _as_typed(request) | fixed}
    return answer(request, View("confirm.html", whole, {"typed": _as_typed(request), "way": way}))


async def steer_all(request: Request, site: Site, action: bulk.Action) -> Response:
    session, by = Impatient(site.runtime.reports), who_asks(request, site.runtime.settings)
    # A misspelt filter would widen the action.
    inputs.check_query(request, FILTERS + WAYS * (action == "retry"), lenient=False)
    await inputs.body(request, ())
    with inputs.refusing():
        wanted, retention = await _wanted(request, session), site.runtime.settings.retention
        outcome = await bulk.act(session, action, wanted, by, retention, _way(request))
    whole = {"changed": outcome.done > 0, **document(outcome)}
    return answer(request, View("outcome.html", whole, {"action": action, "typed": _as_typed(request)}))


async def steer_class(request: Request, site: Site, action: Literal["pause", "resume"]) -> Response:
    fields = await inputs.body(request, ("note",) if action == "pause" else ())
    if not (name := inputs.text(request, "name")):
        raise Refusal(400, f"Name the class of jobs to {action}: /jobs/{action}?name=SendMail")
    with inputs.refusing():
        if action == "resume":
            return done(request, await _directory(site).resume(name))
        by, note = who_asks(request, site.runtime.settings), fields.get("note", "").strip() or None
        return done(request, await _directory(site).pause(name, by=by, note=note))


def _directory(site: Site) -> Jobs:
    # The app's own pool may be the very thing that a runaway job has exhausted.
    return Jobs(lambda: site.runtime, session=Impatient(site.runtime.reports))


def _way(request: Request) -> Way:
    with inputs.refusing():
        return bulk.way_of(*(inputs.choice(request, way, ("true", "false")) == "true" for way in WAYS))


def _as_typed(request: Request) -> dict[str, Any]:
    typed = {name: request.query_params.get(name, "") for name in FILTERS if name != "before"}
    state = {"state": inputs.choice(request, "state", STATES)}
    return {name: value if value.strip() else None for name, value in typed.items()} | state


async def _wanted(request: Request, session: Session) -> JobFilter:
    typed = await as_meant(session, _as_typed(request))
    typed.update({name: inputs.number(request, name) for name in ("parent", "before")})
    with inputs.refusing():
        return await read_filter(session, search=typed.pop("q"), **typed)
