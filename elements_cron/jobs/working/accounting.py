"""When a timer has several overdue ticks: which were missed before this turn's, and which is owed next. Pure."""

from datetime import UTC
from typing import Any

from elements_cron.jobs.timer import fired_for, instant, overdue_ticks, timer_of
from elements_cron.runtime.catching_up import MOST_CAUGHT_UP
from elements_cron.store.jobs.attempts import Details, History


def other_ticks(history: History, keep: float) -> Details:
    """`keep` is for how many seconds a record of missed ones is kept."""
    details: Details = {}
    if not (wake := history.wake) or "timer" not in wake or wake.get("accounted"):
        return details
    timer, first, tick = timer_of(wake), overdue_ticks(wake)[0], fired_for(wake).astimezone(UTC)
    if first < tick and timer.spec["max_fires"] != 1:  # A one-shot that fires late has missed nothing.
        last = timer.tick_before(tick) or first
        which = f"last {MOST_CAUGHT_UP:,} are" if timer.runs_all(wake.get("catch_up")) else "latest is"
        details["missed"] = {
            "due": first.isoformat(),
            "until": last.isoformat(),
            "count": timer.count(first, last),
            "why": f"Wake-ups were missed in an outage, a pause or a long turn, and only the {which} caught up.",
            "keep": keep,
        }
    if "until" in wake and _goes_on(wake, history):
        following = timer.tick_after(tick)
        if following and following <= instant(wake["until"]):
            details["next_owed"] = following.isoformat()
    return details


def _goes_on(wake: dict[str, Any], history: History) -> bool:
    """A stretch of owed ticks ends early if its timer is spent, or if the timer of that name was ended."""
    if (max_fires := wake["timer"]["max_fires"]) and wake["number"] >= max_fires:
        return False
    own = next((timer for timer in history.timers or () if timer["name"] == (wake.get("name") or "")), None)
    return "retried" in wake or bool(own and not own.get("stopped"))
