"""Noticing a call of ours that was never awaited, which would otherwise pass as a success."""

import asyncio
import inspect
from collections.abc import Coroutine
from contextvars import ContextVar
from typing import Any


class Calls:
    """The coroutines of ours that a run, or one of its steps, has created. `step` is that step's position."""

    def __init__(self, step: int | None = None) -> None:
        self.step = step
        self.made: list[Coroutine[Any, Any, Any]] = []
        self._sweep_at = 64

    def note(self, coroutine: Coroutine[Any, Any, Any]) -> None:
        self.made.append(coroutine)
        if len(self.made) > self._sweep_at:
            self.made = self.unawaited()
            self._sweep_at = 2 * len(self.made) + 64

    async def refuse_unawaited(self) -> None:
        if suspects := set(self.unawaited()):
            await asyncio.sleep(0)  # One handed to create_task starts now.
            for name in (each.__name__ for each in self.unawaited() if each in suspects):
                sync = f", or {name}_sync(...) in a plain function" if name in ("sql", "schedule") else ""
                raise RuntimeError(
                    f"{name}(...) was never awaited, so it did nothing. Write `await {name}(...)`{sync}."
                )

    def close_unawaited(self) -> None:
        for coroutine in self.unawaited():
            coroutine.close()
        self.made = []

    def unawaited(self) -> list[Any]:
        return [call for call in self.made if inspect.getcoroutinestate(call) == inspect.CORO_CREATED]


STEP_CALLS: ContextVar[Calls | None] = ContextVar("elements_cron calls", default=None)
