"""Telling the log, the metrics and the user's hooks that a run has finished."""

import logging
import traceback
from collections.abc import Callable
from contextvars import Context
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from elements_cron.runtime.containment.hooks import HookCalls
from elements_cron.runtime.runs.background import Background
from elements_cron.runtime.runs.ending import users_traceback
from elements_cron.store.text import storable
from elements_cron.store.ticks.runs import Run

log = logging.getLogger("elements_cron")

_LEVELS = {"succeeded": logging.DEBUG, "interrupted": logging.WARNING, "missed": logging.WARNING}


@dataclass(frozen=True, slots=True, kw_only=True)
class FinishedRun:
    """A task's run or a job's attempt. `id` is that of the row in `cron_runs` or in `jobs`."""

    kind: Literal["task", "job"]
    id: int
    name: str
    status: str
    scheduled_at: datetime
    ran_at: datetime
    duration_ms: int | None
    error: str | None
    exception: BaseException | None = field(default=None, repr=False, compare=False)
    will_retry: bool = False


Hook = Callable[[FinishedRun], object]


class Announcer:
    """`observers` are our own and are called in line. `hooks` are the user's, and nothing waits for them."""

    def __init__(self, hooks: list[Hook]) -> None:
        self.observers: list[Hook] = []
        self.workload = Background()
        self._hooks = hooks
        self._calls: list[HookCalls] = []

    def wants(self, status: str) -> bool:
        return bool(self._hooks or self.observers or log.isEnabledFor(_LEVELS.get(status, logging.ERROR)))

    def announce(self, run: FinishedRun, context: Context | None = None) -> None:
        """The log's filters and processors see the variables of `context`."""
        context.run(_log, run) if context else _log(run)
        for observer in self.observers:
            observer(run)
        # A hook may be declared at any time.
        self._calls += [HookCalls(hook, self.workload) for hook in self._hooks[len(self._calls) :]]
        for calls in self._calls:
            calls.add(run, run.name)

    def announce_rows(self, runs: list[Run]) -> None:
        """For runs that this process recorded but did not run."""
        for run in runs:
            self.announce(
                FinishedRun(
                    kind="task",
                    id=run.id,
                    name=run.name,
                    status=run.status,
                    scheduled_at=run.scheduled_at,
                    ran_at=run.ran_at,
                    duration_ms=run.duration_ms,
                    error=run.error,
                    will_retry=run.status == "interrupted",
                )
            )


def _log(run: FinishedRun) -> None:
    error, text = run.exception, run.error
    if text and "\\ud" in text:  # A lone surrogate has been escaped here. No handler could write the exception itself.
        error = None
    if error and (frames := users_traceback(error)):  # The handler prints the traceback, so the message need not.
        text = storable("".join(traceback.format_exception_only(error)).rstrip())
    log.log(
        _LEVELS.get(run.status, logging.ERROR),
        "%s %r (%s) %s%s%s",
        run.kind.capitalize(),
        run.name,
        f"id {run.id}" if run.kind == "job" else f"tick {run.scheduled_at.isoformat()}",
        run.status.replace("_", " "),
        ", and will run again" if run.will_retry else "",
        f": {text}" if text else ".",
        exc_info=(type(error), error, frames) if error else None,
        extra={"elements_run": {"kind": run.kind, "id": run.id, "name": run.name, "status": run.status}},
    )
