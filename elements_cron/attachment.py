"""Tying a `Cron` to one Starlette app: its lifespan, its requests and the admin routes."""

import logging
from asyncio import get_running_loop
from functools import partial

from starlette.applications import Starlette
from starlette.routing import Router
from starlette.types import Receive, Scope, Send

from elements_cron.admin import entrance
from elements_cron.internals import has_started, lifespan_of, replace_lifespan
from elements_cron.lifecycle import Lifecycle, UserLifespan
from elements_cron.runtime import logs
from elements_cron.runtime.scope import SCOPE
from elements_cron.runtime.scope import Scope as AppScope

log = logging.getLogger("elements_cron")


class Attachment:
    def __init__(self, app: Starlette, lifecycle: Lifecycle) -> None:
        # Known by its router, because instrumentors replace the class Starlette.
        if not isinstance(getattr(app, "router", None), Router):
            raise TypeError(f"attach() takes the Starlette or FastAPI app itself, not a {type(app).__name__}.")
        if has_started(app):
            raise RuntimeError("This app has started already. Call attach() where the app is made.")
        if attachment_of(app):
            raise RuntimeError("This app has a Cron already. Declare every task on that one.")
        app.state._elements_cron = self
        self.lifecycle = lifecycle
        self.app = app
        self._warned = False
        self._wrap_lifespan()
        app.router.routes.insert(0, entrance.route(lambda: lifecycle.site))
        self._wrap_requests()

    def lifespan(self) -> UserLifespan:
        """All of the user's own lifespan. FastAPI's `include_router` adds to it, even after `attach`."""
        if lifespan_of(self.app) is not self._wrapper:
            self._wrap_lifespan()
        return self._lifespan

    def _wrap_lifespan(self) -> None:
        self._lifespan = own = partial(lifespan_of(self.app), self.app)
        # Wrapping again puts this wrapper inside the user's lifespan, where it must not start the app a second time.
        self._wrapper = lambda _: self.lifecycle.serve(self.app, own) if own is self._lifespan else own()
        replace_lifespan(self.app, self._wrapper)

    def _wrap_requests(self) -> None:
        """Makes `sql` work in requests, from outside all middleware, even what is added later.

        `add_middleware` can't promise that order, and instrumentors expect the stack to be Starlette's own. So the
        app gets a subclass of its own, under the same name.
        """
        own_class, lifecycle = type(self.app), self.lifecycle

        async def __call__(app: Starlette, scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] == "lifespan":
                self.lifespan()
            elif runtime := lifecycle.runtime:
                if lifecycle.under_harness:  # httpx's ASGITransport runs no lifespan.
                    scope["state"] = runtime.state | scope.get("state", {})
                # Every request passes here, and `scope.entered` would cost it twice as much.
                token = SCOPE.set(AppScope(runtime, get_running_loop()))
                try:
                    return await own_class.__call__(app, scope, receive, send)
                finally:
                    SCOPE.reset(token)
            else:
                self._warn_once()
            return await own_class.__call__(app, scope, receive, send)

        members = {"__call__": __call__, "__module__": own_class.__module__}
        self.app.__class__ = type(own_class.__name__, (own_class,), members)

    def _warn_once(self) -> None:
        if not self._warned:
            self._warned = True
            logs.show_unless_configured()
            log.error(
                "Requests are arriving, but this app's lifespan never ran, so NO CRON TASK WILL RUN. A mounted app "
                "gets no lifespan: attach the Cron to the outermost app. Don't start uvicorn with --lifespan off."
            )


def attachment_of(app: object) -> Attachment | None:
    return getattr(getattr(app, "state", None), "_elements_cron", None)
