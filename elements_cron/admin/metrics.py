"""Metrics."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from elements_cron.admin.site import Site


@asynccontextmanager
async def metrics(site: Site) -> AsyncIterator[None]:
    yield
