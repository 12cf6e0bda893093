"""200 or 503, for anybody who asks."""

import asyncio
import time

import asyncpg

from elements_cron.admin.overview import task_overview
from elements_cron.admin.patience import promptly
from elements_cron.admin.site import Site
from elements_cron.errors import SetupError, Unavailable

_REMEMBERED = 1.0


class Health:
    """It needs no login, so however many ask, Postgres is asked about once a second."""

    def __init__(self) -> None:
        self._site: Site | None = None
        self._healthy = False
        self._until = 0.0
        self._asking: asyncio.Task[bool] | None = None

    async def of(self, site: Site | None) -> bool:
        if site is None or ticker_stopped(site):
            return False
        if site is self._site and time.monotonic() < self._until:
            return self._healthy
        # A test client brings a loop of its own.
        if not self._asking or self._asking.done() or self._asking.get_loop() is not asyncio.get_running_loop():
            self._asking = asyncio.create_task(self._ask(site))
        return await asyncio.shield(self._asking)

    async def _ask(self, site: Site) -> bool:
        try:
            tasks = await promptly(task_overview(site.runtime, site.tasks))
            self._healthy = not any(task["state"] == "overdue" for task in tasks)
        except (Unavailable, SetupError, asyncpg.PostgresError):
            self._healthy = False
        self._site, self._until = site, time.monotonic() + _REMEMBERED
        return self._healthy


def ticker_stopped(site: Site) -> bool:
    return any(service.role == "ticker" and not service.alive for service in site.services)
