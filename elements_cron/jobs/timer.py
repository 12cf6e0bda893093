"""A job's recurring timer, and the wake-up that it gives each turn. Pure."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from elements_cron.schedule import Schedule, describe_duration, latest_tick, parse_schedule

Spec = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Wake:
    """Why this turn is running. The same through all of the turn's retries and waits."""

    reason: str | None
    scheduled_at: datetime
    number: int
    idempotency_key: str


def spec_of(when: Schedule | timedelta, reason: str | None = None, max_fires: int | None = None) -> Spec:
    """The stored form. Arming with an equal one changes nothing."""
    if isinstance(when, timedelta):
        description, seconds = f"every {describe_duration(when)}", when.total_seconds()
    else:
        description, seconds = when.describe(), None
    return {"description": description, "seconds": seconds, "reason": reason, "max_fires": max_fires}


def instant(text: str) -> datetime:
    return datetime.fromisoformat(text).astimezone(UTC)


@dataclass(frozen=True, slots=True)
class Timer:
    """An interval counts from `armed_at`, so it never drifts."""

    when: Schedule | timedelta
    armed_at: datetime

    @classmethod
    def of(cls, spec: Spec, armed_at: datetime) -> Self:
        when = timedelta(seconds=spec["seconds"]) if spec["seconds"] else parse_schedule(spec["description"])
        return cls(when, armed_at)

    def next_after(self, fired_for: datetime | None) -> datetime:
        after = max(self.armed_at, fired_for or self.armed_at)
        if isinstance(self.when, timedelta):
            return self.armed_at + ((after - self.armed_at) // self.when + 1) * self.when
        return self.when.next_after(after)

    def latest(self, now: datetime) -> datetime | None:
        if isinstance(self.when, timedelta):
            tick: datetime | None = self.armed_at + (now - self.armed_at) // self.when * self.when
        else:
            tick = latest_tick(self.when, now)
        return tick if tick and tick > self.armed_at else None


def fired_for(wake: dict[str, Any]) -> datetime:
    """Overdue wake-ups fire once, as the latest of them. Given in the timer's own zone."""
    timer, due = Timer.of(wake["timer"], instant(wake["armed_at"])), instant(wake["due"])
    latest = max(due, timer.latest(instant(wake["at"])) or due)
    return latest.astimezone(UTC if isinstance(timer.when, timedelta) else timer.when.zone)
