"""The one route that an app gets. An app whose pages nobody asks for is spared the memory of all behind it."""

from collections.abc import Callable
from functools import cached_property

from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from elements_cron.admin.paths import PREFIX
from elements_cron.admin.site import Site


def route(site: Callable[[], Site | None]) -> Route:
    # A Mount would answer the bare prefix with a redirect, which loses a proxy's own prefix.
    return Route(PREFIX + "{rest:elements_below}", _Entrance(site), name="elements_cron", include_in_schema=False)


class _Entrance:
    def __init__(self, site: Callable[[], Site | None]) -> None:
        self._site = site

    @cached_property
    def _gate(self) -> ASGIApp:
        from elements_cron.admin.web.gate import Gate

        return Gate(self._site)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._gate(scope, receive, send)
