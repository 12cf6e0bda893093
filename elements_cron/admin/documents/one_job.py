"""All that is known of one job."""

import json
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from elements_cron.admin.documents import Document, document, jobs
from elements_cron.admin.documents.timeline import timeline
from elements_cron.admin.documents.wording import counted
from elements_cron.errors import NotFound, no_such_job
from elements_cron.jobs.finding.directory import existing_job
from elements_cron.store import hangs
from elements_cron.store.jobs import approvals, spending
from elements_cron.store.reports import one_job, queue
from elements_cron.store.reports.queue import StuckJob
from elements_cron.store.session import Session, read_clock

_LATEST = 50
_LATEST_TURNS = 20
_LATEST_MEMORIES = 100
_MEMORY_BYTES = 1_000_000
_LONGEST_SAYING = 10_000


class Cursors(NamedTuple):
    """Where each of a job's long lists goes on from, toward its start."""

    journal_before: int | None = None
    turns_before: int | None = None
    conversation_before: int | None = None


_NEWEST = Cursors()


async def job_story(session: Session, job_id: int, turn: int | None = None, cursors: Cursors = _NEWEST) -> Document:
    """The journal and the timeline are of one turn: that given, else the one under way, else the last."""
    record = await existing_job(session, job_id)
    if not (situation := (await queue.situations(session, [job_id])).get(job_id)):
        raise no_such_job(job_id)
    job, now = document(record) | document(situation), await read_clock(session)
    turns = [document(row) for row in await one_job.turns(session, job_id, turn, _LATEST_TURNS, cursors.turns_before)]
    started_at = await one_job.last_start(session, job_id)
    ran = [row["number"] for row in turns if not row["missed_count"]]
    shown = turn or (ran[-1] if ran and not started_at else situation.turn)
    past = None if shown == situation.turn else next((row for row in turns if row["number"] == shown), None)
    if shown != situation.turn and not past:
        raise NotFound(f"Job {job_id} has no turn {shown}. A turn is pruned when its retention ends.")
    journal = await one_job.journal(session, job_id, shown, _LATEST + 1, cursors.journal_before)
    last_turn = turn or one_job.LAST_TURN
    memories = await one_job.memories(
        session, job_id, last_turn, _LATEST_MEMORIES, _MEMORY_BYTES, cursors.conversation_before
    )
    unread_count, unread = await one_job.unread_signals(session, job_id, _LATEST)
    story = {
        "now": now.isoformat(),
        "job": job,
        "warnings": await _warnings(session, job, due=record.run_at <= now),
        "errors": [document(error) for error in await one_job.errors(session, job_id, turn)],
        "journal": [document(row) for row in journal[-_LATEST:]],
        "turn": shown,
        "aftermath": document(await one_job.aftermath(session, job_id, shown)),
        "turns": turns,
        "timers": [document(timer) for timer in await one_job.timers(session, job_id)],
        "signals": [document(signal) for signal in await one_job.signals(session, job_id, _LATEST)],
        "unread_signals": [document(signal) for signal in unread],
        "unread_signal_count": unread_count,
        "children": await one_job.children(session, job_id),
        "actions": [document(action) for action in await one_job.actions(session, job_id, _LATEST)],
        "approvals": [document(call) for call in await approvals.still_open(session, job_id)],
        "spending": (spent := await spending.so_far(session, job_id)) and document(spent),
        "conversation": [line for memory in memories for line in _said(memory)],
        "next_journal_before": journal[1].position if len(journal) > _LATEST else None,
        "next_turns_before": await one_job.next_turns_before(session, job_id, _LATEST_TURNS, cursors.turns_before),
        "next_conversation_before": memories[0].id if memories and memories[0].has_earlier else None,
    }
    return story | {"timeline": timeline(story, past, started_at)}


async def _warnings(session: Session, job: Document, *, due: bool) -> list[str]:
    found = [job["warning"]] if job["warning"] else []
    if job["abandoned"] or job["overdue_since"]:
        found.append(jobs.stuck_warning(StuckJob(job["id"], job["name"], job["worker"], job["abandoned"])))
    if job["state"] == "running":
        found += map(jobs.hung_warning, await hangs.current(session, 1, job["id"]))
    if job["fits_no_worker"]:
        found.append(f"No live worker fits this job. {job['reason']}. Start a worker of that release.")
    elif due and job["state"] in ("pending", "waiting"):
        unserved = await queue.unserved(session, timedelta())
        found += [jobs.unserved_warning(row) for row in unserved if row.name == job["name"]]
    return found


def _said(memory: one_job.MemoryRow) -> Iterator[Document]:
    """A memory is the app's own data, and is shown only if it has a list `said` of roles and texts."""
    data = json.loads(memory.data)
    said = data.get("said") if isinstance(data, dict) else None
    for line in said if isinstance(said, list) else ():
        if isinstance(line, dict) and isinstance(text := line.get("text"), str):
            more = len(text) - _LONGEST_SAYING
            yield {
                "turn": memory.turn,
                "at": memory.at.isoformat(),
                "role": str(line.get("role", "")),
                "name": str(line.get("name") or "") or None,
                "text": text[:_LONGEST_SAYING] + (f"… ({counted(more, 'more character')})" if more > 0 else ""),
            }
