"""A page for a browser, and JSON for anything else."""

from collections.abc import Mapping
from typing import NamedTuple

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import Message

from elements_cron.admin.documents import Document
from elements_cron.admin.page.links import Links

_GUARDS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
    "vary": "Accept",
}


class View(NamedTuple):
    """`extras` are for the page alone, and hold only what other routes give as JSON."""

    template: str
    document: Document
    extras: Document


class Refusal(Exception):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None, **details: object) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers
        self.document = {"error": message, **details}
        self.view = View("refusal.html", self.document, {"code": status})

    def keep_form(self, template: str, **extras: object) -> None:
        """A browser gets this page, which has the form as it was sent."""
        self.view = View(template, self.document, extras)


def wants_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "") and request.query_params.get("format", "").lower() != "json"


def answer(request: Request, view: View, status: int = 200) -> Response:
    if not wants_page(request):
        return JSONResponse(view.document, status)
    from elements_cron.admin.page.rendering import render  # An app whose page nobody opens is spared Jinja's memory.

    return HTMLResponse(render(request, view.template, view.document | view.extras).encode(errors="replace"), status)


def done(request: Request, changed: bool) -> Response:
    return RedirectResponse(Links(request).back(), 303) if wants_page(request) else JSONResponse({"changed": changed})


def refuse(request: Request, refusal: Refusal) -> Response:
    if refusal.status in (401, 403) and wants_page(request):  # Plain, since the stylesheet is closed too.
        response: Response = PlainTextResponse(str(refusal), refusal.status)
    else:
        response = answer(request, refusal.view, refusal.status)
    response.headers.update(refusal.headers or {})
    return response


def guarded(message: Message) -> Message:
    """Adds the headers that every answer carries."""
    if message["type"] == "http.response.start":
        headers = MutableHeaders(scope=message)
        for name, value in _GUARDS.items():
            headers.setdefault(name, value)
    return message
