"""The runs and attempts that their processes take to have hung."""

from datetime import datetime, timedelta
from typing import NamedTuple

from elements_cron.store.session import Session, fetch
from elements_cron.store.text import as_json

REPAIRS = {
    "job": "Cancel it or restart its worker, and give its class a timeout=. If it is just slow, report its progress.",
    "task": "It holds back its later ticks. Restart its replica, and give the task a timeout=.",
}


class Hang(NamedTuple):
    """`fills_worker` says that every slot of its worker is taken by a silent job."""

    kind: str
    name: str
    job_id: int | None
    seconds: float
    fills_worker: bool


class HungRun(NamedTuple):
    kind: str
    name: str
    job_id: int | None
    since: datetime
    fills_worker: bool
    process: str


async def report(session: Session, process: str, hangs: list[Hang], lifetime: timedelta) -> None:
    """Replaces what the process reported before."""
    query = """
        with earlier as (delete from {schema}.hung_runs where process = $process)
        insert into {schema}.hung_runs (process, kind, name, job_id, since, fills_worker, valid_until)
        select $process, kind, name, job_id, now - make_interval(secs => seconds), fills_worker,
               now + $lifetime::interval
        from json_to_recordset($hangs) h(kind text, name text, job_id bigint, seconds float8, fills_worker boolean),
             {schema}.clock() now
    """
    await fetch(session, query, process=process, hangs=as_json([hang._asdict() for hang in hangs]), lifetime=lifetime)


async def current(session: Session, limit: int, job_id: int | None = None) -> list[HungRun]:
    """The longest silent first."""
    query = """
        select kind, name, job_id, since, fills_worker, process from {schema}.hung_runs
        where valid_until > (select {schema}.clock()) and ($job_id::bigint is null or job_id = $job_id)
        order by since, job_id limit $most::integer
    """
    return [HungRun._make(row) for row in await fetch(session, query, job_id=job_id, most=limit)]
