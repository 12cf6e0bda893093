"""Runs in Sentry: a scope for each, an event for a failure, and check-ins. Imported only if the app uses Sentry."""

from collections.abc import Awaitable
from typing import Any

import sentry_sdk
from sentry_sdk.scope import add_global_event_processor

from elements_cron.runtime.runs.ending import Ending
from elements_cron.runtime.runs.finished import FinishedRun
from elements_cron.runtime.telemetry.sentry_monitors import CheckIns
from elements_cron.runtime.telemetry.sentry_privacy import without_our_values
from elements_cron.runtime.telemetry.subject import Subject


async def around(check_ins: CheckIns, subject: Subject, run: Awaitable[Ending]) -> Ending:
    if not sentry_sdk.is_initialized():
        return await run
    with sentry_sdk.isolation_scope() as scope:
        scope.clear_breadcrumbs()
        scope.set_new_propagation_context()
        for key, value in {"kind": subject.kind, "name": subject.name, **subject.attributes}.items():
            scope.set_tag(f"elements.{key}", str(value))
        ending = await (check_ins.around(subject.name, subject.monitor, run) if subject.monitor else run)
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


def _unless_logged_run(event: Any, hint: Any) -> Any:
    """Sentry may make an event of each logged error, and a failed run has one already."""
    return None if hasattr(hint.get("log_record"), "elements_run") else event


add_global_event_processor(_unless_logged_run)
add_global_event_processor(without_our_values)
