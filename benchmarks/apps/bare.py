"""Starlette alone."""

from starlette.applications import Starlette

from benchmarks import probe  # noqa: F401  (The other apps carry it, so it must not count against them.)
from benchmarks.apps.page import ROUTES

app = Starlette(routes=ROUTES)
