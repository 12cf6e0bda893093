"""Prometheus metrics, in the default registry of an app that uses `prometheus_client`."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from itertools import product

import asyncpg
from prometheus_client import REGISTRY, Counter, Gauge, Histogram

from elements_cron.admin.site import Site
from elements_cron.errors import SetupError, Unavailable
from elements_cron.jobs.declaring.registry import JOB_CLASSES
from elements_cron.runtime.runs.background import Background
from elements_cron.runtime.runs.finished import FinishedRun
from elements_cron.store.reports.metrics import Backlog, Figures, read_figures

log = logging.getLogger("elements_cron")

# A scrape is synchronous, and under several processes it only reads files. So the gauges are filled ahead of it.
REFRESH_SECONDS = 20.0
_BUCKETS = (0.005, 0.025, 0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600)
_ENDINGS = ("succeeded", "failed", "timed_out", "interrupted", "lost")
_STATUSES = {"job": _ENDINGS, "task": (*_ENDINGS, "missed")}


@asynccontextmanager
async def recording(site: Site) -> AsyncIterator[None]:
    metrics = _Metrics(site)
    site.runtime.announcer.observers.append(metrics.observe)
    refreshing = Background().spawn(metrics.refresh_forever())
    try:
        yield
    finally:
        refreshing.cancel()
        await asyncio.wait([refreshing])
        site.runtime.announcer.observers.remove(metrics.observe)
        metrics.withdraw()


class _Instruments:
    """One set for the process, since a registry takes each name once. The schema tells its apps apart."""

    def __init__(self) -> None:
        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(f"elements_{name}", text, ("schema", *labels), registry=None, multiprocess_mode="mostrecent")

        def histogram(name: str, text: str) -> Histogram:
            return Histogram(f"elements_{name}", text, ("schema", "kind", "name"), registry=None, buckets=_BUCKETS)

        self.runs = Counter("elements_runs", "Finished runs.", ("schema", "kind", "name", "status"), registry=None)
        self.duration = histogram("run_duration_seconds", "How long runs took.")
        self.lateness = histogram("run_lateness_seconds", "How long after they were due runs started.")
        self.last_success = gauge("task_last_success_timestamp_seconds", "When a task last succeeded.", "name")
        self.task_paused = gauge("task_paused", "1 while a task is paused.", "name")
        self.task_hung = gauge("task_hung", "1 while a run of a task seems to have hung.", "name")
        self.depth = gauge("queue_depth", "Jobs that are due and have not started.", "queue", "name")
        self.age = gauge("queue_age_seconds", "How long the oldest of those has been due.", "queue", "name")
        self.held = gauge("queue_held", "How many of those are in line behind a limit.", "queue", "name")
        self.running = gauge("jobs_running", "Jobs that are running.", "name")
        self.overdue = gauge("jobs_overdue", "Running jobs that are past their timeout.", "name")
        self.hung = gauge("jobs_hung", "Running jobs that seem to have hung.", "name")
        self.unresolved_turns = gauge("jobs_unresolved_turns", "Failed and missed turns that are still open.", "name")
        self.awaiting_signal = gauge("jobs_awaiting_signal", "Jobs that sleep until a signal.", "name")
        self.awaiting_children = gauge("jobs_awaiting_children", "Jobs that sleep until their children end.", "name")
        self.unread_signals = gauge("jobs_unread_signals", "Signals that no wait has taken yet.", "name")
        self.paused = gauge("jobs_paused", "1 while a class of jobs is paused.", "name")
        self.read_at = gauge("gauges_read_timestamp_seconds", "When the gauges were last read from Postgres.")

    def register(self) -> None:
        for instrument in vars(self).values():
            with suppress(ValueError):  # It is there from an earlier start.
                REGISTRY.register(instrument)


_shared_instruments = cache(_Instruments)


class _Metrics:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._schema = site.runtime.settings.schema
        self._gauged: set[tuple[Gauge, tuple[str, ...]]] = set()
        self._queues = {(job.__job_options__.queue, name) for name, job in JOB_CLASSES.items()}
        self._names = set(JOB_CLASSES)
        self._instruments = _shared_instruments()
        self._instruments.register()
        # increase() overlooks the first failure unless the series was there before it.
        for kind, names in (("task", site.tasks), ("job", JOB_CLASSES)):
            for name, status in product(names, _STATUSES[kind]):
                self._instruments.runs.labels(self._schema, kind, name, status)

    def observe(self, run: FinishedRun) -> None:
        instruments, labels = self._instruments, (self._schema, run.kind, run.name)
        instruments.runs.labels(*labels, run.status).inc()
        if run.duration_ms is not None and run.status not in ("missed", "lost"):
            instruments.duration.labels(*labels).observe(run.duration_ms / 1000)
            instruments.lateness.labels(*labels).observe(max(0, run.ran_at.timestamp() - run.scheduled_at.timestamp()))

    async def refresh_forever(self) -> None:
        while True:
            try:
                self._show(await read_figures(self._site.runtime.reports, list(self._site.tasks)))
            except (Unavailable, SetupError):
                pass  # The ticker or the worker reports outages, and the last figures stand.
            except asyncpg.PostgresError as error:
                log.warning("The metrics could not be read: %s", error)
            await asyncio.sleep(REFRESH_SECONDS)

    def withdraw(self) -> None:
        """Gauges that nobody refreshes would mislead. Those in files can't be removed, and newer ones replace them."""
        if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            for gauge, labels in self._gauged:
                gauge.remove(self._schema, *labels)

    def _show(self, figures: Figures) -> None:
        instruments = self._instruments
        paused = {task.name for task in figures.tasks if task.paused}
        hung = {task.name for task in figures.tasks if task.hung}
        for name in self._site.tasks:  # A new task has no row until the ticker has started.
            self._set(instruments.task_paused, name in paused, name)
            self._set(instruments.task_hung, name in hung, name)
        for task in figures.tasks:
            if task.last_success is not None:
                self._set(instruments.last_success, task.last_success, task.name)
        backlogs = {(backlog.queue, backlog.name): backlog for backlog in figures.backlogs}
        self._queues |= backlogs.keys()
        for queue, name in self._queues:
            backlog = backlogs.get((queue, name), Backlog(name, queue, depth=0, age=0, held=0))
            self._set(instruments.depth, backlog.depth, queue, name)
            self._set(instruments.age, backlog.age, queue, name)
            self._set(instruments.held, backlog.held, queue, name)
        self._names.update(*figures.tallies.values())
        for (gauge, tally), name in product(figures.tallies.items(), self._names):
            self._set(getattr(instruments, gauge), tally.get(name, 0), name)
        self._set(instruments.read_at, figures.read_at)

    def _set(self, gauge: Gauge, value: float, *labels: str) -> None:
        gauge.labels(self._schema, *labels).set(value)
        self._gauged.add((gauge, labels))
