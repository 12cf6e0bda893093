"""Checking what `schedule` and `signal` were given, and storing it."""

import json
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from functools import lru_cache, partial
from typing import NamedTuple, TypedDict

from elements_cron.errors import refuse_unknown
from elements_cron.jobs.carrying import carried_now, with_changes
from elements_cron.jobs.declaring.limits import rules_of
from elements_cron.jobs.declaring.model import JobModel
from elements_cron.jobs.declaring.options import JobOptions
from elements_cron.jobs.declaring.registry import name_of
from elements_cron.jobs.declaring.shapes import shape_of
from elements_cron.jobs.once import send_sync, sending
from elements_cron.jobs.serializing import dump_data, dump_fields
from elements_cron.jobs.serializing.digests import encoded
from elements_cron.jobs.signals import signal_name
from elements_cron.jobs.timer import Spec, Timer, has_ended, spec_of, warn_of_caveat
from elements_cron.runtime import scope
from elements_cron.runtime.calls import declared
from elements_cron.runtime.calls.calling import FORWARD
from elements_cron.runtime.calls.given import GivenSession
from elements_cron.runtime.calls.queries import session_for
from elements_cron.runtime.options import read_duration, read_time_allowed
from elements_cron.runtime.telemetry import Telemetry
from elements_cron.schedule import parse_duration, parse_schedule
from elements_cron.settings import Duration, Settings
from elements_cron.store.jobs import controls
from elements_cron.store.jobs.controls import MOST_UNREAD_SIGNALS, NewJob, Provenance, StoredOptions
from elements_cron.store.jobs.phases import NEVER
from elements_cron.store.session import Session, read_clock
from elements_cron.store.text import as_json, aware, checked

_LONGEST_KEY = 400


class ScheduleOptions(TypedDict, total=False):
    delay: Duration | None
    at: datetime | None
    key: str | None
    idempotency_key: str | None
    replace: bool
    max_delay: Duration | None
    expires: Duration | datetime | None
    repeat: str | timedelta | None
    tz: str | None
    holidays: str | None
    jitter: Duration | None
    connection: object


class _SeenInChild(NamedTuple):
    """What follows from the context variables of a job's child process, which its worker can't see."""

    carried: str
    job: object


async def enqueue(job: JobModel, options: ScheduleOptions, child: _SeenInChild | None = None) -> int:
    refuse_unknown("schedule() has no option", options, ScheduleOptions.__annotations__)
    at, delay = _start(options.get("at"), options.get("delay"))
    key, once = _key("key", options.get("key")), _key("idempotency_key", options.get("idempotency_key"))
    new = new_job(job)
    defaulted = [name for name in ("tz", "holidays") if options.get("repeat") and not options.get(name)]
    session, settings, provenance = await _caller(options.get("connection"), defaulted)
    spec = _repeat(new.name, options, settings)
    if spec and (at or delay):
        raise ValueError('repeat= says when the job first runs. Drop delay= and at=, or add "starting DATE".')
    replace = bool(spec or options.get("replace"))
    if replace and key is None and once is None:
        raise ValueError("replace=True needs a key, to say which job to replace. Add key=.")
    max_delay, expires = _max_delay(options), options.get("expires")
    deadline = None if expires is None else await _deadline(session, expires, at, delay)
    carried = child.carried if child else carried_now(settings.carry)
    new = with_hints(new, carry=carried, expires=deadline, max_delay=max_delay)
    # A repeat of this call is recognised without at= and delay=, which are often worked out from the current time.
    send = new.name, child.job if child else job, key, once, replace, spec and spec["description"]
    if (sent := await sending("schedule", [send], has_key=bool(key or once))).earlier:
        return sent.earlier[0]
    while True:
        tick = None
        if spec:
            timer = Timer(spec, await read_clock(session))
            if (at := timer.next_start(None)) == NEVER:
                raise ValueError(has_ended(spec))
            tick = timer.tick_put_off_to(at)
        job_id = await controls.enqueue(
            sent.on(session, "id is not null"),
            new,
            provenance,
            at=at,
            delay=delay,
            key=key,
            idempotency_key=once,
            timer=as_json(spec) if spec else None,
            tick=tick,
            replace=replace,
        )
        if job_id is not None:
            return job_id


def enqueue_sync(job: JobModel, options: ScheduleOptions) -> int:
    variables = declared.carried_in_child() if FORWARD else ()
    child = _SeenInChild(carried_now(variables), (encoded(job), with_changes("", variables))) if FORWARD else None
    return send_sync("schedule", options.get("connection"), partial(enqueue, job, options, child))


async def enqueue_many(
    many: Iterable[JobModel],
    at: datetime | None,
    delay: Duration | None,
    expires: Duration | datetime | None,
    connection: object,
) -> list[int]:
    if isinstance(many, JobModel):  # A pydantic model is iterable, over its fields.
        raise TypeError("schedule_many() takes a list of jobs. For one job, write `await job.schedule()`.")
    session, settings, provenance = await _caller(connection)
    at, pause = _start(at, delay)
    jobs = list(many)
    carried, deadline = (
        carried_now(settings.carry),
        None if expires is None else await _deadline(session, expires, at, pause),
    )
    if not (new := [with_hints(new_job(job), carry=carried, expires=deadline) for job in jobs]):
        return []
    sent = await sending("schedule_many", ((each.name, job) for each, job in zip(new, jobs, strict=True)))
    unsent = [each for index, each in enumerate(new) if index not in sent.earlier]
    ids = iter(await controls.enqueue_many(sent.on(session), unsent, provenance, at=at, delay=pause) if unsent else ())
    return [sent.earlier.get(index) or next(ids) for index in range(len(new))]


async def send_signal(
    session: Session, job: object, name: str, data: object, key: str | None, once: str | None, by: str | None
) -> bool:
    target: int | tuple[str, str]
    if type(job) is int:
        if key is not None:
            raise ValueError("An id and key= both say which job to signal. Pass the id alone, or the class with key=.")
        target = job if 0 < job < 2**63 else 0
    elif key := _key("key", key):
        target = name_of(job), key
    else:
        raise TypeError(f"signal() got {job!r:.80}. Pass a job's id, or its class with the key= that it was given.")
    name, text = signal_name(name), dump_data("The signal's data", data)
    once = _key("idempotency_key", once)
    if (sent := await sending("signal", [(target, name, data, once)], has_key=bool(once))).earlier:
        return True
    answer = await controls.signal(sent.on(session, "answer = 'sent'"), target, name, text, once, _key("by", by))
    if answer == "full":
        raise ValueError(
            f"That job has {MOST_UNREAD_SIGNALS:,} unread signals, which is the limit, so {name!r} was not sent. "
            "Check that it waits for signals of that name and that a worker is running, or send it again later."
        )
    if answer == "undecided":
        raise ValueError(f"The signal {name!r} stands for the decision on a tool call. Approve or deny that call.")
    return answer == "sent"


def new_job(job: object, retention: timedelta | None = None) -> NewJob:
    """Pass the app's `retention` for a child of `gather`, which SQL may have to cancel together with its parent."""
    if not isinstance(job, JobModel):
        raise TypeError(f"{job!r:.80} is not a job. Pass instances, like SendReport(rep_id=1).")
    if (options := job.__job_options__).abstract:
        raise TypeError(f"{type(job).__name__} is abstract, so no worker would run it. Schedule a subclass.")
    if not options.name:
        raise TypeError(f"{type(job).__name__} has no run() method, so no worker could run it. Add one.")
    return NewJob(options.name, *dump_fields(job), _stored_options(options, shape_of(type(job)), retention))


def with_hints(job: NewJob, **hints: str | float | None) -> NewJob:
    given = {name: hint for name, hint in hints.items() if hint not in (None, "")}
    return job._replace(hints=json.dumps(json.loads(job.hints or "{}") | given)) if given else job


@lru_cache(maxsize=1000)
def _stored_options(options: JobOptions, shape: str, retention: timedelta | None) -> StoredOptions:
    rules = rules_of(options.limits, options.name)
    order_rule = next((rule for rule in rules if rule.get("ordered")), None)
    own = retention if retention is None or options.retention is None else options.retention
    return StoredOptions(
        options.queue, options.version, shape, None if own is None else own.total_seconds(), rules or None, order_rule
    )


def _key(what: str, key: str | None) -> str | None:
    return None if key is None else checked(f"The {what}", key, _LONGEST_KEY)


def _start(at: datetime | None, delay: Duration | None) -> tuple[datetime | None, timedelta]:
    if at is not None and delay is not None:
        raise ValueError("delay= and at= both say when the job runs. Pass only one.")
    return None if at is None else aware("at=", at), timedelta(0) if delay is None else parse_duration(delay)


def _max_delay(options: ScheduleOptions) -> float | None:
    if (max_delay := read_time_allowed("max_delay=", options.get("max_delay"))) and not options.get("replace"):
        raise ValueError("max_delay= goes with replace=True, and bounds how long that can put the job off.")
    return max_delay.total_seconds() if max_delay else None


async def _deadline(session: Session, expires: Duration | datetime, at: datetime | None, delay: timedelta) -> float:
    """`expires` as a Unix time. One that has passed already is accepted, since the enqueue may just have been slow."""
    now = await read_clock(session)
    deadline = (
        expires if isinstance(expires, datetime) else now + (read_time_allowed("expires=", expires) or timedelta())
    )
    if now < aware("expires=", deadline) <= (at or now + delay):
        raise ValueError(
            "The job would expire before it is due. A duration in expires= counts from now, so lengthen it."
        )
    return deadline.timestamp()


def _repeat(name: str, options: ScheduleOptions, settings: Settings) -> Spec | None:
    if (repeat := options.get("repeat")) is None:
        if options.get("tz"):
            raise ValueError("tz= is the zone of repeat=. For a single run, pass at= a datetime with its own zone.")
        if options.get("holidays") or options.get("jitter"):
            raise ValueError("holidays= and jitter= go with repeat=. For a single run, pass delay= or at=.")
        return None
    if options.get("expires") is not None or options.get("max_delay") is not None:
        raise ValueError("expires= and max_delay= are for a single run. Leave them out, or drop repeat=.")
    if (key := options.get("key")) is None:
        raise ValueError("repeat= needs a key, to find the schedule by later. Add one, like key=str(rep.id).")
    holidays = options.get("holidays") or settings.holidays
    spec = spec_of(schedule := parse_schedule(repeat, options.get("tz") or settings.tz, holidays=holidays))
    warn_of_caveat(name, schedule)
    if jitter := read_duration("jitter=", options.get("jitter") or 0):
        spec |= {"jitter": jitter.total_seconds(), "seed": f"{name}\n{key}"}
    return spec


async def _caller(connection: object, needs: Collection[str] = ()) -> tuple[Session, Settings, Provenance]:
    """Where to store the job, and under which settings.

    With a `connection` no app need be running. `needs` names the settings that must then be known for certain.
    """
    try:
        here = scope.current()
    except RuntimeError:
        if connection is None:
            raise
    else:
        run_id, runtime = here.execution.cron_run_id if here.execution else None, here.runtime
        return session_for(here, connection), runtime.settings, Provenance(run_id, runtime.telemetry.traceparent())
    settings = await declared.settings_on(connection, needs=needs)
    return GivenSession(settings.schema, connection), settings, Provenance(None, Telemetry().traceparent())
