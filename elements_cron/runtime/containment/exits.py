"""Keeping `sys.exit()` in a run's child task from stopping the event loop, as asyncio would have it do."""

import asyncio
import sys
from collections.abc import Coroutine
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any

_CONTAINED = ContextVar("elements_cron exits", default=False)


class ContainedExits:
    """Applies to the asyncio tasks that the block starts, and to theirs.

    The loop has our task factory only while such a block is open, so the app's own tasks seldom pass through it.
    """

    def __enter__(self) -> None:
        _CONTAINED.set(True)
        self._loop = asyncio.get_running_loop()
        present: Any = self._loop.get_task_factory()
        self._factory = present
        if not hasattr(present, "open_blocks"):
            self._factory = _factory_around(present, self._loop)
            self._loop.set_task_factory(self._factory)
        self._factory.open_blocks += 1

    def __exit__(self, *_: object) -> None:
        replaced = self._factory.replaced
        self._factory.open_blocks -= 1
        if not self._factory.open_blocks and self._loop.get_task_factory() is self._factory:
            self._loop.set_task_factory(replaced)


@lru_cache(maxsize=1)
def _factory_around(theirs: Any, _loop: asyncio.AbstractEventLoop) -> Any:
    """Cached, or every short run would build one. The loop is in the key because each counts its own open blocks."""
    ours: Any = partial(_create_task, theirs or _plain_task)
    # anyio must recognise an eager factory, to step around it.
    if sys.version_info >= (3, 12) and theirs is asyncio.eager_task_factory:
        ours = asyncio.create_eager_task_factory(
            lambda work, loop, **rest: _create_task(_plain_task, loop, work, **rest)
        )
    ours.open_blocks, ours.replaced = 0, theirs
    return ours


def _plain_task(loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> asyncio.Task[Any]:
    return asyncio.Task(work, loop=loop, **options)


def _create_task(factory: Any, loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> Any:
    context = options.get("context")
    if not (_CONTAINED.get() if context is None else context.get(_CONTAINED)) or not asyncio.iscoroutine(work):
        return factory(loop, work, **options)
    task = factory(loop, _contained(work), **options)
    task.add_done_callback(lambda _: work.close())  # If it was cancelled before it began, Python would warn.
    return task


async def _contained(work: Coroutine[Any, Any, Any]) -> Any:
    try:
        return await work
    except (SystemExit, KeyboardInterrupt) as error:
        raise RuntimeError(f"A child task raised {error!r}, which would have ended the whole process.") from error
