"""Telling the log, the metrics and the user's hooks that a run has finished."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from elements_cron.runtime.containment.hooks import HookCalls
from elements_cron.runtime.runs.background import Background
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

    def announce(self, run: FinishedRun) -> None:
        log.log(
            _LEVELS.get(run.status, logging.ERROR),
            "%s %r (%s) %s%s%s",
            run.kind.capitalize(),
            run.name,
            f"id {run.id}" if run.kind == "job" else f"tick {run.scheduled_at.isoformat()}",
            run.status.replace("_", " "),
            ", and will run again" if run.will_retry else "",
            f": {run.error}" if run.error else ".",
            extra={"elements_run": {"kind": run.kind, "id": run.id, "name": run.name, "status": run.status}},
        )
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
