"""Keeping `sys.exit()` in a run's child task from stopping the event loop, as asyncio would have it do."""

import asyncio
import sys
from collections.abc import Coroutine
from contextvars import ContextVar
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from elements_cron.runtime.containment.tasks import BRANCHES, note_branch

_CONTAINED = ContextVar("elements_cron exits", default=False)


class ContainedExits:
    """A block that applies to the asyncio tasks that it starts, and to theirs. Any number may be open at once.

    The loop has our task factory only while one is open, so the app's own tasks seldom pass through it.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._open_blocks = 0
        self._theirs: Any = None
        self._ours = _factory_around(None)

    def __enter__(self) -> None:
        _CONTAINED.set(True)
        self._open_blocks += 1
        if (present := self._loop.get_task_factory()) is not self._ours:
            if present is not self._theirs:
                self._theirs, self._ours = present, _factory_around(present)
            self._loop.set_task_factory(self._ours)

    def __exit__(self, *_: object) -> None:
        self._open_blocks -= 1
        if not self._open_blocks and self._loop.get_task_factory() is self._ours:
            self._loop.set_task_factory(self._theirs)


_BY_LOOP: WeakValueDictionary[asyncio.AbstractEventLoop, ContainedExits] = WeakValueDictionary()


def contained_exits() -> ContainedExits:
    """Apps that share the running loop share this, or each would wrap the other's factory."""
    loop = asyncio.get_running_loop()
    return _BY_LOOP.setdefault(loop, ContainedExits(loop))


def _factory_around(theirs: Any) -> Any:
    # anyio must recognise an eager factory, to step around it.
    if sys.version_info >= (3, 12) and theirs is asyncio.eager_task_factory:
        return asyncio.create_eager_task_factory(
            lambda work, loop, **rest: _create_task(_plain_task, loop, work, **rest)
        )
    return partial(_create_task, theirs or _plain_task)


def _plain_task(loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> asyncio.Task[Any]:
    return asyncio.Task(work, loop=loop, **options)


def _create_task(factory: Any, loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> Any:
    context = options.get("context")
    if not (_CONTAINED.get() if context is None else context.get(_CONTAINED)) or not asyncio.iscoroutine(work):
        return factory(loop, work, **options)
    task = factory(loop, _contained(work), **options)
    task.add_done_callback(lambda _: work.close())  # If it was cancelled before it began, Python would warn.
    if (branches := BRANCHES.get() if context is None else context.get(BRANCHES)) is not None:
        note_branch(task, work, branches)
    return task


async def _contained(work: Coroutine[Any, Any, Any]) -> Any:
    try:
        return await work
    except (SystemExit, KeyboardInterrupt) as error:
        raise RuntimeError(f"A child task raised {error!r}, which would have ended the whole process.") from error
