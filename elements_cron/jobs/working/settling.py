"""Which move follows an attempt. Pure, so that it can be worked out again after a conflict."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from elements_cron.jobs.declaring.options import JobOptions
from elements_cron.jobs.errors import Mismatch, NewerJob, Suspension, is_final
from elements_cron.jobs.timer import Timer, instant, tick_with_past_fields, timers_of
from elements_cron.jobs.working.accounting import other_ticks
from elements_cron.runtime.runs.ending import LEASE_LOST, Ending
from elements_cron.store.jobs.attempts import NO_HISTORY, ClaimedJob, Details, History, Outcome, Standing
from elements_cron.store.jobs.phases import NEVER, Move
from elements_cron.store.pruning import FAILURES_STAY_LONGER

_UNREADABLE = "This worker can't work out the timer's next wake-up. Update its elements_cron and tzdata, then retry."


class Circumstances(NamedTuple):
    """What is known of an attempt that has not succeeded, besides its ending.

    `delay` is a step's backoff, or how long a suspect is put off. `causes` are the positions of the failed steps that
    led to its error. `is_spent` says that the error is such a step's own, so that another attempt would only replay it.
    """

    has_advanced: bool = False
    delay: timedelta | None = None
    causes: Sequence[int] = ()
    is_spent: bool = False
    handler: str | None = None
    shape: str = ""


_ORDINARY = Circumstances()


def settle(
    job: ClaimedJob,
    token: str,
    ending: Ending,
    options: JobOptions,
    retention: timedelta,
    worker_id: str,
    circumstances: Circumstances = _ORDINARY,
) -> Outcome:
    keep = (retention if options.retention is None else options.retention).total_seconds()
    outcome: Outcome = {"token": token, "revision": job.revision, "move": Move.SUCCEED, "keep": keep}
    if ending.status == "waiting" and isinstance(wait := ending.exception, Suspension):
        outcome.update({"move": Move.SLEEP, "run_at": wait.until.isoformat(), "reason": wait.reason})
        outcome["affinity"] = worker_id if wait.affinity else None
    elif ending.status == "waiting" and isinstance(ending.exception, NewerJob):
        outcome.update({"move": Move.LEAVE, "reason": str(ending.exception)})
        standing: Standing = {**_cleared(job, circumstances), "obstacle": "older class"}
        outcome["details"] = {"shape": circumstances.shape, "standing": standing}
    elif ending.status == "interrupted" and not ending.died:
        outcome["move"] = Move.HAND_BACK
        if circumstances.delay:
            outcome["delay"] = circumstances.delay.total_seconds()
    elif ending.status != "succeeded":
        outcome.update({"keep": keep * FAILURES_STAY_LONGER, "error": ending.error})
        _settle_failure(outcome, job, ending, options, circumstances)
    if job.history is not NO_HISTORY:
        details = outcome.setdefault("details", {})
        if job.history.standing and outcome["move"] == Move.SLEEP:
            details["standing"] = _cleared(job, circumstances)
        try:
            outcome["move"] = _carry_on(job.history, outcome["move"], details, keep * FAILURES_STAY_LONGER)
        except (ValueError, OverflowError) as error:  # A zone that this machine lacks must not stop the worker.
            details.update({"failure": "failed", "gave_up": True})
            outcome.update({"move": Move.FAIL, "error": f"{_UNREADABLE}\n{error}", "keep": keep * FAILURES_STAY_LONGER})
    # A job that was replaced meanwhile starts afresh, and so has not failed.
    if circumstances.handler and (details := outcome.get("details", {})).get("gave_up"):
        details.setdefault("standing", _cleared(job, circumstances))
        if outcome["move"] != Move.RESTART or details.get("ends_turn"):
            details["handler"] = circumstances.handler
            with suppress(ValueError, OverflowError):  # The timer can't be read, as above.
                if tick := tick_with_past_fields(job.history):
                    details["tick"] = tick.isoformat()
    return outcome


def _cleared(job: ClaimedJob, circumstances: Circumstances) -> Standing:
    """The turn's count of failures before this attempt. It starts again from 0 if the attempt has saved anything."""
    earlier = 0 if circumstances.has_advanced else (job.history.standing or {}).get("failures", 0)
    return {"failures": earlier, "suspect": False}


def _settle_failure(
    outcome: Outcome, job: ClaimedJob, ending: Ending, options: JobOptions, circumstances: Circumstances
) -> None:
    standing = _cleared(job, circumstances)
    details: Details = {"failure": "lost" if ending.died else ending.status, "gave_up": False, "standing": standing}
    outcome["details"], standing["suspect"] = details, ending.died
    if ending.died and not _is_sole_suspect(job, ending):
        outcome.update({"move": Move.BACK_OFF, "delay": 0})
    elif circumstances.delay is not None:
        outcome.update({"move": Move.BACK_OFF, "delay": circumstances.delay.total_seconds()})
    else:
        standing["failures"] += 1
        if standing["failures"] < options.max_attempts and not (circumstances.is_spent or is_final(ending.exception)):
            delay = options.backoff.after(standing["failures"], ending.exception or RuntimeError(ending.error))
            outcome.update({"move": Move.BACK_OFF, "delay": delay.total_seconds()})
            return
        outcome["move"], details["gave_up"] = Move.FAIL, True
        if isinstance(ending.exception, Mismatch):
            standing["obstacle"] = "mismatch"
        elif circumstances.causes:
            details["causes"] = list(circumstances.causes)


def _is_sole_suspect(job: ClaimedJob, ending: Ending) -> bool:
    """Whether a death counts against this job: it ran alone on its worker, or as the only suspect (suspects.py)."""
    standing = job.history.standing or {}
    if ending is LEASE_LOST:
        return standing.get("suspect", False)
    return standing.get("on_trial", False) or not standing.get("accompanied", False)


def _carry_on(history: History, move: Move, details: Details, keep_missed: float) -> Move:
    """The move, once replacements and timers are allowed for.

    A one-off job that was replaced starts afresh at once. A recurring job first finishes its turn.
    """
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
