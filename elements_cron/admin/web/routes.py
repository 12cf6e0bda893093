"""The table of routes, and what each does with a bad query, a missing thing or an outage."""

from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any

import asyncpg
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from elements_cron.admin.documents.one_job import Cursors
from elements_cron.admin.page import assets
from elements_cron.admin.paths import PREFIX
from elements_cron.admin.site import Site
from elements_cron.admin.web import bulk, inputs, jobs, overview, tasks, ticks
from elements_cron.admin.web.answers import Refusal, View, answer, wants_page
from elements_cron.admin.web.filters import FILTERS, WAYS
from elements_cron.admin.web.patience import promptly
from elements_cron.errors import NotFound, SetupError
from elements_cron.store.connections.failures import OUTAGES

Handler = Callable[..., Awaitable[Response]]


class Endpoint:
    """A handler, with the query parameters that it takes."""

    def __init__(self, handler: Handler, *parameters: str) -> None:
        self._handler = handler
        self._parameters = parameters

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, site = Request(scope, receive), scope["site"]
        inputs.check_query(request, self._parameters, lenient=site.runtime.settings.admin_auth is not None)
        arguments = {name: value for name, value in request.path_params.items() if name != "_"}
        try:
            response = await self._handler(request, site, **arguments)
        except NotFound as error:
            raise Refusal(404, str(error), near=error.near) from None
        except (*OUTAGES, SetupError, asyncpg.PostgresError) as error:
            response = _outage(request, site, error)
        await response(scope, receive, send)


def _outage(request: Request, site: Site, error: Exception) -> Response:
    message = str(error) or "The connection to Postgres broke."
    if request.method == "POST":
        raise Refusal(503, f"{message.rstrip('.')}. The change may not have been made: look before you try again.")
    # Proxies replace a 503 with a page of their own, and this one is what the reader came for.
    status = 200 if wants_page(request) else 503
    whole = {"error": message, "warnings": site.runtime.database.troubles()}
    return answer(request, View("outage.html", whole, {"declared": site.tasks.values()}), status)


def _route(method: str, path: str, handler: Handler, *parameters: str) -> Route:
    return Route(PREFIX + path, Endpoint(handler, *parameters), methods=[method])


def _get(path: str, view: Callable[..., Coroutine[Any, Any, View]], *parameters: str) -> Route:
    async def show(request: Request, site: Site, **arguments: str) -> Response:
        return answer(request, await promptly(view(request, site, **arguments)))

    return _route("GET", path, show, *parameters)


def _post(path: str, handler: Handler, action: str, *parameters: str) -> Route:
    return _route("POST", f"{path}/{action}", partial(handler, action=action), *parameters)


async def _asset(request: Request, site: Site, name: str) -> Response:
    if name not in assets.TYPES:
        raise HTTPException(404)
    # During a deploy, another release's page may ask this replica. Its answer must not be kept.
    current = request.query_params.get("v") == assets.version(name)
    headers = {"cache-control": "private, max-age=31536000, immutable"} if current else None
    return Response(assets.content(name), media_type=assets.TYPES[name], headers=headers)


_TASK, _JOB = "/tasks/{name:elements_name}", "/jobs/{job_id:elements_id}"
ROUTES = [
    _get("{_:elements_slash}", overview.show, "q", "page", "missed"),
    _get(_TASK, tasks.show, "status", "before", "limit", "name"),
    *(_post(_TASK, tasks.steer, action, "name") for action in ("run", "withdraw", "pause", "resume")),
    _route("POST", f"{_TASK}/backfill", ticks.backfill_range, "name"),
    _route("POST", f"{_TASK}/dismiss", ticks.dismiss_range, "name"),
    _route("GET", "/ticks", ticks.show, "name", "since", "until", "again", "page"),
    _get("/runs/{run_id:elements_id}", tasks.show_run, "before", "limit"),
    _get("/jobs{_:elements_slash}", jobs.search, *FILTERS, "limit"),
    _get("/jobs/activity", jobs.activity, "name", "since", "until"),
    _route("GET", "/jobs/preview", bulk.preview, *FILTERS, *WAYS, "action"),
    _post("/jobs", bulk.steer, "retry", *FILTERS, *WAYS),
    *(_post("/jobs", bulk.steer, action, *FILTERS) for action in ("cancel", "dismiss", "run")),
    _get("/jobs/outcomes/{request_id}", bulk.show_outcome),
    *(_post("/jobs", jobs.steer_class, action, "name") for action in ("pause", "resume")),
    _get(_JOB, jobs.show, "turn", *Cursors._fields),
    _get(f"{_JOB}/preview", jobs.preview_cancel),
    _post(_JOB, jobs.steer, "retry", "turn", *WAYS),
    _post(_JOB, jobs.steer, "dismiss", "turn"),
    _post(_JOB, jobs.steer, "cancel"),
    _route("POST", f"{_JOB}/run", jobs.run_now),
    _route("POST", f"{_JOB}/signal", jobs.signal),
    _route("POST", f"{_JOB}/stop-timer", jobs.stop_timer, "name"),
    _route("GET", "/static/{name}", _asset, "v"),
    *(_post(_JOB, jobs.decide, action) for action in ("approve", "deny")),
]
