"""The one route. It does nothing, so that any cost of the ticker shows in full."""

from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import Route


async def home(request: Request) -> PlainTextResponse:
    return PlainTextResponse("Hello")


ROUTES = [Route("/", home)]
