"""A harness for an app's own tests: real Postgres, the production SQL, and a clock that the test moves."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from starlette.applications import Starlette

from elements_cron.app import Cron, target_of
from elements_cron.jobs.working.worker import Worker
from elements_cron.lifecycle import Lifecycle
from elements_cron.runtime.clock import AT_ONCE, Clock
from elements_cron.runtime.runs.finished import FinishedRun
from elements_cron.runtime.runtime import Runtime
from elements_cron.schedule import parse_duration
from elements_cron.settings import EMBEDDED, Duration
from elements_cron.store import sandbox
from elements_cron.store.connections.choice import database_url
from elements_cron.store.drivers import transaction_around
from elements_cron.store.text import aware
from elements_cron.ticker.ticker import Ticker

__all__ = ["HarnessClock", "harness"]

_MOST_AT_ONE_INSTANT = 100_000
_UNCOMMITTED = (
    "This test has scheduled or changed a job in a transaction that is still open, as a fixture that rolls back after "
    "each test leaves it. Jobs run on other connections, and can't see it. Let this test commit, and empty its tables "
    "afterwards."
)


class _StoppedClock(Clock):
    def __init__(self, instant: datetime) -> None:
        super().__init__()
        self.instant = instant

    def observe(self, now: datetime, asked_at: float) -> None:
        pass

    def now(self) -> datetime:
        return self.instant

    def monotonic_at(self, instant: datetime) -> float:
        return 0.0 if instant <= self.instant else float("inf")


class HarnessClock:
    """Time stands still, for tasks, jobs and timers, until `advance` moves it."""

    def __init__(self, clock: _StoppedClock, ticker: Ticker, worker: Worker) -> None:
        self._clock = clock
        self._ticker = ticker
        self._worker = worker
        self._errors: list[BaseException] = []
        self._outer_transactions: set[Any] = set()
        self._has_advanced = False
        ticker.runtime.announcer.observers.append(self._observe)
        ticker.runtime.on_given = lambda connection: self._outer_transactions.add(transaction_around(connection))

    @property
    def now(self) -> datetime:
        return self._clock.instant

    async def advance(self, duration: Duration = 0, *, raise_errors: bool = True) -> None:
        """Runs what falls due, in order. The first error is raised, and the clock stays where it happened.

        With `raise_errors=False` it goes on past failures, as production does.
        """
        end = self.now + parse_duration(duration)
        self._has_advanced = True
        # Any other transaction may be open on purpose, to see that its job waits for the commit.
        if any(transaction and transaction.is_active for transaction in self._outer_transactions):
            await self._refuse_uncommitted()
        await self._worker.notice_new_classes()
        self._ticker.hear()
        while True:
            await self._run_due(raise_errors)
            due = [instant for instant in (self._ticker.next_due(), self._worker.pace.next_due) if instant]
            if self.now >= end:
                return
            self._clock.instant = max(self.now, min([end, *due]))
            await sandbox.move_clock(self._ticker.link, self.now)

    async def _refuse_uncommitted(self) -> None:
        if self._has_advanced and await sandbox.has_uncommitted_jobs(self._ticker.link):
            self._has_advanced = False
            raise RuntimeError(_UNCOMMITTED)

    async def _run_due(self, raise_errors: bool) -> None:
        for _ in range(_MOST_AT_ONE_INSTANT):
            busy = await self._run_tasks() or await self._worker.run_one()
            await self._ticker.runtime.announcer.workload.idle()
            if self._errors and raise_errors:
                raise self._errors.pop(0)
            self._errors.clear()
            if not busy:
                return
            self._ticker.hear()  # What has just run may have asked for a run, or have to run again.
        raise RuntimeError(f"Work keeps falling due at {self.now} without time passing. Does a job schedule itself?")

    async def _run_tasks(self) -> bool:
        ticker, busy = self._ticker, False
        while await ticker.step() == AT_ONCE or ticker.workload.tasks:
            busy = busy or bool(ticker.workload.tasks)
            await ticker.workload.idle()
        return busy

    def _observe(self, run: FinishedRun) -> None:
        if run.exception:
            self._errors.append(run.exception)


@asynccontextmanager
async def harness(
    cron: Cron | Starlette, now: datetime | None = None, *, lifespan: bool = True, database_url: object = None
) -> AsyncIterator[HarnessClock]:
    """Runs the app in a throwaway schema, with its lifespan but no ticker or worker of its own.

    The app's own tables are the real ones, so it refuses a database in real use unless that is named by `database_url`.
    """
    target = target_of(cron)
    if target is None:
        raise TypeError(f"harness() takes a Cron or an app that has one, not a {type(cron).__name__}.")
    clock = _StoppedClock((datetime.now(UTC) if now is None else aware("now=", now)).astimezone(UTC))
    lifecycle = target.lifecycle
    opening = _in_sandbox(lifecycle, clock, database_url)
    async with lifecycle.running(target.app, target.lifespan if lifespan else None, lambda _: [], opening):
        runtime = lifecycle.connected()
        ticker, worker = Ticker(runtime, list(lifecycle.tasks.values())), Worker(runtime, concurrency=1)
        lifecycle.under_harness = True
        try:
            await ticker.join()
            await worker.join()
            harness_clock = HarnessClock(clock, ticker, worker)
            try:
                yield harness_clock
            finally:
                await harness_clock._refuse_uncommitted()
        finally:
            lifecycle.under_harness = False
            await ticker.stop()
            await worker.stop()


@asynccontextmanager
async def _in_sandbox(lifecycle: Lifecycle, clock: _StoppedClock, named_url: object) -> AsyncIterator[Runtime]:
    settings = lifecycle.settings().at(named_url or None)
    # A process counts as alive for a few polls, and must still seem so after the clock has leapt.
    settings = replace(settings, poll_interval=timedelta(days=36500), database_url=settings.database_url or EMBEDDED)
    async with database_url(settings) if named_url else sandbox.safe_database_url(settings) as url:
        database = sandbox.UnflushedDatabase(url, f"{settings.schema[:30]}_test_{secrets.token_hex(6)}", migrate=True)
        connection = await database.connect()
        try:
            await sandbox.stop_clock(connection, database, clock.instant)
            runtime = Runtime(settings, database, lifecycle.hooks)
            runtime.clock, runtime.reorders_sets = clock, True
            async with runtime.opened():
                yield runtime
        finally:
            await sandbox.drop(connection, database)
