"""200 or 503, for anybody who asks."""

import asyncio
import time
from datetime import datetime
from itertools import islice

import asyncpg

from elements_cron.admin.documents.tasks import grace_of, jittered, schedule_of, task_overview
from elements_cron.admin.site import Site
from elements_cron.admin.web.patience import promptly
from elements_cron.errors import SetupError, Unavailable
from elements_cron.store.reports import roster
from elements_cron.store.session import read_clock

_REMEMBERED = 1.0
_BATCH = 50


class Health:
    """The route needs no login, so however many ask, Postgres is asked only about once a second."""

    def __init__(self) -> None:
        self._site: Site | None = None
        self._healthy = False
        self._until = 0.0
        self._asking: asyncio.Task[bool] | None = None
        self._next_ticks: dict[tuple[str, datetime], datetime | None] = {}

    async def of(self, site: Site | None) -> bool:
        if site is None or site.ticker_stopped() or any(service.link.outage for service in site.services):
            return False
        if site is self._site and time.monotonic() < self._until:
            return self._healthy
        # A test client brings a loop of its own.
        if not self._asking or self._asking.done() or self._asking.get_loop() is not asyncio.get_running_loop():
            self._asking = asyncio.create_task(self._ask(site))
        return await asyncio.shield(self._asking)

    async def _ask(self, site: Site) -> bool:
        try:
            self._healthy = await promptly(self._ticks_are_taken(site))
        except (Unavailable, SetupError, asyncpg.PostgresError):
            self._healthy = False
        self._site, self._until = site, time.monotonic() + _REMEMBERED
        return self._healthy

    async def _ticks_are_taken(self, site: Site) -> bool:
        """Only the tasks whose next tick is long past are looked at closely."""
        runtime = site.runtime
        await runtime.reports.check_writable()
        now = await read_clock(runtime.reports)
        long_ago, known = now - grace_of(runtime.settings), self._next_ticks
        cohorts = await roster.cohorts(runtime.reports, settled_before=long_ago)
        keys = [(cohort.description, cohort.settled) for cohort in cohorts]
        self._next_ticks = {key: known[key] if key in known else _next_tick(*key) for key in keys}
        suspects = (
            name
            for cohort, key in zip(cohorts, keys, strict=True)
            if (tick := self._next_ticks[key]) and tick < long_ago
            for name in cohort.names
            if cohort.live or name in site.tasks
            if jittered(name, cohort.description, tick, cohort.jitter) < long_ago
        )
        while names := list(islice(suspects, _BATCH)):
            if any(task["state"] == "overdue" for task in await task_overview(runtime, site.tasks, now, names)):
                return False
        return True


def _next_tick(description: str, settled: datetime) -> datetime | None:
    schedule = schedule_of(description)
    return schedule.next_after(settled) if schedule else None
