"""All that is known of one job, and the same in the order in which it happened."""

import json
from collections.abc import Iterator
from datetime import datetime, timedelta

from elements_cron.admin.documents import Document, document, jobs
from elements_cron.admin.documents.wording import counted, fields, gist, never, wall_time
from elements_cron.errors import NotFound
from elements_cron.jobs.finding.directory import existing_job, no_such_job
from elements_cron.store import hangs
from elements_cron.store.reports import one_job, queue
from elements_cron.store.reports.queue import StuckJob
from elements_cron.store.session import Session, read_clock

_LATEST = 50
_LATEST_TURNS = 20
_LATEST_MEMORIES = 100
_MEMORY_BYTES = 1_000_000
_LONGEST_SAYING = 10_000
_ENTRY_WORDS = {
    "step": "Step {}",
    "wait": "Wait",
    "signal": "Wait for the signal {}",
    "gather": "Children: {}",
    "once": "Called {}",
}
_ACTION_WORDS = {
    "retry": "Retried",
    "retry anyway": "Retried anyway",
    "retry afresh": "Retried afresh",
    "cancel": "Cancelled",
    "dismiss": "Dismissed",
}


async def job_story(session: Session, job_id: int, turn: int | None = None) -> Document:
    """The journal and the timeline are of one turn: that given, else the one under way, else the last."""
    record = await existing_job(session, job_id)
    if not (situation := (await queue.situations(session, [job_id])).get(job_id)):
        raise no_such_job(job_id)
    job, now = document(record) | document(situation), await read_clock(session)
    turns = [document(row) for row in await one_job.turns(session, job_id, turn, _LATEST_TURNS)]
    started_at = await one_job.last_start(session, job_id)
    ran = [row["number"] for row in turns if not row["missed_count"]]
    shown = turn or (ran[-1] if ran and not started_at else situation.turn)
    past = None if shown == situation.turn else next((row for row in turns if row["number"] == shown), None)
    if shown != situation.turn and not past:
        raise NotFound(f"Job {job_id} has no turn {shown}. A turn is pruned when its retention ends.")
    journal = await one_job.journal(session, job_id, shown, _LATEST)
    memories = await one_job.memories(session, job_id, turn or one_job.LAST_TURN, _LATEST_MEMORIES, _MEMORY_BYTES)
    unread_count, unread = await one_job.unread_signals(session, job_id, _LATEST)
    story = {
        "now": now.isoformat(),
        "job": job,
        "warnings": await _warnings(session, job, due=record.run_at <= now),
        "errors": [document(error) for error in await one_job.errors(session, job_id, turn)],
        "journal": [document(row) for row in journal],
        "turn": shown,
        "aftermath": document(await one_job.aftermath(session, job_id, shown)),
        "turns": turns,
        "timers": [document(timer) for timer in await one_job.timers(session, job_id)],
        "signals": [document(signal) for signal in await one_job.signals(session, job_id, _LATEST)],
        "unread_signals": [document(signal) for signal in unread],
        "unread_signal_count": unread_count,
        "children": await one_job.children(session, job_id),
        "actions": [document(action) for action in await one_job.actions(session, job_id, _LATEST)],
        "conversation": [line for memory in memories for line in _said(memory)],
    }
    events = [*_attempts(story, past, started_at), *_outside_events(story, past), *_entries(story)]
    # An entry that release 0.1.0 wrote has no time, and stays near the start.
    return story | {"timeline": sorted(events, key=lambda event: max(event["at"] or "", job["created_at"]))}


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


def _event(kind: str, what: str, at: str | None, ended_at: str | None = None, **more: str | None) -> Document:
    return {"kind": kind, "what": what, "at": at, "ended_at": ended_at, "status": None, "detail": None} | more


def _attempts(story: Document, past: Document | None, started_at: datetime | None) -> Iterator[Document]:
    job, journal, number = story["job"], story["journal"], 0
    if story["turn"] == 1:
        yield _event("enqueued", "Enqueued", job["created_at"])
    if past:
        status, detail = past["status"], past["reason"]
        yield _event(
            "turn", f"Turn {past['number']}", past["started_at"], past["finished_at"], status=status, detail=detail
        )
    for error in story["errors"]:
        if error["turn"] in (None, story["turn"]):
            number, at = error["attempt"], error["started_at"] or error["failed_at"]
            where = error["worker"] and f"on {error['worker']}"
            yield _event("attempt", f"Attempt {number}", at, error["failed_at"], status=error["status"], detail=where)
    if not past and started_at and job["all_attempts"] > number and job["state"] != "pending":
        # After a wait, the same attempt goes on, perhaps on another worker.
        began, last_failure = started_at.isoformat(), story["errors"][-1]["failed_at"] if number else ""
        resumed = any(
            row["kind"] not in ("step", "once") and last_failure < (row["started_at"] or "") < began for row in journal
        )
        what = f"Attempt {job['all_attempts']}{' went on' if resumed else ''}"
        status = None if job["state"] == "waiting" else job["state"]
        yield _event("attempt", what, began, job["finished_at"], status=status, detail=f"on {job['worker']}")


def _entries(story: Document) -> Iterator[Document]:
    for row in story["journal"]:
        what = _ENTRY_WORDS.get(row["kind"], "{}").format(row["name"])
        ended_at = row["finished_at"] or row["until"]
        if row["kind"] == "step":
            status = "failed" if row["status"] == "retrying" and story["job"]["finished_at"] else row["status"]
            tries = [counted(row["attempts"], "attempt")] * (row["attempts"] > 1 or bool(row["error"]))
            detail = ". ".join([*tries, *([gist(row["error"])] if row["error"] else [])]) or None
            yield _event("step", what, row["started_at"], ended_at, status=status, detail=detail)
        elif row["kind"] == "once" or (ended_at and ended_at <= story["now"]):
            status = "failed" if row["status"] == "failed" else "succeeded"
            yield _event(row["kind"], what, row["started_at"], ended_at, status=status, detail=_taken(row))
        else:
            status = "cancelled" if story["job"]["finished_at"] else "waiting"
            deadline = None if not row["until"] or never(row["until"]) else f"until {wall_time(row['until'])}"
            yield _event(row["kind"], what, row["started_at"], status=status, detail=deadline)


def _taken(row: Document) -> str | None:
    if isinstance(signal := row["signal"], dict):
        return str(signal["name"]) + ("" if signal["data"] is None else f": {fields(signal['data'])}")
    return signal or ("None came in time" if row["kind"] == "signal" else None)


def _outside_events(story: Document, past: Document | None) -> Iterator[Document]:
    """Signals and cancelling belong to no turn, so they go with the first one that ended after them."""
    ran = [row for row in story["turns"] if not row["missed_count"]]
    earlier = [row["finished_at"] for row in ran if row["number"] < story["turn"]]
    latest = not past or past in ran[-1:]

    def belongs(at: str) -> bool:
        return (not earlier or at > earlier[-1]) and (latest or (past is not None and at <= past["finished_at"]))

    for signal in story["signals"]:
        if belongs(signal["sent_at"]):
            data = None if signal["data"] is None else fields(signal["data"])
            unread = None if signal["taken_at"] else "unread"
            yield _event("sent", f"Signal {signal['name']} sent", signal["sent_at"], status=unread, detail=data)
    for action in story["actions"]:
        if action["turn"] == story["turn"] or (action["turn"] is None and belongs(action["at"])):
            what = _ACTION_WORDS[action["action"]]
            yield _event(action["action"].split()[0], f"{what} by {action['by'] or 'somebody'}", action["at"])
