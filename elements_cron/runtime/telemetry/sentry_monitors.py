"""A task's check-ins with Sentry, within what its monitors accept."""

import math
import re
import time
from collections.abc import Awaitable
from contextlib import suppress
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any

from cronsim import CronSim, CronSimError
from sentry_sdk.crons import capture_checkin

from elements_cron.runtime.runs.ending import Ending
from elements_cron.runtime.telemetry.subject import Monitor
from elements_cron.schedule import crontab_of, interval_of, latest_tick

_MINUTE = timedelta(minutes=1)
_LONGEST_SLUG = 50
# A task may wait a minute in line before it starts.
_MARGIN = 2 * _MINUTE
# Past these Sentry rejects the whole monitor.
_LONGEST_MARGIN, _LONGEST_RUN = timedelta(days=28), timedelta(days=7)


class CheckIns:
    """Sentry drops a monitor's seventh check-in in a minute, and a run whose end it dropped would time out.

    So each status is sent once a minute, and a task that ticks more often than that tells only of its ends.
    """

    def __init__(self) -> None:
        self._last_minutes: dict[tuple[str, str], datetime] = {}

    async def around(self, name: str, monitor: Monitor, run: Awaitable[Ending]) -> Ending:
        slug, config, started = _slug(name), _config(monitor), time.monotonic()
        check_in = None
        if not _is_frequent(monitor) and self._is_first(slug, "in_progress", monitor.now):
            check_in = capture_checkin(slug, status="in_progress", monitor_config=config)
        ending = await run
        status, seconds = "ok" if ending.status == "succeeded" else "error", time.monotonic() - started
        if self._is_first(slug, status, monitor.now + timedelta(seconds=seconds)) or check_in:
            capture_checkin(slug, check_in, status, duration=seconds, monitor_config=config)
        return ending

    def _is_first(self, slug: str, status: str, now: datetime) -> bool:
        last, self._last_minutes[slug, status] = self._last_minutes.get((slug, status)), _minute_of(now)
        return last != _minute_of(now)


def _minute_of(instant: datetime) -> datetime:
    return instant.replace(second=0, microsecond=0)


def _is_frequent(monitor: Monitor) -> bool:
    last, following = latest_tick(monitor.schedule, monitor.now), monitor.schedule.next_after(monitor.now)
    return last is not None and following is not None and following - last < _MINUTE


def _slug(name: str) -> str:
    """Where more than case and spaces would be lost, a digest keeps two names apart."""
    slug = name.lower().replace(" ", "-")
    if re.fullmatch(r"[a-z][a-z0-9_-]*", slug) and len(slug) <= _LONGEST_SLUG:
        return slug
    words = "-".join(re.findall(r"[a-z0-9_]+", slug)) or "task"
    return f"{words[: _LONGEST_SLUG - 9]}-{sha256(name.encode()).hexdigest()[:8]}"


def _config(monitor: Monitor) -> Any:
    """None if the schedule has ended."""
    schedule, this_minute = monitor.schedule, _minute_of(monitor.now)
    if not (following := schedule.next_after(this_minute + _MINUTE - timedelta.resolution)):
        return None
    config: dict[str, object] = {
        "timezone": schedule.zone.key,
        "checkin_margin": math.ceil(min(_MARGIN + (monitor.jitter or timedelta(0)), _LONGEST_MARGIN) / _MINUTE),
        # Left out, it would be 30 minutes.
        "max_runtime": math.ceil(min(monitor.timeout or _LONGEST_RUN, _LONGEST_RUN) / _MINUTE),
    }
    if crontab := crontab_of(schedule) or _line_as_written(monitor, following):
        return config | {"schedule": {"type": "crontab", "value": crontab}}
    if not (interval := interval_of(schedule)) or interval % _MINUTE:
        # Each check-in sets the monitor anew, so it need know only the next tick. UTC keeps clock changes out of it.
        interval, config["timezone"] = following - this_minute, "UTC"
    return config | {"schedule": {"type": "interval", "value": interval // _MINUTE, "unit": "minute"}}


def _line_as_written(monitor: Monitor, following: datetime) -> str | None:
    """Sentry reads five fields with cronsim, which knows the likes of L and 1#1."""
    with suppress(CronSimError):
        if len(monitor.when.split()) == 5:
            ticks = CronSim(monitor.when, monitor.now.astimezone(monitor.schedule.zone))
            return monitor.when if next(ticks, None) == following else None
    return None
