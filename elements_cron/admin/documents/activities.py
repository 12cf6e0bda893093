"""How much the jobs and the tasks have done over time."""

from datetime import datetime, timedelta

from elements_cron.admin.documents import Document, document, instant
from elements_cron.jobs.declaring.registry import JOB_CLASSES
from elements_cron.runtime.runtime import Runtime
from elements_cron.store.reports import activity
from elements_cron.store.session import Session


async def of_jobs(runtime: Runtime, name: str | None, since: datetime | None, until: datetime) -> Document:
    own = {job.__job_options__.retention for job in JOB_CLASSES.values()}
    retentions = {runtime.settings.retention, *(retention for retention in own if retention is not None)}
    since = _start(since, until)
    return _document(await activity.of_jobs(runtime.reports, name, since, until, retentions), since, until)


async def of_tasks(session: Session, since: datetime | None, until: datetime) -> Document:
    since = _start(since, until)
    return _document(await activity.of_tasks(session, since, until), since, until)


def _start(since: datetime | None, until: datetime) -> datetime:
    return min(since or until - timedelta(hours=1), until - timedelta(seconds=1))


def _document(found: activity.Activity, since: datetime, until: datetime) -> Document:
    length = (until - found.since) / len(found.periods)
    return {
        "since": instant(found.since),
        "until": instant(until),
        "shortened": found.since > since,
        "seconds": length.total_seconds(),
        "periods": [
            {"at": instant(found.since + period.number * length), **document(period, without="number")}
            for period in found.periods
        ],
    }
