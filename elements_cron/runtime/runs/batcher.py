"""Writes that come up together share one statement, and so one commit."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

from elements_cron.runtime.runs.background import Background
from elements_cron.store.connections.failures import REJECTIONS

Item = TypeVar("Item")
Answer = TypeVar("Answer")

# Claims wait behind a batch, and its statement has a deadline, so none may be long.
_MOST_ITEMS = 250
_MOST_CHARACTERS = 1_000_000


@dataclass(slots=True)
class _Waiting(Generic[Item, Answer]):
    item: Item
    size: int
    answer: asyncio.Future[Answer]


class Batcher(Generic[Item, Answer]):
    """`write` answers each item of a batch, in order. An answer that is an exception is raised for its item.

    While the batcher is paused, only `flush` calls `write`.
    """

    def __init__(
        self,
        write: Callable[[list[Item]], Awaitable[Sequence[Answer | Exception]]],
        background: Background,
        most: int = _MOST_ITEMS,
    ) -> None:
        self._write = write
        self._background = background
        self._most = min(most, _MOST_ITEMS)
        self._waiting: deque[_Waiting[Item, Answer]] = deque()
        self._flushing = asyncio.Lock()
        self._draining = self._paused = False

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, item: Item, size: int = 0) -> asyncio.Future[Answer]:
        """`size` counts the item's long texts. The answer may be what `write` raised."""
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiting(item, size, answer))
        if not (self._paused or self._draining):
            self._start_draining()
        return answer

    def pause(self) -> None:
        self._paused = True

    def resume(self) -> None:
        self._paused = False
        self._start_draining()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.pause()
        try:
            yield
        finally:
            self.resume()

    async def flush(self) -> None:
        """Writes one batch, even an empty one."""
        async with self._flushing:
            batch: list[_Waiting[Item, Answer]] = []
            size = 0
            while self._waiting and len(batch) < self._most and size < _MOST_CHARACTERS:
                batch.append(self._waiting.popleft())
                size += batch[-1].size
            try:
                await self._deliver(batch)
            except asyncio.CancelledError:
                self._waiting.extendleft(each for each in reversed(batch) if not each.answer.done())
                raise

    def _start_draining(self) -> None:
        if not (self._paused or self._draining) and (self._waiting or self._flushing.locked()):
            self._draining = True
            self._background.spawn(self._drain())

    async def _drain(self) -> None:
        try:
            async with self._flushing:  # A flush that is being cancelled first puts its batch back.
                pass
            while self._waiting and not self._paused:
                await self.flush()
                # Those that were just answered get to add their next items, unless Postgres has enough to go on with.
                if len(self._waiting) < self._most / 2:
                    await asyncio.sleep(0)
        finally:
            self._draining = False

    async def _deliver(self, batch: list[_Waiting[Item, Answer]]) -> None:
        try:
            answers = await self._write([each.item for each in batch])
        except Exception as error:
            if not batch:
                raise
            if isinstance(error, REJECTIONS) and (half := len(batch) // 2):  # Only the item at fault must fail.
                await self._deliver(batch[:half])
                await self._deliver(batch[half:])
            answers = [error] * len(batch)
        for each, answer in zip(batch, answers, strict=True):
            if each.answer.done():
                continue
            if isinstance(answer, Exception):
                each.answer.set_exception(answer)
            else:
                each.answer.set_result(answer)
