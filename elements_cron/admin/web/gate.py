"""Every request but that for health meets the access rule here, before it is routed."""

from collections.abc import Callable
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.routing import Router
from starlette.types import Message, Receive, Scope, Send

from elements_cron.admin.paths import PREFIX
from elements_cron.admin.site import Site
from elements_cron.admin.web import access
from elements_cron.admin.web.answers import Refusal, guarded, refuse
from elements_cron.admin.web.health import Health
from elements_cron.admin.web.routes import ROUTES


class Gate:
    def __init__(self, site: Callable[[], Site | None]) -> None:
        self._site = site
        self._health = Health()
        self._router = Router(ROUTES, redirect_slashes=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            await send(guarded(message))

        request = Request(scope, receive)
        with suppress(ClientDisconnect):
            try:
                await self._respond(request, send_guarded)
            except Refusal as refusal:
                await refuse(request, refusal)(scope, receive, send_guarded)

    async def _respond(self, request: Request, send: Send) -> None:
        site, path = self._site(), request.path_params["rest"]
        if request.method in ("GET", "HEAD") and path in ("/health", "/health/"):
            healthy = await self._health.of(site)
            response = PlainTextResponse("ok" if healthy else "unhealthy", 200 if healthy else 503)
            return await response(request.scope, request.receive, send)
        if site is None:
            response = PlainTextResponse("This app's lifespan is not running, so neither is its ticker.", 503)
            return await response(request.scope, request.receive, send)
        await access.admit(request, site.runtime.settings)
        inside = {"path": PREFIX + path, "root_path": "", "path_params": {}, "app": self, "site": site}
        try:
            return await self._router({**request.scope, **inside}, request.receive, send)
        except HTTPException as error:
            if error.status_code == 405 and error.headers:
                raise Refusal(405, f"This address takes {error.headers['Allow']}.", error.headers) from None
            raise Refusal(404, f"There is nothing at this address. Start from {PREFIX}.", near=[]) from None
