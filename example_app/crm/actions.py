"""What the forms do. A change and the jobs that follow from it share one transaction."""

from datetime import datetime
from typing import Any

from elements_cron import sql, transaction
from starlette.datastructures import URL
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from crm import contracts, deals, exports, forms, mornings


async def change_schedule(request: Request) -> Response:
    form = await forms.read(request, forms.NewSchedule)
    async with transaction():
        rep = await _locked_rep(request)
        zone = mornings.zone_called(form.zone).key
        await sql("update crm.reps set mail_schedule = $2, zone = $3 where id = $1", rep["id"], form.schedule, zone)
        await mornings.schedule_for(rep["id"], form.schedule, zone)  # A ScheduleError rolls the update back.
    return RedirectResponse(f"/reps/{rep['id']}", 303)


async def stop_mail(request: Request) -> Response:
    await forms.read(request, forms.Submission)
    async with transaction():
        rep = await _locked_rep(request)
        if job := await mornings.job_of(request.app.cron, rep["id"]):
            await request.app.cron.jobs.cancel(job.id)
    return RedirectResponse(f"/reps/{rep['id']}", 303)


async def send_mail_now(request: Request) -> Response:
    form = await forms.read(request, forms.Submission)
    rep = await one("rep", "select * from crm.reps where id = $1", request.path_params["id"])
    job = mornings.SendFollowUpsNow(rep_id=rep["id"], today=datetime.now(mornings.zone_called(rep["zone"])).date())
    job_id = await job.schedule(idempotency_key=forms.fingerprint(request, form))  # A double click makes one job.
    return RedirectResponse(f"/reps/{rep['id']}?sending={job_id}", 303)


async def add_deal(request: Request) -> Response:
    form = await forms.read(request, forms.NewDeal)
    async with transaction():
        await one("rep", "select * from crm.reps where id = $1", form.rep_id)
        if await forms.is_first(request, form):
            await deals.add(form.rep_id, form.company, form.dollars)
        # The second half of a double click shows the deal that the first has added.
        newest = "select max(id) as id from crm.deals where rep_id = $1 and company = $2"
        [deal] = await sql(newest, form.rep_id, form.company)
    return _back_to(deal, request)


async def move_deal(request: Request) -> Response:
    form = await forms.read(request, forms.NewStage)
    async with transaction():
        deal = await one("deal", "select * from crm.deals where id = $1 for update", request.path_params["id"])
        if deal["stage"] != form.stage:
            if form.was not in (None, deal["stage"]):
                raise HTTPException(
                    409,
                    f"{deal['company']} went from {form.was} to {deal['stage']} while your page was open, so it "
                    f"has not been moved. If it should still go to {form.stage}, move it again.",
                )
            await deals.cancel_timers(request.app.cron, deal["id"])
            await deals.enter(deal["id"], form.stage)
    return _back_to(deal, request)


async def sign_contract(request: Request) -> Response:
    form = await forms.read(request, forms.Signature)
    async with transaction():
        deal = await one("deal", "select * from crm.deals where id = $1 for update", request.path_params["id"])
        if deal["stage"] != "won":
            raise HTTPException(409, f"{deal['company']} is at {deal['stage']}. Only a won deal has a contract.")
        await contracts.record_signature(request.app.cron, deal["id"], form.name)
    return _back_to(deal, request)


async def add_follow_up(request: Request) -> Response:
    form = await forms.read(request, forms.NewFollowUp)
    async with transaction():
        # The lock keeps the nightly archive off the deal.
        deal = await one("deal", "select * from crm.deals where id = $1 for key share", form.deal_id)
        if await forms.is_first(request, form):
            query = "insert into crm.follow_ups (deal_id, title, due_on) values ($1, $2, $3)"
            await sql(query, form.deal_id, form.title, form.due_on)
    return RedirectResponse(f"/reps/{deal['rep_id']}#follow-ups", 303)


async def mark_follow_up(request: Request, *, done: bool) -> Response:
    await forms.read(request, forms.Submission)
    query = """
        update crm.follow_ups set done = $2, done_at = case when $2 then now() end from crm.deals
        where follow_ups.id = $1 and deals.id = deal_id returning rep_id
    """
    deal = await one("follow-up", query, follow_up := request.path_params["id"], done)
    return RedirectResponse(f"/reps/{deal['rep_id']}#follow-up-{follow_up}", 303)


async def start_export(request: Request) -> Response:
    form = await forms.read(request, forms.Submission)
    async with transaction():
        rep = await one("rep", "select * from crm.reps where id = $1", request.path_params["id"])
        if await forms.is_first(request, form):
            await exports.start(rep["id"])
    return RedirectResponse(f"/reps/{rep['id']}#exports", 303)


async def one(noun: str, query: str, row_id: int, *more: object) -> Any:
    """The row with this id, or a 404."""
    if row_id <= forms.LARGEST_ID and (rows := await sql(query, row_id, *more)):
        return rows[0]
    raise HTTPException(404, f"There is no {noun} {row_id}.")


async def _locked_rep(request: Request) -> Any:
    return await one("rep", "select * from crm.reps where id = $1 for no key update", request.path_params["id"])


def _back_to(deal: Any, request: Request) -> Response:
    """The form's address carries the pipeline's search and page, which the deal may have left."""
    address = URL("/").replace(query=request.url.query, fragment=f"deal-{deal['id']}")
    return RedirectResponse(address.include_query_params(saved=deal["id"]), 303)
