"""The routes that act on every job that a filter matches: the count, the action and its outcome."""

from typing import cast, get_args

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from elements_cron.admin.documents import Document, document, instant
from elements_cron.admin.page.links import Links
from elements_cron.admin.site import Site
from elements_cron.admin.web import inputs
from elements_cron.admin.web.access import who_asks
from elements_cron.admin.web.answers import Refusal, View, answer, wants_page
from elements_cron.admin.web.filters import FILTERS, WAYS, as_typed, wanted_jobs, way_asked
from elements_cron.admin.web.once import UNFINISHED, act_once, fingerprint
from elements_cron.admin.web.patience import Impatient
from elements_cron.errors import NotFound
from elements_cron.jobs.finding import bulk
from elements_cron.store import admin_requests
from elements_cron.store.session import read_clock
from elements_cron.store.text import storable


async def preview(request: Request, site: Site) -> Response:
    """Counts what a bulk action would do. It pins the filters' times and ids, so that confirming adds no newer job."""
    session = Impatient(site.runtime.reports)
    action = cast(bulk.Action, inputs.choice(request, "action", get_args(bulk.Action)) or "retry")
    wanted, now = await wanted_jobs(request, session), await read_clock(session)
    with inputs.refusing():
        found = await bulk.preview(session, action, wanted, way := way_asked(request))
    fixed = {"since": instant(found.filter.since), "until": instant(found.filter.until), "before": found.filter.before}
    whole = {"now": instant(now), "action": action, **document(found, "filter"), "filters": as_typed(request) | fixed}
    return answer(request, View("confirm.html", whole, {"typed": as_typed(request), "way": way}))


async def steer(request: Request, site: Site, action: bulk.Action) -> Response:
    session, by = Impatient(site.runtime.reports), who_asks(request, site.runtime.settings)
    # A misspelt filter would widen the action.
    inputs.check_query(request, FILTERS + WAYS * (action == "retry"), lenient=False)
    fields = await inputs.body(request, ("matches", "token"), any_json=("matches",))
    counted = inputs.whole_number("matches", fields.get("matches", ""), least=0) or 0
    wanted, way = await wanted_jobs(request, session), way_asked(request)

    async def act() -> Document:
        outcome = await bulk.act(session, action, wanted, by, site.runtime.settings.retention, way, counted)
        return {"outcome": {"changed": outcome.done > 0, **document(outcome)}}

    request_id = fingerprint(request, fields)
    with inputs.refusing():
        found = await act_once(session, request_id, {"action": action, "filters": as_typed(request), "by": by}, act)
    if wants_page(request):
        return RedirectResponse(Links(request).to(f"/jobs/outcomes/{request_id}"), 303)
    if "outcome" not in found:
        raise Refusal(409, UNFINISHED)
    return JSONResponse(found["outcome"])


async def show_outcome(request: Request, site: Site, request_id: str) -> View:
    session = site.runtime.reports
    if not (found := await admin_requests.answer_to(session, storable(request_id))):
        raise NotFound("There is no such outcome. That of an action on many jobs is kept for a week.")
    whole = {"now": instant(await read_clock(session)), "asked_at": instant(found[0]), "outcome": None, **found[1]}
    return View("outcome.html", whole, {"needs_a_way": bulk.NEEDS_A_WAY})
