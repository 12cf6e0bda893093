"""What stands in for `self.context` in a child process."""

import json
import threading
import time
from contextvars import ContextVar
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple, NoReturn

from elements_cron.jobs.running.progress import Reading, check_reading
from elements_cron.jobs.streams.writer import event_text
from elements_cron.jobs.timer import Wake
from elements_cron.runtime.calls.calling import FORWARD
from elements_cron.runtime.runtime import State

_COPIED = ("id", "attempt", "version", "idempotency_key", "signal", "tick")
_BETWEEN_REPORTS = 0.1

# In the worker, the real context of the job whose child is calling.
IN_WORKER: ContextVar[Any] = ContextVar("elements_cron child")


def copy_of(context: object) -> dict[str, object]:
    copied = {name: getattr(context, name) for name in _COPIED}
    if tick := copied["tick"]:  # The lifespan's state stays in the worker.
        copied["tick"] = replace(tick, state=State())
    return copied


class ChildContext:
    # Always false here, since a child whose attempt should stop is killed.
    cancelled = False

    def __init__(self, copied: dict[str, object]) -> None:
        vars(self).update(copied)
        self._unsent: Reading | None = None
        self._send_at = 0.0
        self._timer: threading.Timer | None = None
        self._lock = threading.RLock()

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"With process=True, self.context has no {name!r}. It has {', '.join(_COPIED)}, now, cancelled, "
            "progress_sync and emit_sync. The lifespan's state stays in the worker, so make what the job needs "
            "in its module."
        )

    @property
    def now(self) -> datetime:
        now: datetime = FORWARD[0](_now)
        return now

    def progress_sync(self, done: float, total: float | None = None, note: str | None = None) -> None:
        """A tight loop must not wait for the worker each time, so only the latest report is sent, a moment later."""
        check_reading(done, total)
        with self._lock:
            self._unsent = done, total, None if note is None else str(note)
            if (wait := self._send_at - time.monotonic()) <= 0:
                self.send_progress()
            elif not self._timer:
                self._timer = threading.Timer(wait, self.send_progress)
                self._timer.start()

    def emit_sync(self, data: object) -> None:
        FORWARD[0](_emit, event_text(data))

    def send_progress(self) -> None:
        with self._lock:
            reading, self._unsent, self._timer = self._unsent, None, None
            if reading:
                self._send_at = time.monotonic() + _BETWEEN_REPORTS
                FORWARD[0](_report, reading)


class ChildAttempt(NamedTuple):
    """As much of an attempt as a plain `run` can use."""

    copy: ChildContext
    wake: Wake | None

    def context(self, _job: object) -> ChildContext:
        return self.copy


async def _now() -> Any:
    return IN_WORKER.get().now


async def _emit(text: str) -> None:
    await IN_WORKER.get().emit(json.loads(text))


async def _report(reading: Reading) -> None:
    IN_WORKER.get().progress_sync(*reading)
