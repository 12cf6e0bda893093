"""A page for a browser, and JSON for anything else."""

from collections.abc import Mapping

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from elements_cron.admin.documents import Document

HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
    "vary": "Accept",
}


class Refusal(Exception):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None, **details: object) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers
        self.document = {"error": message, **details}


def wants_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "") and request.query_params.get("format", "").lower() != "json"


def answer(request: Request, template: str, document: Document, layout: Document, status: int = 200) -> Response:
    if not wants_page(request):
        return JSONResponse(document, status)
    from elements_cron.admin.pages import render  # An app whose page nobody opens is spared Jinja's memory.

    return HTMLResponse(render(request, template, {**document, **layout}).encode(errors="replace"), status)
