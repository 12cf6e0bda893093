"""Checking what `schedule` was given, and storing the job."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, TypedDict

from elements_cron.errors import refuse_unknown
from elements_cron.jobs.serializing import dump_fields
from elements_cron.jobs.timer import spec_of
from elements_cron.runtime import scope
from elements_cron.runtime.queries import session_for
from elements_cron.schedule import parse_duration, parse_schedule
from elements_cron.settings import Duration
from elements_cron.store import jobs
from elements_cron.store.session import read_clock
from elements_cron.store.text import as_json, aware, checked

if TYPE_CHECKING:
    from elements_cron.jobs.job import Job

_LONGEST_KEY = 400


class ScheduleOptions(TypedDict, total=False):
    delay: Duration | None
    at: datetime | None
    key: str | None
    idempotency_key: str | None
    replace: bool
    repeat: str | timedelta | None
    tz: str | None
    connection: object


async def enqueue(job: "Job", options: ScheduleOptions) -> int:
    refuse_unknown("schedule() has no option", options, ScheduleOptions.__annotations__)
    here = scope.current()
    at, delay = _start(options.get("at"), options.get("delay"))
    key, once = options.get("key"), options.get("idempotency_key")
    for what, value in (("key", key), ("idempotency_key", once)):
        if value is not None:
            checked(f"The {what}", value, _LONGEST_KEY)
    repeat, replace, schedule = options.get("repeat"), bool(options.get("replace")), None
    if repeat is not None:
        if key is None:
            raise ValueError("repeat= needs a key, to find the schedule by later. Add one, like key=str(rep.id).")
        if at or delay:
            raise ValueError('repeat= says when the job first runs. Drop delay= and at=, or add "starting DATE".')
        schedule, replace = parse_schedule(repeat, options.get("tz") or here.runtime.settings.tz), True
    elif options.get("tz"):
        raise ValueError("tz= is the zone of repeat=. For a single run, pass at= a datetime with its own zone.")
    if replace and key is None and once is None:
        raise ValueError("replace=True needs a key, to say which job to replace. Add key=.")
    new, session = _stored(job), session_for(here, options.get("connection"))
    timer = as_json(spec_of(schedule)) if schedule else None
    while True:
        if schedule:
            at = schedule.next_after(await read_clock(session))
        job_id = await jobs.enqueue(
            session,
            new,
            _origin(here),
            at=at,
            delay=delay,
            key=key,
            idempotency_key=once,
            timer=timer,
            replace=replace,
        )
        if job_id is not None:
            return job_id


async def enqueue_many(
    many: Iterable["Job"], at: datetime | None, delay: Duration | None, connection: object
) -> list[int]:
    if hasattr(many, "__job_options__"):  # A pydantic model is iterable, over its fields.
        raise TypeError("schedule_many() takes a list of jobs. For one job, write `await job.schedule()`.")
    here = scope.current()
    at, pause = _start(at, delay)
    if not (new := [_stored(job) for job in many]):
        return []
    return await jobs.enqueue_many(session_for(here, connection), new, _origin(here), at=at, delay=pause)


def _start(at: datetime | None, delay: Duration | None) -> tuple[datetime | None, timedelta]:
    if at is not None and delay is not None:
        raise ValueError("delay= and at= both say when the job runs. Pass only one.")
    return None if at is None else aware("at=", at), timedelta(0) if delay is None else parse_duration(delay)


def _stored(job: "Job") -> jobs.NewJob:
    if isinstance(job, type) or not hasattr(job, "__job_options__"):
        raise TypeError(f"{job!r:.80} is not a job. Pass instances, like SendReport(rep_id=1).")
    if not (options := job.__job_options__).name:
        raise TypeError(f"{type(job).__name__} has no run() method, so no worker could run it. Add one.")
    return jobs.NewJob(options.name, options.queue, dump_fields(job))


def _origin(here: scope.Scope) -> jobs.Origin:
    tracing = here.runtime.tracing
    return jobs.Origin(
        here.execution.cron_run_id if here.execution else None, tracing.traceparent() if tracing else None
    )
