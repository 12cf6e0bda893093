"""Waiting for a job to finish, and restoring what it returned."""

import asyncio
import time
from typing import Any

from elements_cron.errors import NotFound
from elements_cron.jobs.declaring.registry import JOB_CLASSES
from elements_cron.jobs.errors import JobFailed
from elements_cron.jobs.serializing import ResultCodec
from elements_cron.jobs.serializing.results import load_untyped
from elements_cron.runtime.clock import Alarm
from elements_cron.runtime.runtime import Runtime
from elements_cron.store.connections.link import Link
from elements_cron.store.jobs import results
from elements_cron.store.jobs.results import Result

_LOCKED_PAUSE = 0.05


def restored(result: Result) -> Any:
    """By the annotation of `run`, or as if it had none where the class is not imported."""
    if result.text is None:
        why = result.unsaved or "release 0.1.0 ran it, and saved no results."
        raise ValueError(f"Job {result.id} ({result.name}) succeeded, but its result was not saved: {why}")
    job_class = JOB_CLASSES.get(result.name)
    if job_class is None or result.text == "null":
        return load_untyped(result.text)
    try:
        return ResultCodec(job_class.run, job_class).load(result.text)
    except ValueError as error:
        raise ValueError(f"The result of job {result.id} ({result.name}) can't be restored: {error}") from None


def how_it_failed(result: Result) -> str:
    if result.state == "cancelled":
        return f"Job {result.id} ({result.name}) was cancelled."
    return f"Job {result.id} ({result.name}) failed." + (f"\n{result.error}" if result.error else "")


async def result_of(runtime: Runtime, job_id: int, timeout: float | None) -> Any:
    deadline = None if timeout is None else asyncio.get_running_loop().time() + timeout
    while result := await results.of(runtime.reports, job_id):
        if result.state == "succeeded":
            return restored(result)
        if result.state in ("failed", "cancelled"):
            raise JobFailed(how_it_failed(result))
        try:
            async with asyncio.timeout_at(deadline):
                await _Watcher.of(runtime).until_finished(job_id)
        except TimeoutError:
            raise TimeoutError(f"Job {job_id} ({result.name}) has not finished after {timeout:g} s.") from None
    raise NotFound(f"There is no job {job_id}. A finished job is pruned when its retention ends.")


class _Watcher:
    """One listening connection for everybody who waits, open only while somebody does."""

    @classmethod
    def of(cls, runtime: Runtime) -> "_Watcher":
        key = runtime, asyncio.get_running_loop()
        return _WATCHERS.get(key) or _WATCHERS.setdefault(key, cls(runtime))

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._link = Link(runtime.database, "wait for results", runtime.settings.lease)
        self._link.listen("results", self._hear)
        self._waiting: dict[int, set[asyncio.Event]] = {}
        self._to_check: set[int] = set()
        self._alarm = Alarm()
        self._task = asyncio.create_task(self._watch())

    async def until_finished(self, job_id: int) -> None:
        finished = asyncio.Event()
        self._waiting.setdefault(job_id, set()).add(finished)
        self._to_check.add(job_id)
        self._alarm.ring()
        try:
            await finished.wait()
        finally:
            self._waiting[job_id].remove(finished)
            if not self._waiting[job_id]:
                del self._waiting[job_id]
            if not self._waiting:
                del _WATCHERS[self._runtime, self._task.get_loop()]
                self._task.cancel()
                self._link.close()

    def _hear(self, payload: str) -> None:
        if payload.isdecimal():
            self._wake(int(payload))
        else:
            self._to_check.update(self._waiting)
            self._alarm.ring()

    def _wake(self, job_id: int) -> None:
        for finished in self._waiting.get(job_id, ()):
            finished.set()

    async def _watch(self) -> None:
        poll_at = 0.0
        while True:
            if poll_at <= time.monotonic():
                self._to_check.update(self._waiting)
                poll_at = time.monotonic() + self._link.poll_interval(self._runtime.settings.poll_interval)
            if self._to_check:
                await self._check()
            await self._alarm.sleep_until(time.monotonic() + _LOCKED_PAUSE if self._to_check else poll_at)

    async def _check(self) -> None:
        ids, self._to_check = [job_id for job_id in self._to_check if job_id in self._waiting], set()
        unfinished = await self._link.persist(lambda _: results.watch(self._link, ids))
        self._to_check.update(job_id for job_id, marked in unfinished.items() if not marked)
        for job_id in set(ids) - unfinished.keys():
            self._wake(job_id)


_WATCHERS: dict[tuple[Runtime, asyncio.AbstractEventLoop], _Watcher] = {}
