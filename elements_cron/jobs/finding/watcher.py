"""One connection for all in this process who wait for a job or read its stream, open only while somebody does."""

import asyncio
import time
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager

from elements_cron.runtime.clock import Alarm
from elements_cron.runtime.runs.background import Background
from elements_cron.runtime.runs.batcher import Batcher
from elements_cron.runtime.runtime import Runtime
from elements_cron.store.connections.link import Link
from elements_cron.store.jobs import results, streams
from elements_cron.store.jobs.streams import StreamCursor, StreamPage

_LOCKED_PAUSE = 0.05


@contextmanager
def watching(runtime: Runtime, job_id: int, *, events: bool) -> Iterator[tuple["Watcher", asyncio.Event]]:
    """The flag is set when the job has finished, and with `events` whenever its stream or progress may have changed."""
    key = runtime, asyncio.get_running_loop()
    watcher = _WATCHERS.get(key) or _WATCHERS.setdefault(key, Watcher(runtime))
    flag = watcher.add(job_id, events=events)
    try:
        yield watcher, flag
    finally:
        if not watcher.remove(job_id, flag):
            del _WATCHERS[key]


class Watcher:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._link = Link(runtime.database, "wait for results", runtime.settings.lease)
        self._link.listen("results", self._hear)
        self._flags: dict[int, dict[asyncio.Event, bool]] = {}  # By job, with whether each wants its events.
        self._to_check: set[int] = set()
        self._alarm = Alarm()
        self._background = Background()
        self._reads = Batcher(self._read, self._background)
        self._background.spawn(self._watch())

    def add(self, job_id: int, *, events: bool) -> asyncio.Event:
        self._flags.setdefault(job_id, {})[flag := asyncio.Event()] = events
        self._to_check.add(job_id)
        self._alarm.ring()
        return flag

    def remove(self, job_id: int, flag: asyncio.Event) -> bool:
        """False if that was the last, and the watcher has closed."""
        del self._flags[job_id][flag]
        if not self._flags[job_id]:
            del self._flags[job_id]
        if not self._flags:
            for task in self._background.tasks:
                task.cancel()
            self._link.close()
        return bool(self._flags)

    def read(self, cursor: StreamCursor) -> Awaitable[StreamPage]:
        """Waits through an outage."""
        return self._reads.add(cursor)

    async def _read(self, cursors: list[StreamCursor]) -> list[StreamPage]:
        return await self._link.persist(lambda _: streams.read(self._link, cursors))

    def _hear(self, payload: str) -> None:
        if payload.removeprefix("+").isdecimal():
            self._wake(int(payload), has_finished=payload[0] != "+")
        else:
            self._to_check.update(self._flags)
            self._alarm.ring()

    def _wake(self, job_id: int, *, has_finished: bool) -> None:
        for flag, wants_events in self._flags.get(job_id, {}).items():
            if has_finished or wants_events:
                flag.set()

    async def _watch(self) -> None:
        poll_at = 0.0
        while True:
            if poll_at <= time.monotonic():
                self._to_check.update(self._flags)
                poll_at = time.monotonic() + self._link.poll_interval(self._runtime.settings.poll_interval)
            if self._to_check:
                await self._check()
            await self._alarm.sleep_until(time.monotonic() + _LOCKED_PAUSE if self._to_check else poll_at)

    async def _check(self) -> None:
        ids, self._to_check = [job_id for job_id in self._to_check if job_id in self._flags], set()
        unfinished = await self._link.persist(lambda _: results.watch(self._link, ids))
        self._to_check.update(job_id for job_id, marked in unfinished.items() if not marked)
        for job_id in ids:
            self._wake(job_id, has_finished=job_id not in unfinished)


_WATCHERS: dict[tuple[Runtime, asyncio.AbstractEventLoop], Watcher] = {}
