"""Jobs for a list, and what is wrong with the queue."""

import shlex
from datetime import datetime, timedelta

from elements_cron.admin.documents import Document, document
from elements_cron.admin.documents.wording import gist, wall_time
from elements_cron.store import hangs
from elements_cron.store.jobs import records
from elements_cron.store.reports import failures, queue
from elements_cron.store.session import Session

_MOST_NAMED = 20
_MOST_GROUPS = 20


async def listed(session: Session, ids: list[int]) -> list[Document]:
    """Newest first. A result may be large, so only a job's own page has it."""
    found, situations = await records.by_ids(session, ids, results=False), await queue.situations(session, ids)
    return [document(job, without="result") | document(situations[job.id]) for job in found if job.id in situations]


async def warnings(session: Session, patience: timedelta) -> list[str]:
    """`patience` is how long a job may be due before the lack of a worker is worth a word."""
    return [
        *(stuck_warning(job) for job in await queue.stuck(session, _MOST_NAMED)),
        *(hung_warning(run) for run in await hangs.current(session, _MOST_NAMED)),
        *(unserved_warning(due) for due in await queue.unserved(session, patience)),
    ]


def stuck_warning(job: queue.StuckJob) -> str:
    if job.abandoned:
        return (
            f"Job {job.id} (“{job.name}”) was running on {job.worker}, which has gone silent, and no live worker is "
            "left to take it back. Start one: elements worker index:app"
        )
    return (
        f"Job {job.id} (“{job.name}”) is overdue: it is past its timeout, and still running on {job.worker}. A plain "
        "function can't be stopped. If it has hung, restart that worker, and give the class process=True."
    )


def hung_warning(run: hangs.HungRun) -> str:
    subject = f"Job {run.job_id} (“{run.name}”)" if run.kind == "job" else f"Task “{run.name}”"
    full = " No slot of that worker is moving, so it starts no other job." if run.fills_worker else ""
    return (
        f"{subject} may have hung: it has shown no sign of life on {run.process} since "
        f"{wall_time(run.since.replace(microsecond=0).isoformat())}.{full} {hangs.REPAIRS[run.kind]}"
    )


def unserved_warning(due: queue.Unserved) -> str:
    if due.is_known:
        return f"“{due.name}” jobs are due that are newer than every live worker's class. Start one of their release."
    if due.is_queue_left_out:
        return (
            f"“{due.name}” jobs are due in the queue “{due.queue}”, which no live worker serves. "
            f"Start one: elements worker index:app --queue {shlex.quote(due.queue)}"
        )
    return f"“{due.name}” jobs are due, and no live worker knows them. Start one: elements worker index:app"


async def failure_groups(
    session: Session, name: str | None, since: datetime | None, *, all_turns: bool = False
) -> list[Document]:
    """With `all_turns`, `since` does not apply to unresolved turns."""
    groups = await failures.groups(session, name, since, None if all_turns else since, _MOST_GROUPS)
    return [document(group) | {"gist": gist(group.error)} for group in groups]
