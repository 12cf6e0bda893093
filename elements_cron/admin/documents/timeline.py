"""What happened in one turn of a job, in the order in which it did. Pure."""

from collections.abc import Iterator
from datetime import UTC, datetime

from elements_cron.admin.documents import Document
from elements_cron.admin.documents.wording import counted, fields, gist, never, wall_time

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
    "approve": "A call approved",
    "deny": "A call denied",
    "cancel": "Cancelled",
    "dismiss": "Dismissed",
    "run": "Brought forward",
    "stop": "Timer stopped",
}


def timeline(story: Document, past: Document | None, started_at: datetime | None) -> list[Document]:
    """`past` is the turn, if it is over, and `started_at` the start of the job's latest attempt."""
    events = [*_attempts(story, past, started_at), *_outside_events(story, past), *_entries(story, past)]
    # An entry that release 0.1.0 wrote has no time, and stays near the start.
    return sorted(events, key=lambda event: max(event["at"] or "", story["job"]["created_at"]))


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
    # A job that was cancelled in a wait goes back to it when it is retried, and only then starts another attempt.
    cut_short = {
        _utc(action["detail"]["started_at"]): action["detail"]
        for action in reversed(story["actions"])
        if action["action"] == "revive" and action["turn"] == story["turn"]
    }
    for at, cut in cut_short.items():
        what, where = f"Attempt {cut['attempt']}", f"on {cut['worker']}"
        yield _event("attempt", what, at, _utc(cut["ended_at"]), status="cancelled", detail=where)
    is_told = started_at and started_at.isoformat() in {*cut_short, *(row["started_at"] for row in story["errors"])}
    if not past and started_at and not is_told and job["all_attempts"] > number and job["state"] != "pending":
        # After a wait, the same attempt goes on, perhaps on another worker.
        began, last_failure = started_at.isoformat(), story["errors"][-1]["failed_at"] if number else ""
        resumed = any(
            row["kind"] not in ("step", "once") and last_failure < (row["started_at"] or "") < began for row in journal
        )
        what = f"Attempt {job['all_attempts']}{' went on' if resumed else ''}"
        status = None if job["state"] == "waiting" else job["state"]
        yield _event("attempt", what, began, job["finished_at"], status=status, detail=f"on {job['worker']}")


def _utc(instant: str) -> str:
    return datetime.fromisoformat(instant).astimezone(UTC).isoformat()


def _entries(story: Document, past: Document | None) -> Iterator[Document]:
    turn = past or story["job"]
    lived_until = turn["finished_at"] or story["now"]
    ending = turn["finished_at"] and turn["status" if past else "state"]
    for row in story["journal"]:
        what = _ENTRY_WORDS.get(row["kind"], "{}").format(row["name"])
        ended_at = row["finished_at"] or row["until"]
        if row["kind"] == "step":
            status = "failed" if row["status"] == "retrying" and ending else row["status"]
            tries = [counted(row["attempts"], "attempt")] * (row["attempts"] > 1 or bool(row["error"]))
            detail = ". ".join([*tries, *([gist(row["error"])] if row["error"] else [])]) or None
            yield _event("step", what, row["started_at"], ended_at, status=status, detail=detail)
        # A wait for a time is saved with the instant at which it will end.
        elif row["status"] != "waiting" and (row["kind"] != "wait" or ended_at <= lived_until):
            status = "failed" if row["status"] == "failed" else "succeeded"
            yield _event(row["kind"], what, row["started_at"], ended_at, status=status, detail=_taken(row))
        else:
            status = "waiting" if not ending else "cancelled" if ending == "cancelled" else "unfinished"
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
            what = f"Signal {signal['name']} sent" + (f" by {signal['by']}" if signal["by"] else "")
            unread = None if signal["taken_at"] else "unread"
            yield _event("sent", what, signal["sent_at"], status=unread, detail=data)
    for action in story["actions"]:
        is_its_own = action["turn"] == story["turn"] or (action["turn"] is None and belongs(action["at"]))
        if is_its_own and action["action"] != "revive":
            what = f"{_ACTION_WORDS[action['action']]} by {action['by'] or 'somebody'}"
            timer = (action["detail"] or {}).get("timer") or None
            yield _event(action["action"].split()[0], what, action["at"], detail=timer)
