"""Cron, jobs and durable timers for Starlette and FastAPI, on the Postgres you already have."""

from importlib import import_module
from typing import TYPE_CHECKING

from elements_cron.app import App, Cron
from elements_cron.errors import SetupError
from elements_cron.runtime.calls.queries import sql, sql_sync, transaction
from elements_cron.runtime.chain.links import CurrentRun
from elements_cron.runtime.runs.finished import FinishedRun
from elements_cron.runtime.tick import Tick
from elements_cron.schedule import Schedule, ScheduleError, parse_schedule

__all__ = [
    "App",
    "ChildFailed",
    "Cron",
    "CurrentRun",
    "FinishedRun",
    "Job",
    "JobFailed",
    "JobRecord",
    "Limit",
    "Memory",
    "RetryLater",
    "Schedule",
    "ScheduleError",
    "SetupError",
    "Signal",
    "StreamEvent",
    "Tick",
    "TimerRecord",
    "Wake",
    "parse_schedule",
    "sql",
    "sql_sync",
    "step",
    "transaction",
]

if TYPE_CHECKING:
    from elements_cron.jobs.declaring.limits import Limit
    from elements_cron.jobs.errors import ChildFailed, JobFailed, RetryLater
    from elements_cron.jobs.job import Job
    from elements_cron.jobs.signals import Signal
    from elements_cron.jobs.steps.options import step
    from elements_cron.jobs.streams.reader import StreamEvent
    from elements_cron.jobs.timer import TimerRecord, Wake
    from elements_cron.store.jobs.records import JobRecord, Memory
else:
    # An app with no jobs is spared the memory of these modules, and of pydantic.
    _ON_FIRST_USE = {
        "ChildFailed": "jobs.errors",
        "Job": "jobs.job",
        "JobFailed": "jobs.errors",
        "JobRecord": "store.jobs.records",
        "Limit": "jobs.declaring.limits",
        "Memory": "store.jobs.records",
        "RetryLater": "jobs.errors",
        "Signal": "jobs.signals",
        "StreamEvent": "jobs.streams.reader",
        "TimerRecord": "jobs.timer",
        "Wake": "jobs.timer",
        "step": "jobs.steps.options",
    }

    def __getattr__(name: str) -> object:
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_ON_FIRST_USE[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
