import json
from collections import namedtuple
from contextlib import asynccontextmanager

import pytest

from elements_cron import App
from tests.support.apps import serving
from tests.support.waiting import eventually

Event = namedtuple("Event", "event name tick pid")


class Replicas:
    """Real uvicorn processes, and the ledger that their tasks keep apart from the database."""

    def __init__(self, processes, database_url):
        self._processes = processes
        self._url = database_url

    def start(self, *tasks, url=None, **settings):
        env = {f"ELEMENTS_{name.upper()}": value for name, value in ({"lease": 2} | settings).items()}
        declared = json.dumps([[*task, {}][:4] for task in tasks])
        env |= {"DATABASE_URL": url or self._url, "TASKS": declared}
        return self._processes.uvicorn("tests.ticker.replica:app", env=env)

    def events(self, name, event="start"):
        ledger = self._processes.folder / "ledger"
        lines = ledger.read_text().split("\n")[:-1] if ledger.exists() else []
        return [found for line in lines if (found := Event(*json.loads(line)))[:2] == (event, name)]

    async def started(self, name, count=1):
        await eventually(lambda: len(self.events(name)) >= count, 40, f"{name} has not started {count} times")
        return self.events(name)

    async def owner(self, name, count=1):
        pid = (await self.started(name, count))[count - 1].pid
        return next(process for process in self._processes.started if process.pid == pid)

    def open_gate(self):
        (self._processes.folder / "open").touch()


@pytest.fixture
def replicas(processes, database_url):
    return Replicas(processes, database_url)


@pytest.fixture
def app(database_url):
    return App(database_url=database_url, drain_timeout=2)


@pytest.fixture
def overdue(db):
    """Serves an app whose yearly tasks are all due, so that a test need not wait for the clock."""

    @asynccontextmanager
    async def serve(app):
        async with serving(app):
            pass
        await db.execute("update elements.cron_schedules set since = date_trunc('year', now(), 'UTC') - interval '1s'")
        async with serving(app):
            yield

    return serve
