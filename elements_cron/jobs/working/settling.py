"""Which move follows an attempt. Pure, so that it can be worked out again after a conflict."""

import random
from datetime import timedelta

from elements_cron.jobs.declaring.options import JobOptions
from elements_cron.jobs.errors import Suspension, is_final
from elements_cron.jobs.timer import Timer, instant, timers_of
from elements_cron.jobs.working.accounting import other_ticks
from elements_cron.runtime.runs.ending import Ending
from elements_cron.store.jobs.attempts import NO_HISTORY, ClaimedJob, Details, History, Outcome
from elements_cron.store.jobs.phases import NEVER, Move
from elements_cron.store.pruning import FAILURES_STAY_LONGER

_LONGEST_BACKOFF = 3600.0
_UNREADABLE = "This worker can't work out the timer's next wake-up. Update its elements_cron and tzdata, then retry."


def backoff_seconds(first: timedelta, attempt: int) -> float:
    base = first.total_seconds()
    return min(base * 2.0 ** min(attempt - 1, 64), max(base, _LONGEST_BACKOFF)) * random.uniform(1, 1.25)


def settle(
    job: ClaimedJob, token: str, ending: Ending, options: JobOptions, retention: timedelta, worker_id: str
) -> Outcome:
    keep = (retention if options.retention is None else options.retention).total_seconds()
    outcome: Outcome = {"token": token, "revision": job.revision, "move": Move.SUCCEED, "keep": keep}
    if ending.status == "waiting" and isinstance(wait := ending.exception, Suspension):
        outcome.update({"move": Move.SLEEP, "run_at": wait.until.isoformat(), "reason": wait.reason})
        outcome["affinity"] = worker_id if wait.affinity else None
    elif ending.status == "interrupted" and not ending.died:
        outcome["move"] = Move.HAND_BACK
    elif ending.status != "succeeded":
        gave_up = job.attempts >= options.max_attempts or is_final(ending.exception)
        outcome.update({"move": Move.FAIL if gave_up else Move.BACK_OFF, "keep": keep * FAILURES_STAY_LONGER})
        outcome["details"] = {"failure": "lost" if ending.died else ending.status, "gave_up": gave_up}
        outcome["error"] = ending.error
        if not gave_up:
            outcome["delay"] = backoff_seconds(options.backoff, job.attempts)
    if job.history is not NO_HISTORY:
        details = outcome.setdefault("details", {})
        try:
            outcome["move"] = _carry_on(job.history, outcome["move"], details, keep * FAILURES_STAY_LONGER)
        except (ValueError, OverflowError) as error:  # A zone that this machine lacks must not stop the worker.
            details.update({"failure": "failed", "gave_up": True})
            outcome.update({"move": Move.FAIL, "error": f"{_UNREADABLE}\n{error}", "keep": keep * FAILURES_STAY_LONGER})
    return outcome


def _carry_on(history: History, move: Move, details: Details, keep_missed: float) -> Move:
    """A one-off job that was replaced starts afresh at once. A recurring job first finishes its turn."""
    recurs = bool(history.timers or history.listens or history.owes or "retried" in (history.wake or ()))
    if history.replacement and not recurs:
        move = Move.RESTART
    if move in (Move.SUCCEED, Move.FAIL, Move.RESTART) and (recurs or history.version):
        details["ends_turn"] = True
        details.update(other_ticks(history, keep_missed))
        return _after_turn(history, move, details) if recurs else move
    return move


def _after_turn(history: History, move: Move, details: Details) -> Move:
    """Leaves the move as it is if nothing will begin another turn."""
    change, timers = history.replacement, timers_of(history)
    unnamed = timers.pop("", None)
    owes = history.owes or "next_owed" in details
    others_go_on = owes or bool(history.listens) or any(timer.due != NEVER for timer in timers.values())
    if change and change["timer"] and (change["since"] or change["timer"] != (unnamed and unnamed.spec)):
        owed = unnamed and (unnamed.tick or unnamed.due)
        if owed and owed <= instant(change["since"] or change["at"]):  # It passed before the change.
            details["owed_from"] = owed.isoformat()
        tick = instant(change["tick"]) if change.get("tick") else None
        unnamed = Timer(change["timer"], instant(change["at"]), due=instant(change["run_at"]), tick=tick)
    elif change and not change["timer"] and not others_go_on and unnamed and unnamed.spec["max_fires"] == 1:
        return Move.RESTART  # Or it would run at the one-shot's time as well as at its new one.
    if not others_go_on and (not unnamed or unnamed.due == NEVER):
        return Move.RESTART if change else move
    details["timers"] = [timer.as_stored(name) for name, timer in (timers | {"": unnamed}).items() if timer]
    return Move.END_TURN
