"""Showing runs to OpenTelemetry and Sentry, in an app that has set them up."""

import sys
from collections.abc import Awaitable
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
        self._sentry = None
        if hasattr(sys.modules.get("sentry_sdk"), "isolation_scope"):  # Which came with its version 2.
            from elements_cron.runtime.telemetry import sentry, sentry_monitors

            self._sentry = partial(sentry.around, sentry_monitors.CheckIns())
            self.observers.append(sentry.observe)
        self.has_sentry = self._sentry is not None
        self.in_use = self.has_sentry or self.tracing is not None

    def traceparent(self) -> str | None:
        return self.tracing.traceparent() if self.tracing else None

    def around(self, subject: Subject, run: Awaitable[Ending]) -> Awaitable[Ending]:
        """`run` must not have started, and is awaited in the caller's own asyncio task."""
        if self._sentry:
            run = self._sentry(subject, run)
        if self.tracing:
            run = self.tracing.around(subject, run)
        return run
