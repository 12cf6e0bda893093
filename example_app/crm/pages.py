"""The pages, and the table of routes."""

from pathlib import Path
from typing import get_args
from zoneinfo import available_timezones

from elements_cron import sql
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.templating import Jinja2Templates

from crm import actions
from crm.deals import Stage
from crm.mornings import SendMorningEmail
from crm.smtp import Smtp

HERE = Path(__file__).parent
ZONES = sorted(zone for zone in available_timezones() if "/" in zone or zone == "UTC")

templates = Jinja2Templates(HERE / "templates")


async def pipeline(request: Request) -> Response:
    context = {
        "stats": await sql("select * from crm.stats order by position"),
        "reps": await sql("select * from crm.reps order by name"),
        "deals": await sql("""
            select deals.*, name from crm.deals join crm.reps on reps.id = rep_id
            order by closed_at desc nulls first, deals.id desc limit 200
        """),
        "stages": get_args(Stage),
    }
    return templates.TemplateResponse(request, "pipeline.html", context)


async def rep_page(request: Request) -> Response:
    rep = await actions.one("rep", "select * from crm.reps where id = $1", request.path_params["id"])
    follow_ups = """
        select follow_ups.*, company from crm.follow_ups join crm.deals on deals.id = deal_id
        where rep_id = $1 and not done order by due_on, follow_ups.id
    """
    exports = """
        select id, polls, created_at, csv is not null as ready from crm.exports
        where rep_id = $1 order by created_at desc limit 5
    """
    context = {
        "rep": rep,
        "mornings": await request.app.cron.jobs.list(SendMorningEmail, key=str(rep["id"]), state="waiting"),
        "follow_ups": await sql(follow_ups, rep["id"]),
        "deals": await sql("select id, company from crm.deals where rep_id = $1 order by company", rep["id"]),
        "exports": await sql(exports, rep["id"]),
        "zones": ZONES,
    }
    return templates.TemplateResponse(request, "rep.html", context)


async def outbox(request: Request) -> Response:
    messages = await sql("select * from crm.outbox order by created_at desc limit 100")
    context = {"messages": messages, "by_smtp": Smtp.from_environment() is not None}
    return templates.TemplateResponse(request, "outbox.html", context)


async def download_export(request: Request) -> Response:
    for export in await sql("select csv from crm.exports where id = $1 and csv is not null", request.path_params["id"]):
        return Response(export["csv"], 200, {"Content-Disposition": 'attachment; filename="deals.csv"'}, "text/csv")
    raise HTTPException(404, "There is no such export, or it is not ready yet.")


async def refusal(request: Request, error: HTTPException) -> Response:
    return templates.TemplateResponse(request, "refusal.html", {"error": error}, error.status_code, error.headers)


exception_handlers = {HTTPException: refusal}

routes = [
    Route("/", pipeline),
    Route("/outbox", outbox),
    Route("/reps/{id:int}", rep_page),
    Route("/exports/{id:uuid}", download_export),
    Route("/deals", actions.add_deal, methods=["POST"]),
    Route("/deals/{id:int}/stage", actions.move_deal, methods=["POST"]),
    Route("/follow-ups", actions.add_follow_up, methods=["POST"]),
    Route("/follow-ups/{id:int}/done", actions.finish_follow_up, methods=["POST"]),
    Route("/reps/{id:int}/zone", actions.change_zone, methods=["POST"]),
    Route("/reps/{id:int}/exports", actions.start_export, methods=["POST"]),
    Mount("/static", StaticFiles(directory=HERE / "static")),
]
