"""A job's recurring timers, and the wake-up that one of them gives a turn."""

import logging
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Any

from elements_cron.runtime.catching_up import MOST_CAUGHT_UP, runs_all
from elements_cron.runtime.jitter import jittered
from elements_cron.schedule import Schedule, caveat, count_ticks, describe_duration, latest_tick, parse_schedule
from elements_cron.store.jobs.attempts import History, StoredTimer
from elements_cron.store.jobs.phases import NEVER

log = logging.getLogger("elements_cron")

Spec = dict[str, Any]

_MOMENT = timedelta(microseconds=1)
# A turn asks several times, and a long backlog is counted a day at a time.
_count_ticks = lru_cache(maxsize=256)(count_ticks)


@dataclass(frozen=True, slots=True)
class Wake:
    """Why this turn is running. The same through all of the turn's retries and waits."""

    reason: str | None
    scheduled_at: datetime
    number: int
    idempotency_key: str
    name: str | None = None


@dataclass(frozen=True, slots=True)
class TimerRecord:
    """A timer that will fire again. `fires` is how often it has."""

    name: str | None
    reason: str | None
    description: str
    next_at: datetime
    fires: int
    max_fires: int | None


def spec_of(when: Schedule | timedelta, reason: str | None = None, max_fires: int | None = None) -> Spec:
    """The stored form. Arming with an equal one changes nothing."""
    if isinstance(when, timedelta):
        description, seconds = f"every {describe_duration(when)}", when.total_seconds()
    else:
        description, seconds = when.describe(), None
    return {"description": description, "seconds": seconds, "reason": reason, "max_fires": max_fires}


def has_ended(spec: Spec) -> str:
    return f"The schedule {spec['description']!r} has ended, so it would never wake the job. Give a later one."


@lru_cache(maxsize=1000)
def warn_of_caveat(job_name: str, schedule: Schedule) -> None:
    """Once in a process, although every turn may arm the timer again."""
    if warning := caveat(schedule):
        log.warning("Job %r: %s", job_name, warning)


def instant(text: str) -> datetime:
    return datetime.fromisoformat(text).astimezone(UTC)


@dataclass(frozen=True, slots=True)
class Timer:
    """An interval counts from `armed_at`, so it never drifts. `due` is None until it has been worked out.

    If jitter has put `due` off, `tick` is the instant that the schedule itself gave.
    """

    spec: Spec
    armed_at: datetime
    fires: int = 0
    due: datetime | None = None
    tick: datetime | None = None

    def as_stored(self, name: str) -> StoredTimer:
        due, tick = (at.isoformat() if at else None for at in (self.due, self.tick))
        return StoredTimer(
            name=name, spec=self.spec, armed_at=self.armed_at.isoformat(), fires=self.fires, due=due, tick=tick
        )

    @property
    def zone(self) -> tzinfo:
        return UTC if isinstance(when := self._when, timedelta) else when.zone

    def next_start(self, fired_for: datetime | None) -> datetime:
        """When it next fires, jitter included. `NEVER` once it has ended."""
        if self.spec["max_fires"] and self.fires >= self.spec["max_fires"]:
            return NEVER
        tick = self.tick_after(fired_for or self.armed_at)
        return self._start_of(tick) if tick else NEVER

    def tick_after(self, after: datetime) -> datetime | None:
        after, when = max(self.armed_at, after), self._when
        if isinstance(when, timedelta):
            return self.armed_at + ((after - self.armed_at) // when + 1) * when
        return when.next_after(after)

    def tick_before(self, tick: datetime) -> datetime | None:
        when = self._when
        earlier = tick - when if isinstance(when, timedelta) else latest_tick(when, tick - _MOMENT)
        return earlier if earlier and earlier > self.armed_at else None

    def count(self, first: datetime, last: datetime) -> int:
        """How many ticks there are from one to another, both included."""
        after, when = max(self.armed_at, first), self._when
        if last <= after:
            return 1
        return 1 + ((last - after) // when if isinstance(when, timedelta) else _count_ticks(when, after, last))

    def runs_all(self, catch_up: str | None) -> bool:
        return runs_all(catch_up, self._when)

    def latest(self, now: datetime) -> datetime | None:
        """The last of its ticks whose start has come."""
        if isinstance(when := self._when, timedelta):
            tick: datetime | None = self.armed_at + (now - self.armed_at) // when * when
        elif (tick := latest_tick(when, now)) and self._start_of(tick) > now:
            tick = latest_tick(when, tick.astimezone(UTC) - _MOMENT)
        return tick.astimezone(UTC) if tick and tick > self.armed_at else None

    def tick_put_off_to(self, start: datetime) -> datetime | None:
        """The tick that jitter has put off until `start`. None if the timer has no jitter."""
        return self.latest(start) if "jitter" in self.spec and start < NEVER else None

    @property
    def _when(self) -> Schedule | timedelta:
        seconds = self.spec["seconds"]
        return timedelta(seconds=seconds) if seconds else parse_schedule(self.spec["description"])

    def _start_of(self, tick: datetime) -> datetime:
        if jitter := self.spec.get("jitter"):
            schedule = parse_schedule(self.spec["description"])
            tick = jittered(schedule, tick, timedelta(seconds=jitter), self.spec["seed"])
        return tick.astimezone(UTC)


def timer_of(wake: dict[str, Any]) -> Timer:
    return Timer(wake["timer"], instant(wake["armed_at"]))


def overdue_ticks(wake: dict[str, Any]) -> tuple[datetime, datetime]:
    """The first and last ticks that were due when the turn began. For a timer that was replaced, none after `until`."""
    timer, due = timer_of(wake), instant(wake["due"])
    # With jitter, `due` lies after the tick that it stands for.
    first = timer.tick_put_off_to(due) or due
    return first, max(first, timer.latest(instant(wake.get("until") or wake["at"])) or first)


def fired_for(wake: dict[str, Any]) -> datetime:
    """The tick that the turn is for, in the timer's zone: of the overdue ones that will run, the oldest."""
    timer, (first, tick) = timer_of(wake), overdue_ticks(wake)
    if first < tick and timer.runs_all(wake.get("catch_up")):
        if timer.count(first, tick) <= MOST_CAUGHT_UP or 0 < (timer.spec["max_fires"] or 0) <= MOST_CAUGHT_UP:
            tick = first
        else:
            for _ in range(MOST_CAUGHT_UP - 1):
                tick = timer.tick_before(tick) or first
    return tick.astimezone(timer.zone)


def tick_with_past_fields(history: History) -> datetime | None:
    """The turn's tick, if the job's fields have been replaced and those of that time must be looked up."""
    return fired_for(history.wake) if history.has_past_fields and history.wake and "timer" in history.wake else None


def timers_of(history: History) -> dict[str, Timer]:
    """By name, which is empty for the one that has none. Each has its next start after the turn that is under way."""
    wake = history.wake or {}
    fired = {wake.get("name") or "": fired_for(wake).astimezone(UTC)} if "timer" in wake else {}
    timers = {}
    for row in history.timers or ():
        timer = Timer(row["spec"], instant(row["armed_at"]), row["fires"])
        if row.get("stopped"):
            due, tick = NEVER, None
        elif row["due"]:
            due, tick = instant(row["due"]), instant(row["tick"]) if row["tick"] else None
        else:
            due = timer.next_start(fired.get(row["name"]))
            tick = timer.tick_put_off_to(due)
        timers[row["name"]] = replace(timer, due=due, tick=tick)
    return timers
