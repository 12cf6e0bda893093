"""Which move follows an attempt. Pure, so that it can be worked out again after a conflict."""

import random
from datetime import timedelta
from typing import Any

from elements_cron.jobs.declaring.options import JobOptions
from elements_cron.jobs.errors import Suspension, is_final
from elements_cron.jobs.timer import instant, timers_of
from elements_cron.runtime.runs.ending import Ending
from elements_cron.store.jobs.attempts import ClaimedJob, Outcome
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
    outcome: Outcome = {"id": job.id, "token": token, "revision": job.revision, "move": Move.SUCCEED, "keep": keep}
    if ending.status == "waiting" and isinstance(wait := ending.exception, Suspension):
        outcome.update({"move": Move.SLEEP, "run_at": wait.until.isoformat(), "reason": wait.reason})
        outcome["affinity"] = worker_id if wait.affinity else None
    elif ending.status == "interrupted" and not ending.died:
        outcome["move"] = Move.HAND_BACK
    elif ending.status != "succeeded":
        outcome.update({"failure": "lost" if ending.died else ending.status, "error": ending.error})
        outcome["keep"] = keep * FAILURES_STAY_LONGER
        if job.attempts >= options.max_attempts or is_final(ending.exception):
            outcome.update({"move": Move.FAIL, "gave_up": True})
        else:
            outcome.update({"move": Move.BACK_OFF, "gave_up": False})
            outcome["delay"] = backoff_seconds(options.backoff, job.attempts)
    if job.recurrence:
        try:
            _carry_on(job.recurrence, outcome)
        except (ValueError, OverflowError) as error:  # A zone that this machine lacks must not stop the worker.
            outcome.update({"move": Move.FAIL, "failure": "failed", "gave_up": True})
            outcome.update({"error": f"{_UNREADABLE}\n{error}", "keep": keep * FAILURES_STAY_LONGER})
    return outcome


def _carry_on(recurrence: dict[str, Any], outcome: Outcome) -> None:
    """A one-off job that was replaced starts afresh at once. A recurring job first finishes its turn."""
    if recurrence["timer"] or recurrence["timers"] or recurrence["listens"]:
        if outcome["move"] in (Move.SUCCEED, Move.FAIL):
            _end_turn(recurrence, outcome)
    elif recurrence["replacement"]:
        outcome["move"] = Move.RESTART


def _end_turn(recurrence: dict[str, Any], outcome: Outcome) -> None:
    """Leaves the outcome as it is if nothing will begin another turn."""
    change, spec, timers = recurrence["replacement"], recurrence["timer"], timers_of(recurrence)
    unnamed = timers.pop(None, None)
    named = {name: timer.due or NEVER for name, timer in timers.items()}
    due = (unnamed and unnamed.due) or NEVER
    tick = unnamed.tick_put_off_to(due) if unnamed else None
    otherwise_goes_on = bool(recurrence["listens"]) or min(named.values(), default=NEVER) < NEVER
    if change and change["timer"] and change["timer"] != spec:
        outcome["rearms"] = True
        if (tick or due) <= instant(change["since"] or change["at"]):  # It passed before the change, so it is owed.
            due, tick = tick or due, None
        else:
            due, tick = instant(change["run_at"]), instant(change["tick"]) if change.get("tick") else None
    elif change and not otherwise_goes_on and (due == NEVER or (not change["timer"] and spec["max_fires"] == 1)):
        outcome["move"] = Move.RESTART
        return
    if due < NEVER or otherwise_goes_on:
        outcome.update({"move": Move.END_TURN, "timer_due": due.isoformat()})
        outcome["timer_tick"] = tick.isoformat() if tick else None
        if named:
            outcome["timers"] = {name: recurrence["timers"][name] | {"due": named[name].isoformat()} for name in named}
