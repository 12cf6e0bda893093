"""One run of a task or one attempt at a job: its timeout, being stopped, and how it ended."""

from __future__ import annotations

import asyncio
import inspect
import time
import traceback
from collections.abc import Callable, Collection, Coroutine
from datetime import timedelta
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from elements_cron.runtime.calling import call
from elements_cron.runtime.scope import SCOPE, Scope
from elements_cron.schedule import describe_duration
from elements_cron.store.text import storable

if TYPE_CHECKING:
    from elements_cron.runtime.runtime import Runtime


class Ending(NamedTuple):
    """`died` marks an interruption that counts against the work, as a shutdown does not."""

    status: str
    error: str | None = None
    exception: BaseException | None = None
    died: bool = False


SUCCEEDED = Ending("succeeded")
SHUTDOWN = Ending("interrupted", "The process shut down before this finished.")
LEASE_LOST = Ending("interrupted", "Its process could not renew the lease, and stopped it.", died=True)


class Execution:
    """Lives in one asyncio task, which it cancels only while the user's code is running there."""

    def __init__(self, runtime: Runtime, cron_run_id: int | None = None) -> None:
        self.runtime = runtime
        self.cron_run_id = cron_run_id
        self.stopped: Ending | None = None
        self.threads: set[asyncio.Future[Any]] = set()
        self.task: asyncio.Task[Any] | None = None
        self._started = time.monotonic()
        self._calls: list[Coroutine[Any, Any, Any]] = []
        self._sweep_at = 64

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    async def run(self, body: Callable[[], Coroutine[Any, Any, None]], timeout: timedelta | None) -> Ending:
        if self.stopped:
            return self.stopped
        loop = self.runtime.loop
        SCOPE.set(Scope(self.runtime, loop, self))
        self.task, self._started = asyncio.current_task(), time.monotonic()
        timer = loop.call_later(timeout.total_seconds(), self._time_out, timeout) if timeout else None
        try:
            await body()
        except GeneratorExit:
            raise
        except BaseException as error:  # Even sys.exit() ends only this run.
            return self._ended_by(error)
        else:
            return self.stopped or SUCCEEDED
        finally:
            self.task = None
            if timer:
                timer.cancel()
            if self._calls:
                self._close_unawaited()

    async def call(self, function: Callable[..., Any], *args: Any, **keywords: Any) -> None:
        """Calls the task's function or the job's `run`, and checks that it awaited what it called."""
        await call(function, *args, **keywords)
        if self._calls:
            await self.refuse_unawaited()

    async def refuse_unawaited(self, besides: Collection[object] = ()) -> None:
        if suspects := [each for each in self.unawaited() if each not in besides]:
            await asyncio.sleep(0)  # One handed to create_task starts now.
            for name in (each.__name__ for each in self.unawaited() if each in suspects):
                sync = f", or {name}_sync(...) in a plain function" if name in ("sql", "schedule") else ""
                raise RuntimeError(
                    f"{name}(...) was never awaited, so it did nothing. Write `await {name}(...)`{sync}."
                )

    def stop(self, ending: Ending) -> None:
        if self.stopped is None:
            self.stopped = ending
            if self.task:
                self.task.cancel()

    def abort(self, ending: Ending) -> NoReturn:
        """`stop`, from inside the run."""
        self.stopped = self.stopped or ending
        raise asyncio.CancelledError

    async def outlast_threads(self) -> None:
        """A thread can't be cancelled, and its work must not overlap the next run's."""
        while self.threads:
            await asyncio.wait(self.threads)

    def note(self, coroutine: Coroutine[Any, Any, Any]) -> None:
        if self.task:
            self._calls.append(coroutine)
            if len(self._calls) > self._sweep_at:
                self._calls = self.unawaited()
                self._sweep_at = 2 * len(self._calls) + 64

    def unawaited(self) -> list[Any]:
        return [call for call in self._calls if inspect.getcoroutinestate(call) == inspect.CORO_CREATED]

    def _close_unawaited(self) -> None:
        for coroutine in self.unawaited():
            coroutine.close()
        self._calls = []

    def _time_out(self, timeout: timedelta) -> None:
        message = f"It ran for longer than its timeout of {describe_duration(timeout)}."
        self.stop(Ending("timed_out", message, TimeoutError(message)))

    def _ended_by(self, error: BaseException) -> Ending:
        if self.stopped is None:
            return failure(error)
        if self.stopped.status == "timed_out":
            return self.stopped._replace(error=f"{self.stopped.error}\n\n{failure(error).error}")
        return self.stopped


def failure(error: BaseException) -> Ending:
    """The traceback starts at the user's code, where there is any."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith("elements_cron."):
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames))
    return Ending("failed", storable(text.rstrip()), error)
