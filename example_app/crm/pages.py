"""The pages, and the table of routes."""

from contextlib import suppress
from datetime import UTC
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, get_args
from uuid import uuid4
from zoneinfo import available_timezones

from asyncpg import OperatorInterventionError, PostgresConnectionError
from elements_cron import ScheduleError, sql
from starlette.datastructures import URL
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.templating import Jinja2Templates

from crm import actions, mornings, warehouse
from crm.deals import Stage
from crm.exports import WatchExport
from crm.smtp import Smtp

HERE = Path(__file__).parent
ZONES = sorted(zone for zone in available_timezones() if "/" in zone or zone == "UTC")
PAGE_SIZE = 50

templates = Jinja2Templates(HERE / "templates")


class Page(NamedTuple):
    number: int
    rows: list[Any]
    has_more: bool


async def pipeline(request: Request, refusal: HTTPException | None = None) -> Response:
    search = " ".join(request.query_params.get("q", "").replace("\0", " ").split())
    deals = """
        select deals.*, name from crm.deals join crm.reps on reps.id = rep_id
        where strpos(lower(company), lower($1)) > 0 order by closed_at desc nulls first, deals.id desc
    """
    context = {
        "stats": await sql("select * from crm.stats order by position"),
        "reps": await sql("select * from crm.reps order by name"),
        "deals": await _page(request, deals, search),
        "saved": await sql("select * from crm.deals where id = $1", _number(request, "saved")),
        "search": search,
        "stages": get_args(Stage),
    }
    return _render(request, "pipeline.html", "/", context, refusal)


async def rep_page(request: Request) -> Response:
    return await _rep_page(request, request.path_params["id"])


async def _rep_page(request: Request, rep_id: int, refusal: HTTPException | None = None) -> Response:
    rep = await actions.one("rep", "select * from crm.reps where id = $1", rep_id)
    follow_ups = """
        select follow_ups.*, company from crm.follow_ups join crm.deals on deals.id = deal_id
        where rep_id = $1 and (not done or done_at > now() - interval '1 hour') order by due_on, follow_ups.id
    """
    exports = """
        select id, polls, created_at, csv is not null as ready from crm.exports
        where rep_id = $1 order by created_at desc limit 5
    """
    sending = await request.app.cron.jobs.get(_number(request, "sending") or 0)
    context = {
        "rep": rep,
        "sending": sending.state if sending and sending.fields.get("rep_id") == rep_id else None,
        "outlook": await mornings.outlook(request.app.cron, rep_id),
        "deliveries": await sql(
            "select * from crm.deliveries where rep_id = $1 order by tried_at desc limit 5", rep_id
        ),
        "follow_ups": await sql(follow_ups, rep_id),
        "deals": await sql("select id, company from crm.deals where rep_id = $1 order by company", rep_id),
        "exports": await sql(exports, rep_id),
        "polls_needed": warehouse.POLLS_NEEDED,
        "zones": ZONES,
        "utc": UTC,
    }
    return _render(request, "rep.html", f"/reps/{rep_id}", context, refusal)


async def outbox(request: Request) -> Response:
    # With a mail server the outbox stays empty, and without one nothing fails, so one list serves for both.
    messages = """
        select key, recipient, subject, body, created_at as at, 'sent' as status, null as problem from crm.outbox
        union all
        select key, email, subject, null, tried_at, status, problem
        from crm.deliveries join crm.reps on reps.id = rep_id where status <> 'sent'
        order by at desc, key
    """
    context = {"messages": await _page(request, messages), "by_smtp": Smtp.from_environment() is not None}
    return _render(request, "outbox.html", "/outbox", context)


async def download_export(request: Request) -> Response:
    for export in await sql("select csv from crm.exports where id = $1 and csv is not null", request.path_params["id"]):
        return Response(export["csv"], 200, {"Content-Disposition": 'attachment; filename="deals.csv"'}, "text/csv")
    raise HTTPException(404, "There is no such export, or it is not ready yet.")


async def export_events(request: Request) -> Response:
    jobs = request.app.cron.jobs
    for job in await jobs.list(WatchExport, key=str(request.path_params["id"]), limit=1):
        events: Response = jobs.stream_response(job.id, request)
        return events
    raise HTTPException(404, "There is no such export.")


async def refused(request: Request, error: Exception) -> Response:
    """A form that is refused comes back on its own page, with the reason and all that was typed."""
    refusal = error if isinstance(error, HTTPException) else HTTPException(400, str(error))
    if hasattr(request.state, "typed"):
        on_a_rep = request.url.path.startswith("/reps/")
        rep_id = request.path_params["id"] if on_a_rep else _number(request, "rep")
        with suppress(HTTPException, ConnectionError):  # That page is gone, or can't be read now.
            return await (_rep_page(request, rep_id, refusal) if rep_id else pipeline(request, refusal))
    return _render(request, "refusal.html", "/", {}, refusal)


async def database_away(request: Request, error: Exception) -> Response:
    refusal = HTTPException(503, "The database is not answering. Try again in a moment.")
    return _render(request, "refusal.html", "/", {}, refusal)


def _render(
    request: Request, template: str, path: str, context: dict[str, Any], refusal: HTTPException | None = None
) -> Response:
    """`path` is the page's own, which a refused form's request does not have."""
    common = {
        "here": URL(path).replace(query=request.url.query).remove_query_params("saved"),
        "token": uuid4(),
        "refusal": refusal,
        "typed": getattr(request.state, "typed", {}),
    }
    status, headers = (refusal.status_code, refusal.headers) if refusal else (200, None)
    # Going back must fetch the page again, or its forms would have a token that has been used.
    headers = {**(headers or {}), "Cache-Control": "no-store"}
    return templates.TemplateResponse(request, template, context | common, status, headers)


async def _page(request: Request, query: str, *args: object) -> Page:
    number = _number(request, "page") or 1
    rows = await sql(f"{query} limit {PAGE_SIZE + 1} offset ${len(args) + 1}", *args, (number - 1) * PAGE_SIZE)
    return Page(number, rows[:PAGE_SIZE], len(rows) > PAGE_SIZE)


def _number(request: Request, name: str) -> int | None:
    text = request.query_params.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 10 else None


exception_handlers = {
    HTTPException: refused,
    ScheduleError: refused,
    ConnectionError: database_away,
    PostgresConnectionError: database_away,
    OperatorInterventionError: database_away,
}

routes = [
    Route("/", pipeline),
    Route("/outbox", outbox),
    Route("/reps/{id:int}", rep_page),
    Route("/exports/{id:uuid}", download_export),
    Route("/exports/{id:uuid}/events", export_events),
    Route("/deals", actions.add_deal, methods=["POST"]),
    Route("/deals/{id:int}/stage", actions.move_deal, methods=["POST"]),
    Route("/deals/{id:int}/signature", actions.sign_contract, methods=["POST"]),
    Route("/follow-ups", actions.add_follow_up, methods=["POST"]),
    Route("/follow-ups/{id:int}/done", partial(actions.mark_follow_up, done=True), methods=["POST"]),
    Route("/follow-ups/{id:int}/undo", partial(actions.mark_follow_up, done=False), methods=["POST"]),
    Route("/reps/{id:int}/mail/schedule", actions.change_schedule, methods=["POST"]),
    Route("/reps/{id:int}/mail/stop", actions.stop_mail, methods=["POST"]),
    Route("/reps/{id:int}/mail/now", actions.send_mail_now, methods=["POST"]),
    Route("/reps/{id:int}/exports", actions.start_export, methods=["POST"]),
    Mount("/static", StaticFiles(directory=HERE / "static")),
]
