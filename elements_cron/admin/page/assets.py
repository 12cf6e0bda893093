"""The stylesheet, the scripts and the icon."""

from functools import cache
from hashlib import sha256
from importlib.resources import files

TYPES = {
    "admin.css": "text/css",
    "admin.js": "text/javascript",
    "idiomorph.min.js": "text/javascript",  # Version 0.8.0, as published. Its licence is beside it.
    "icon.svg": "image/svg+xml",
}


@cache
def version(name: str) -> str:
    return sha256(content(name)).hexdigest()[:12]


@cache
def content(name: str) -> bytes:
    return (files("elements_cron.admin.page") / "static" / name).read_bytes()
