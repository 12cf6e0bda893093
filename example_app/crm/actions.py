"""What the forms do. A change and the jobs that follow from it share one transaction."""

from typing import Any

from elements_cron import ScheduleError, sql, transaction
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from crm import deals, exports, forms, mornings


async def change_zone(request: Request) -> Response:
    form = await forms.read(request, forms.NewZone)
    try:
        async with transaction():
            rep = await one("rep", "select * from crm.reps where id = $1 for update", request.path_params["id"])
            await sql("update crm.reps set zone = $2 where id = $1", rep["id"], form.zone)
            await mornings.schedule_for(rep["id"], form.zone)
    except ScheduleError as error:  # An unknown zone. The update has been rolled back.
        raise HTTPException(400, str(error)) from None
    return RedirectResponse(f"/reps/{rep['id']}", 303)


async def add_deal(request: Request) -> Response:
    form = await forms.read(request, forms.NewDeal)
    await one("rep", "select * from crm.reps where id = $1", form.rep_id)
    await deals.add(form.rep_id, form.company, form.dollars)
    return RedirectResponse("/", 303)


async def move_deal(request: Request) -> Response:
    form = await forms.read(request, forms.NewStage)
    async with transaction():
        deal = await one("deal", "select * from crm.deals where id = $1 for update", request.path_params["id"])
        if deal["stage"] != form.stage:
            await deals.cancel_timers(request.app.cron, deal["id"])
            await deals.enter(deal["id"], form.stage)
    return RedirectResponse("/", 303)


async def add_follow_up(request: Request) -> Response:
    form = await forms.read(request, forms.NewFollowUp)
    deal = await one("deal", "select * from crm.deals where id = $1", form.deal_id)
    query = "insert into crm.follow_ups (deal_id, title, due_on) values ($1, $2, $3)"
    await sql(query, form.deal_id, form.title, form.due_on)
    return RedirectResponse(f"/reps/{deal['rep_id']}", 303)


async def finish_follow_up(request: Request) -> Response:
    forms.refuse_other_sites(request)
    query = """
        update crm.follow_ups set done = true from crm.deals
        where follow_ups.id = $1 and deals.id = deal_id returning rep_id
    """
    deal = await one("follow-up", query, request.path_params["id"])
    return RedirectResponse(f"/reps/{deal['rep_id']}", 303)


async def start_export(request: Request) -> Response:
    forms.refuse_other_sites(request)
    rep = await one("rep", "select * from crm.reps where id = $1", request.path_params["id"])
    await exports.start(rep["id"])
    return RedirectResponse(f"/reps/{rep['id']}", 303)


async def one(noun: str, query: str, row_id: int) -> Any:
    """The row with this id, or a 404."""
    if row_id <= forms.LARGEST_ID and (rows := await sql(query, row_id)):
        return rows[0]
    raise HTTPException(404, f"There is no {noun} {row_id}.")
