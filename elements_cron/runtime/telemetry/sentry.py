"""Runs in Sentry: a scope for each, an event for a failure, and check-ins. Imported only if the app uses Sentry."""

import math
import re
import time
from collections.abc import Awaitable
from datetime import timedelta
from hashlib import sha256
from typing import Any

import sentry_sdk
from sentry_sdk.crons import capture_checkin
from sentry_sdk.scope import add_global_event_processor

from elements_cron.runtime.runs.ending import Ending
from elements_cron.runtime.runs.finished import FinishedRun
from elements_cron.runtime.telemetry.subject import Monitor, Subject
from elements_cron.schedule import crontab_of, interval_of

_MINUTE = timedelta(minutes=1)
_LONGEST_SLUG = 50
# A task may wait a minute in line before it starts.
_MARGIN = 2 * _MINUTE


async def around(subject: Subject, run: Awaitable[Ending]) -> Ending:
    if not sentry_sdk.is_initialized():
        return await run
    with sentry_sdk.isolation_scope() as scope:
        scope.clear_breadcrumbs()
        scope.set_new_propagation_context()
        for key, value in {"kind": subject.kind, "name": subject.name, **subject.attributes}.items():
            scope.set_tag(f"elements.{key}", str(value))
        ending = await (_checked_in(subject.name, subject.monitor, run) if subject.monitor else run)
        if ending.error and ending.exception:
            scope.set_tag("elements.status", ending.status)
            # Only now, because Sentry's own integrations rename it after each statement.
            sentry_sdk.get_current_scope().set_transaction_name(subject.name, "task")
            # A timeout has no traceback, so those of all names would be grouped as one issue.
            sentry_sdk.capture_exception(ending.exception, fingerprint=["{{ default }}", subject.name])
        return ending


def observe(run: FinishedRun) -> None:
    """Reports a failure that raised nothing here, such as the death of another process."""
    if run.status in ("failed", "timed_out", "lost") and not run.exception:
        tags = {"kind": run.kind, "name": run.name, "status": run.status}
        tags["job_id" if run.kind == "job" else "run_id"] = str(run.id)
        sentry_sdk.capture_message(
            f"{run.kind.capitalize()} {run.name!r} {run.status}: {run.error}",
            "error",
            tags={f"elements.{key}": value for key, value in tags.items()},
            fingerprint=[run.kind, run.name, run.status],
        )


async def _checked_in(name: str, monitor: Monitor, run: Awaitable[Ending]) -> Ending:
    slug, config, started = _slug(name), _config(monitor), time.monotonic()
    check_in = capture_checkin(slug, status="in_progress", monitor_config=config)
    ending = await run
    status = "ok" if ending.status == "succeeded" else "error"
    capture_checkin(slug, check_in, status, duration=time.monotonic() - started, monitor_config=config)
    return ending


def _slug(name: str) -> str:
    """Where more than case and spaces would be lost, a digest keeps two names apart."""
    slug = name.lower().replace(" ", "-")
    if re.fullmatch(r"[a-z][a-z0-9_-]*", slug) and len(slug) <= _LONGEST_SLUG:
        return slug
    words = "-".join(re.findall(r"[a-z0-9_]+", slug)) or "task"
    return f"{words[: _LONGEST_SLUG - 9]}-{sha256(name.encode()).hexdigest()[:8]}"


def _config(monitor: Monitor) -> Any:
    """None for a schedule that Sentry can't express. Its monitor must then be made by hand."""
    config: dict[str, object] = {"timezone": monitor.schedule.zone.key}
    if crontab := crontab_of(monitor.schedule):
        config["schedule"] = {"type": "crontab", "value": crontab}
    elif (interval := interval_of(monitor.schedule)) and not interval % _MINUTE:
        config["schedule"] = {"type": "interval", "value": interval // _MINUTE, "unit": "minute"}
    else:
        return None
    config["checkin_margin"] = math.ceil((_MARGIN + (monitor.jitter or timedelta(0))) / _MINUTE)
    if monitor.timeout:
        config["max_runtime"] = math.ceil(monitor.timeout / _MINUTE)
    return config


def _unless_logged_run(event: Any, hint: Any) -> Any:
    """Sentry may make an event of each logged error, and a failed run has one already."""
    return None if hasattr(hint.get("log_record"), "elements_run") else event


add_global_event_processor(_unless_logged_run)
