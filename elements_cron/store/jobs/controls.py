"""Enqueueing, signalling, cancelling, retrying and pausing. All of it may run in the user's transaction."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from elements_cron.store.session import Session, fetch
from elements_cron.store.text import as_json

MOST_UNREAD_SIGNALS = 100_000

Way = Literal["anyway", "afresh"] | None


class StoredOptions(NamedTuple):
    """What an enqueue needs of a job's class. `order_rule` is the one of its limits' `rules` that keeps the order."""

    queue: str
    version: int
    shape: str
    retention: float | None = None
    rules: list[dict[str, object]] | None = None
    order_rule: dict[str, object] | None = None


class NewJob(NamedTuple):
    name: str
    fields: str
    hints: str | None
    options: StoredOptions


class Provenance(NamedTuple):
    """The cron run and the trace that a job was enqueued from."""

    run_id: int | None
    trace: str | None


_ENQUEUE = """
    select {schema}.jobs_enqueue(
        job_name => $name::text, job_queue => $queue::text, job_fields => $fields::text::jsonb,
        job_version => $version::integer, order_rule => $order_rule::text::jsonb, instant => $at::timestamptz,
        delay => $delay::float8, job_key => $key::text, job_idempotency_key => $once::text,
        timer => $timer::text::jsonb, first_tick => $tick::timestamptz, replacing => $replace::boolean,
        from_run => $run_id::bigint, from_trace => $trace::text, job_hints => $hints::text::jsonb,
        job_shape => $shape::text) as id
"""
MANY = """
    names => $names::text[], all_fields => $fields::text[], all_hints => $hints::text[],
    classes => $classes::text::jsonb
"""
_ENQUEUE_MANY = f"""
    select {{schema}}.jobs_enqueue_many(
        {MANY}, instant => $at::timestamptz, delay => $delay::float8, from_run => $run_id::bigint,
        from_trace => $trace::text, parent => null) as ids
"""
_SIGNAL = """
    select {schema}.jobs_signal(
        target => $job_id::bigint, job_name => $job_name::text, job_key => $key::text, signal_name => $name::text,
        signal_data => $data::text, once => $once::text, most_unread => $most::integer, who => $by::text) as answer
"""


def columns_of(jobs: list[NewJob]) -> dict[str, object]:
    """The values of the parameters in `MANY`."""
    classes = {job.name: job.options for job in jobs}
    return {
        "names": [job.name for job in jobs],
        "fields": [job.fields for job in jobs],
        "hints": [job.hints for job in jobs],
        "classes": as_json({name: options._asdict() for name, options in classes.items()}),
    }


async def enqueue(
    session: Session,
    job: NewJob,
    provenance: Provenance,
    *,
    at: datetime | None,
    delay: timedelta,
    key: str | None,
    idempotency_key: str | None,
    timer: str | None,
    tick: datetime | None,
    replace: bool,
) -> int | None:
    """The job's id. None if the timer's first tick passed while this waited to replace a job: work it out again."""
    rows = await fetch(
        session,
        _ENQUEUE,
        name=job.name,
        fields=job.fields,
        hints=job.hints,
        shape=job.options.shape,
        queue=job.options.queue,
        version=job.options.version,
        order_rule=job.options.order_rule and as_json(job.options.order_rule),
        **provenance._asdict(),
        at=at,
        delay=delay.total_seconds(),
        key=key,
        once=idempotency_key,
        timer=timer,
        tick=tick,
        replace=replace,
    )
    job_id: int | None = rows[0]["id"]
    return job_id


async def enqueue_many(
    session: Session, jobs: list[NewJob], provenance: Provenance, *, at: datetime | None, delay: timedelta
) -> list[int]:
    """The ids come back in the order of the jobs."""
    values = columns_of(jobs) | provenance._asdict()
    return list((await fetch(session, _ENQUEUE_MANY, **values, at=at, delay=delay.total_seconds()))[0]["ids"])


SignalAnswer = Literal["sent", "no job", "full", "undecided"]


async def signal(
    session: Session, job: int | tuple[str, str], name: str, data: str, idempotency_key: str | None, by: str | None
) -> SignalAnswer:
    """`job` is an id, or a name and a key."""
    job_id, job_name, key = (job, None, None) if isinstance(job, int) else (None, *job)
    target = {"job_id": job_id, "job_name": job_name, "key": key, "by": by}
    rows = await fetch(session, _SIGNAL, **target, name=name, data=data, once=idempotency_key, most=MOST_UNREAD_SIGNALS)
    answer: SignalAnswer = rows[0]["answer"]
    return answer


async def cancel(session: Session, job_ids: list[int], keep: timedelta, by: str) -> list[int]:
    """Returns the ids of those that had not finished."""
    query = "select {schema}.jobs_cancel(ids => $ids::bigint[], keep => $keep::float8, who => $by::text) as ids"
    return list((await fetch(session, query, ids=job_ids, keep=keep.total_seconds(), by=by))[0]["ids"])


async def retry(session: Session, job_id: int, turn: int | None, by: str, way: Way) -> tuple[int | None, str | None]:
    """The job's id, or that of the job which has taken its key. Else None, with the reason if it was refused."""
    query = """
        select holder, refusal from {schema}.jobs_retry(
            target => $job_id::bigint, turn_number => $turn::integer, who => $by::text, way => $way::text)
    """
    [row] = await fetch(session, query, job_id=job_id, turn=turn, by=by, way=way)
    return row["holder"], row["refusal"]


async def dismiss(session: Session, job_id: int, turn: int | None, by: str) -> bool:
    query = """
        select {schema}.jobs_dismiss(target => $job_id::bigint, who => $by::text, numbers => array(
            select number from {schema}.jobs_unresolved_turns
            where job_id = $job_id::bigint and number = coalesce($turn::integer, number))) as dismissed
    """
    return bool((await fetch(session, query, job_id=job_id, turn=turn, by=by))[0]["dismissed"])


async def run_now(session: Session, job_id: int, by: str) -> bool:
    query = "select cardinality({schema}.jobs_run_now(ids => array[$job_id::bigint], who => $by::text)) as moved"
    return bool((await fetch(session, query, job_id=job_id, by=by))[0]["moved"])


async def stop_timer(session: Session, job_id: int, name: str, keep: timedelta, by: str) -> tuple[str, list[str]]:
    """See `jobs_stop_timer`. With its answer come the names of all the job's timers."""
    query = """
        select {schema}.jobs_stop_timer(
            target => $job_id::bigint, timer_name => $name::text, keep => $keep::float8, who => $by::text) as answer,
            array(select name from {schema}.job_timers where job_id = $job_id::bigint order by name) as names
    """
    [row] = await fetch(session, query, job_id=job_id, name=name, keep=keep.total_seconds(), by=by)
    return row["answer"], list(row["names"])


async def pause(session: Session, name: str, by: str, note: str | None) -> bool:
    query = """
        insert into {schema}.job_pauses (name, paused_at, paused_by, note)
        values ($name::text, {schema}.clock(), $by::text, $note::text) on conflict do nothing returning name
    """
    return bool(await fetch(session, query, name=name, by=by, note=note))


async def resume(session: Session, name: str) -> bool:
    query = "delete from {schema}.job_pauses where name = $name::text returning {schema}.jobs_notify(name)::text"
    return bool(await fetch(session, query, name=name))
