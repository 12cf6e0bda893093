"""The routes of jobs: finding them, showing one, and acting on one or on its class."""

from dataclasses import replace
from datetime import timedelta
from typing import Literal

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from elements_cron.admin.documents import Document, activities, document, instant, jobs
from elements_cron.admin.documents.one_job import Cursors, job_story
from elements_cron.admin.page.links import Links
from elements_cron.admin.site import Site
from elements_cron.admin.web import inputs
from elements_cron.admin.web.access import who_asks
from elements_cron.admin.web.answers import Refusal, View, done, wants_page
from elements_cron.admin.web.filters import FILTERS, WAYS, as_typed, wanted_jobs, way_asked
from elements_cron.admin.web.once import fingerprint
from elements_cron.admin.web.patience import Impatient
from elements_cron.jobs.finding import bulk
from elements_cron.jobs.finding.directory import Jobs, RetryRefused, check_cancelled, decide_call, existing_job
from elements_cron.jobs.signals import read_data
from elements_cron.store.jobs import search as finding
from elements_cron.store.jobs.search import JobFilter
from elements_cron.store.reports import failures, queue
from elements_cron.store.reports.one_job import LAST_TURN
from elements_cron.store.session import read_clock

# A search stops after this long, so that the whole page takes under a second.
SEARCH_SECONDS = 0.5
_LATEST_FAILED_TURNS = 20


async def search(request: Request, site: Site) -> View:
    session, (before, limit) = site.runtime.reports, inputs.paging(request)
    try:
        wanted, now = await wanted_jobs(request, session), await read_clock(session)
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
    extras: Document = {"filters": as_typed(request) | {"name": wanted.name}, "before": before}
    extras["between"] = instant(wanted.since), instant(wanted.until)
    if unsearched and wanted.state is None and wants_page(request):
        extras["activity"] = await activities.of_jobs(site.runtime, wanted.name, wanted.since, now)
    return View("jobs.html", whole, extras)


async def activity(request: Request, site: Site) -> View:
    session = site.runtime.reports
    wanted, now = await wanted_jobs(request, session), await read_clock(session)
    whole = {
        "now": instant(now),
        "activity": await activities.of_jobs(site.runtime, wanted.name, wanted.since, wanted.until or now),
        "task_activity": None if wanted.name else await activities.of_tasks(session, wanted.since, wanted.until or now),
    }
    return View("activity.html", whole, {"filters": as_typed(request) | {"name": wanted.name}})


async def show(request: Request, site: Site, job_id: str) -> View:
    turn = inputs.number(request, "turn", LAST_TURN)
    cursors = Cursors._make(inputs.number(request, cursor) for cursor in Cursors._fields)
    return View("job.html", await job_story(site.runtime.reports, int(job_id), turn, cursors), {"cursors": cursors})


async def steer(request: Request, site: Site, job_id: str, action: bulk.Action) -> Response:
    turn, by = inputs.number(request, "turn", LAST_TURN), who_asks(request, site.runtime.settings)
    way = way_asked(request)
    await inputs.body(request, ())
    with inputs.refusing(409):
        if action == "retry":
            try:
                await _directory(site).retry(
                    int(job_id), turn=turn, by=by, anyway=way == "anyway", afresh=way == "afresh"
                )
            except RetryRefused as error:
                if wants_page(request):  # The job's page says why, and has the two ways on.
                    return RedirectResponse(Links(request).to(f"/jobs/{job_id}", turn=turn), 303)
                raise Refusal(409, str(error), ways=WAYS) from None
            return done(request, True)
        if action == "dismiss":
            return done(request, await _directory(site).dismiss(int(job_id), turn=turn, by=by))
        if turn is not None:  # With `admin_auth`, the route lets through a parameter that it does not take.
            raise Refusal(400, "A job is cancelled with all its turns. To do that, leave out turn=.")
        changed = await _directory(site).cancel(int(job_id), by=by)
        check_cancelled(await existing_job(Impatient(site.runtime.reports), int(job_id)))
        return done(request, changed)


async def preview_cancel(request: Request, site: Site, job_id: str) -> View:
    """What would end with the job."""
    return View("confirm_cancel.html", await job_story(site.runtime.reports, int(job_id)), {})


async def run_now(request: Request, site: Site, job_id: str) -> Response:
    await inputs.body(request, ())
    with inputs.refusing(409):
        return done(request, await _directory(site).run_now(int(job_id), by=who_asks(request, site.runtime.settings)))


async def stop_timer(request: Request, site: Site, job_id: str) -> Response:
    # A misspelt name= would stop the timer that has none.
    inputs.check_query(request, ("name",), lenient=False)
    await inputs.body(request, ())
    name, by = request.query_params.get("name"), who_asks(request, site.runtime.settings)
    with inputs.refusing(409):
        return done(request, await _directory(site).stop_timer(int(job_id), name, by=by))


async def signal(request: Request, site: Site, job_id: str) -> Response:
    fields = await inputs.body(request, ("name", "data", "idempotency_key", "token"), any_json=("data",))
    once = fields.get("idempotency_key") or (fingerprint(request, fields) if fields.get("token") else None)
    job = await existing_job(Impatient(site.runtime.reports), int(job_id))
    with inputs.refusing():
        data, by = read_data(fields.get("data", "")), who_asks(request, site.runtime.settings)
        if not await _directory(site).signal(job.id, fields.get("name", ""), data, idempotency_key=once, by=by):
            raise Refusal(409, f"Job {job.id} has succeeded or was cancelled, so the signal was not sent.")
    return done(request, True)


async def decide(request: Request, site: Site, job_id: str, action: Literal["approve", "deny"]) -> Response:
    """Approves or denies an agent's tool call."""
    fields = await inputs.body(request, ("call_id", "reason") if action == "deny" else ("call_id",))
    if not fields.get("call_id"):
        raise Refusal(400, "Say which call is meant: send call_id, as the job's `approvals` give it.")
    reason, by = fields.get("reason", "").strip() or None, who_asks(request, site.runtime.settings)
    with inputs.refusing():
        changed = await decide_call(_directory(site), int(job_id), fields["call_id"], action == "approve", reason, by)
    if not changed:
        raise Refusal(409, "That call has been decided already, or its time has run out. Nothing was changed.")
    return done(request, True)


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
