"""Which replicas and workers are alive."""

from datetime import timedelta
from typing import Literal, NamedTuple
from uuid import UUID

from elements_cron.store.session import Session, fetch
from elements_cron.store.text import as_json


class WorkerClass(NamedTuple):
    name: str
    version: int
    priority: int
    rules: list[dict[str, object]] | None
    shape: str
    catch_up: str
    queue: str = "default"


class WorkerPresence(NamedTuple):
    id: UUID
    name: str
    queues: list[str]
    concurrency: int
    classes: list[WorkerClass]


async def register_worker(session: Session, worker: WorkerPresence, lifetime: timedelta) -> None:
    """The worker's claims read its classes from here."""
    query = """
        with class as (
            select name, version, priority, rules, {schema}.job_shape_rank(shape), catch_up
            from json_to_recordset($classes)
                 c(name text, version integer, priority integer, rules jsonb, shape text, catch_up text)
        ), worker as (
            insert into {schema}.processes (
                id, kind, name, started_at, seen_at, alive_until, job_names, queues, concurrency)
            select $id, 'worker', $name, now, now, now + $lifetime::interval, array(select name from class), $queues,
                   $concurrency
            from {schema}.clock() now
            on conflict (id) do update set job_names = excluded.job_names, queues = excluded.queues
        ), remembered as (
            insert into {schema}.job_classes
            select name, queue, version, jsonb_path_query_first(rules, '$[*] ? (@.ordered == true)')
            from json_to_recordset($classes) c(name text, queue text, version integer, rules jsonb) order by name
            on conflict (name) do update
            set queue = excluded.queue, version = excluded.version, order_rule = excluded.order_rule
        ), forgotten as (
            delete from {schema}.worker_classes where worker_id = $id and name not in (select name from class)
        )
        insert into {schema}.worker_classes select $id, * from class on conflict (worker_id, name)
        do update set version = excluded.version, priority = excluded.priority, rules = excluded.rules,
                      shape_rank = excluded.shape_rank, catch_up = excluded.catch_up
    """
    classes = as_json([each._asdict() for each in worker.classes])
    await fetch(session, query, **worker._asdict() | {"classes": classes}, lifetime=lifetime)


async def stay_alive(session: Session, process_id: UUID, lifetime: timedelta) -> None:
    query = """
        update {schema}.processes set seen_at = now, alive_until = now + $lifetime::interval
        from {schema}.clock() now where id = $id
    """
    await fetch(session, query, id=process_id, lifetime=lifetime)


async def leave(session: Session, process_id: UUID, topic: Literal["cron", "jobs"]) -> None:
    """Wakes the others, who take over whatever this process handed back."""
    query = """
        with gone as (delete from {schema}.processes where id = $process_id)
        select pg_notify('{channel}_' || $topic, '')
    """
    await fetch(session, query, process_id=process_id, topic=topic)
