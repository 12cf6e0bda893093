"""The stylesheet, the script and the icon."""

from functools import cache
from hashlib import sha256
from importlib.resources import files

from starlette.requests import Request
from starlette.responses import Response

from elements_cron.admin.site import Site

_TYPES = {"admin.css": "text/css", "admin.js": "text/javascript", "icon.svg": "image/svg+xml"}


async def serve(request: Request, site: Site, name: str) -> Response:
    # During a deploy, another release's page may ask this replica. Its answer must not be kept.
    current = request.query_params.get("v") == version(name)
    headers = {"cache-control": "private, max-age=31536000, immutable"} if current else None
    return Response(_content(name), media_type=_TYPES[name], headers=headers)


@cache
def version(name: str) -> str:
    return sha256(_content(name)).hexdigest()[:12]


@cache
def _content(name: str) -> bytes:
    return (files("elements_cron.admin") / "static" / name).read_bytes()
