"""One run of a task or one attempt at a job: its timeout, being stopped, and how it ended."""

import asyncio
import time
from collections.abc import Callable, Collection, Coroutine, Iterator
from contextlib import contextmanager
from contextvars import Context, copy_context
from datetime import timedelta
from typing import Any, NoReturn

from elements_cron.runtime.containment.threads import Threads, invoke
from elements_cron.runtime.runs.ending import SUCCEEDED, Ending, Unwinding, failure
from elements_cron.runtime.runs.unawaited import STEP_CALLS, Calls
from elements_cron.runtime.runs.watchdog import Watched
from elements_cron.runtime.runtime import Runtime
from elements_cron.schedule import describe_duration


class Execution:
    """Lives in one asyncio task, which it cancels only while the user's code is running there."""

    def __init__(self, runtime: Runtime, cron_run_id: int | None = None) -> None:
        self.runtime = runtime
        self.cron_run_id = cron_run_id
        self.stopped: Ending | None = None
        self.threads: Threads = set()
        self.task: asyncio.Task[Any] | None = None
        self.dependencies: Collection[object] = ()  # What FastAPI's dependencies have given it.
        self.failed_in: Context | None = None  # The context to log its failure in, for the log's filters.
        self.watched: Watched | None = None
        self._started = time.monotonic()
        self._calls = Calls()
        self._timeout: timedelta | None = None
        self._timer: asyncio.TimerHandle | None = None

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    async def run(self, body: Callable[[], Coroutine[Any, Any, None]], timeout: timedelta | None) -> Ending:
        if self.stopped:
            return self.stopped
        self.task, self._started = asyncio.current_task(), time.monotonic()
        self._timeout = timeout
        self._start_timer()
        try:
            with self.runtime.contained_exits:
                await body()
        except GeneratorExit:
            raise
        except BaseException as error:  # Even sys.exit() ends only this run.
            self.failed_in = self.failed_in or copy_context()
            return self._ended_by(error)
        else:
            return self.stopped or SUCCEEDED
        finally:
            self.task = None
            if self.watched:
                self.runtime.watchdog.ended(self.watched, well=self.stopped is None)
            if self._timer:
                self._timer.cancel()
            if self._calls.made:
                self._calls.close_unawaited()

    def watch(self, kind: str, name: str, job_id: int | None = None, in_the_way_after: float | None = None) -> None:
        """Has the watchdog report this run if it hangs."""
        self.watched = Watched(kind, name, job_id, self._timeout, in_the_way_after)
        self.runtime.watchdog.watched.add(self.watched)

    def show_life(self) -> None:
        if self.watched:
            self.watched.alive_at = time.monotonic()

    async def call(self, function: Callable[[], Any]) -> Any:
        """Calls the task's function or the job's `run`, and checks that it awaited what it called."""
        result = await invoke(function, self.threads)
        if self._calls.made:
            await self._calls.refuse_unawaited()
        return result

    @contextmanager
    def untimed(self) -> Iterator[None]:
        """The timeout starts afresh after this block, which is no part of the user's work."""
        if self._timer:
            self._timer.cancel()
        try:
            yield
        finally:
            self._start_timer()

    def stop(self, ending: Ending) -> None:
        if self.stopped is None:
            self.stopped = ending
            if self.task:
                self.task.cancel()

    def abort(self, ending: Ending) -> NoReturn:
        """`stop`, from inside the run. A `gather` might hand a branch's cancellation to the run as a result."""
        if asyncio.current_task() is not self.task:
            self.stop(ending)
        self.stopped = self.stopped or ending
        raise asyncio.CancelledError

    async def outlast_threads(self) -> None:
        """A thread can't be cancelled, and its work must not overlap the next run's."""
        while self.threads:
            await asyncio.wait(self.threads)

    def note(self, coroutine: Coroutine[Any, Any, Any]) -> None:
        if self.task:
            (STEP_CALLS.get() or self._calls).note(coroutine)

    def _start_timer(self) -> None:
        if self._timeout:
            self._timer = self.runtime.loop.call_later(self._timeout.total_seconds(), self._time_out, self._timeout)

    def _time_out(self, timeout: timedelta) -> None:
        message = f"It ran for longer than its timeout of {describe_duration(timeout)}."
        self.stop(Ending("timed_out", message, TimeoutError(message)))

    def _ended_by(self, error: BaseException) -> Ending:
        if self.stopped is None:
            return Ending("waiting", None, error) if isinstance(error, Unwinding) else failure(error)
        if self.stopped.status == "timed_out":
            return self.stopped._replace(error=f"{self.stopped.error}\n\n{failure(error).error}")
        return self.stopped
