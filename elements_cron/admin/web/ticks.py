"""The routes of a task's past ticks: what became of each, and backfilling or dismissing them."""

from collections import Counter
from datetime import UTC

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from elements_cron.admin.documents import Document, document, instant
from elements_cron.admin.documents.tasks import schedule_of
from elements_cron.admin.page.links import Links
from elements_cron.admin.site import Site
from elements_cron.admin.web import inputs
from elements_cron.admin.web.access import who_asks
from elements_cron.admin.web.answers import Refusal, View, answer, done, wants_page
from elements_cron.admin.web.once import UNFINISHED, act_once, fingerprint
from elements_cron.admin.web.patience import Impatient
from elements_cron.errors import no_such_task
from elements_cron.runtime.moments import read_moment
from elements_cron.store.reports import history
from elements_cron.store.session import read_clock
from elements_cron.store.ticks import tasks
from elements_cron.ticker.backfill import backfill, past_range, ticks_between
from elements_cron.ticker.controls import read_tick
from elements_cron.ticker.missed import dismiss

_SETTLED = ("succeeded", "running", "requested")


async def show(request: Request, site: Site) -> Response:
    session, name = Impatient(site.runtime.reports), inputs.text(request, "name") or ""
    if not (schedules := await tasks.schedules(session, name)) and name not in site.tasks:
        raise no_such_task(name, {*await tasks.names(session), *site.tasks})
    schedule, now = schedule_of(next(iter(schedules), None)), await read_clock(session)
    zone, page = schedule.zone if schedule else UTC, inputs.number(request, "page", 100_000) or 1
    typed = {end: request.query_params.get(end, "").strip() for end in ("since", "until")}
    extras: Document = {"name": name, "zone": str(zone), "typed": typed}
    try:
        since = read_moment("since", typed["since"], now, zone)
        until = read_moment("until", typed["until"] or "now", now, zone, is_end=True)
        since, until = await past_range(session, since, until)
        _, ticks = await ticks_between(session, name, since, until)
    except ValueError as error:
        refusal = Refusal(400, str(error))
        refusal.keep_form("bad_range.html", **extras)
        raise refusal from None
    states = await history.tick_states(session, name, ticks)
    counts = Counter(tick.status for tick in states)
    whole = {
        "now": instant(now),
        "since": instant(since),
        "until": instant(until),
        "counts": dict(counts.most_common()),
        "lacking": sum(count for status, count in counts.items() if status not in _SETTLED),
        "ticks": [document(tick) for tick in states[(page - 1) * inputs.PAGE : page * inputs.PAGE]],
    }
    again = inputs.choice(request, "again", ("true", "false")) == "true"
    # The buttons name the ticks that were shown, so that none is added that has passed since.
    extras["ends"] = {"since": instant(ticks[0]), "until": instant(ticks[-1])} if ticks else {}
    extras |= {"page": page, "more": page * inputs.PAGE < len(states)}
    return answer(request, View("confirm_again.html" if again else "ticks.html", whole, extras))


async def backfill_range(request: Request, site: Site, name: str) -> Response:
    fields = await inputs.body(request, ("since", "until", "again", "note", "token"), any_json=("again",))
    if (again := fields.get("again", "false").strip('" ').lower()) not in ("true", "false"):
        raise Refusal(400, f"again is {again!r:.80}. Send true or false.")
    session, name = Impatient(site.runtime.reports), inputs.task_name(request, name)

    async def ask() -> Document:
        since, until = (read_tick(end, fields.get(end, ""), otherwise="") for end in ("since", "until"))
        by, note = who_asks(request, site.runtime.settings), fields.get("note")
        ticks = await backfill(
            session, name, since, until, again=again == "true", by=by, note=note, declared=site.tasks
        )
        return {"changed": ticks > 0, "ticks": ticks}

    request_id = fingerprint(request, fields)
    with inputs.refusing():
        found = await act_once(session, request_id, {}, ask)
    if wants_page(request):
        return RedirectResponse(
            Links(request).to("/ticks", name=name, since=fields["since"], until=fields["until"]), 303
        )
    if not found:
        raise Refusal(409, UNFINISHED)
    return JSONResponse(found)


async def dismiss_range(request: Request, site: Site, name: str) -> Response:
    fields = await inputs.body(request, ("since", "until", "note"))
    session, name = Impatient(site.runtime.reports), inputs.task_name(request, name)
    by, note = who_asks(request, site.runtime.settings), fields.get("note")
    with inputs.refusing():
        since, until = (
            read_tick(end, fields[end], otherwise="") if end in fields else None for end in ("since", "until")
        )
        ticks = await dismiss(session, name, since, until, by=by, note=note, declared=site.tasks)
    return done(request, ticks > 0) if wants_page(request) else JSONResponse({"changed": ticks > 0, "ticks": ticks})
