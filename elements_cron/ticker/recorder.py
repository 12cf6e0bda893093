"""Writing starts and endings. Whatever comes up together shares one commit."""

import asyncio
import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import asyncpg

from elements_cron.runtime.runs.workload import Workload
from elements_cron.store.connections.failures import REJECTIONS
from elements_cron.store.connections.link import Link
from elements_cron.store.text import storable
from elements_cron.store.ticks import claims
from elements_cron.store.ticks.claims import RunUpdate

log = logging.getLogger("elements_cron")

# Claims wait behind a batch, so none may be long.
_MOST_CHANGES = 200
_MOST_CHARACTERS = 250_000

Answer = asyncio.Future[str | None]


class Recorder:
    def __init__(self, link: Link, workload: Workload) -> None:
        self._link = link
        self._workload = workload
        self._waiting: deque[tuple[RunUpdate, Answer]] = deque()
        self._writing = self._put_off = False

    @property
    def backlog(self) -> int:
        return len(self._waiting)

    def record(self, change: RunUpdate) -> Answer:
        """The answer comes once Postgres has the change, however long it is away."""
        answer: Answer = asyncio.get_running_loop().create_future()
        self._waiting.append((change, answer))
        self._start_writing()
        return answer

    @contextmanager
    def put_off(self) -> Iterator[None]:
        """Leaves the connection to claims, which tasks are waiting for."""
        self._put_off = True
        try:
            yield
        finally:
            self._put_off = False
            self._start_writing()

    def _start_writing(self) -> None:
        if self._waiting and not (self._writing or self._put_off):
            self._writing = True
            self._workload.spawn(self._write())

    async def _write(self) -> None:
        try:
            while not self._put_off and (batch := self._next_batch()):
                answers = await self._deliver([change for change, _ in batch])
                for (_, future), answer in zip(batch, answers, strict=True):
                    if not future.done():
                        future.set_result(answer)
        finally:
            self._writing = False

    def _next_batch(self) -> list[tuple[RunUpdate, Answer]]:
        batch: list[tuple[RunUpdate, Answer]] = []
        characters = 0
        while self._waiting and len(batch) < _MOST_CHANGES and characters < _MOST_CHARACTERS:
            batch.append(self._waiting.popleft())
            characters += len(batch[-1][0].get("error") or "")
        return batch

    async def _deliver(self, changes: list[RunUpdate]) -> list[str | None]:
        """A change that Postgres rejects is singled out, and written without its error's text."""
        answers = await self._send(changes)
        if isinstance(answers, list):
            return answers
        if half := len(changes) // 2:
            return await self._deliver(changes[:half]) + await self._deliver(changes[half:])
        plain = changes[0].copy()
        if plain.get("error"):
            plain["error"] = storable(f"Postgres rejected this error's text ({answers.message}). See the log.")
            if isinstance(answers := await self._send([plain]), list):
                return answers
        log.error("Postgres will not record a run (%s), which will show as lost: %s", plain.get("status"), answers)
        return [None]

    async def _send(self, changes: list[RunUpdate]) -> list[str | None] | asyncpg.PostgresError:
        async def attempt(_repeated: bool) -> list[str | None] | asyncpg.PostgresError:
            try:
                return await claims.record(self._link, changes)
            except REJECTIONS as rejection:
                return rejection

        return await self._link.persist(attempt)
