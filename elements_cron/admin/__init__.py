"""`/_elements/cron` and the metrics."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from starlette.routing import BaseRoute, Mount

from elements_cron.admin.site import Site

__all__ = ["Site", "metrics", "mount"]


def mount(site: Callable[[], Site | None]) -> BaseRoute:
    return Mount("/_elements", routes=[])


@asynccontextmanager
async def metrics(site: Site) -> AsyncIterator[None]:
    yield
