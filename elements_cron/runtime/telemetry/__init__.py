"""Showing runs to OpenTelemetry and Sentry, in an app that has set them up."""

import sys
from collections.abc import Awaitable, Callable
from functools import partial

from elements_cron.runtime.runs.ending import Ending
from elements_cron.runtime.runs.finished import Hook
from elements_cron.runtime.telemetry.spans import Tracing
from elements_cron.runtime.telemetry.subject import Subject


class Telemetry:
    """An app that uses one of the libraries has imported it by start-up, and any other app pays nothing."""

    def __init__(self) -> None:
        self.tracing = Tracing() if "opentelemetry.trace" in sys.modules else None
        self.observers: list[Hook] = []
        # The innermost first. Each is given a run that has not started, and awaits it in the caller's own task.
        self.links: list[Callable[[Subject, Awaitable[Ending]], Awaitable[Ending]]] = []
        self.has_sentry = hasattr(sys.modules.get("sentry_sdk"), "isolation_scope")  # Which came with its version 2.
        if self.has_sentry:
            from elements_cron.runtime.telemetry import sentry, sentry_monitors

            self.links.append(partial(sentry.around, sentry_monitors.CheckIns()))
            self.observers.append(sentry.observe)
        if self.tracing:
            self.links.append(self.tracing.around)

    def traceparent(self) -> str | None:
        return self.tracing.traceparent() if self.tracing else None
