"""Jobs whose last attempt died. A worker runs one of them at a time, so that the next death shows which is to blame."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

# Most trials are over in a moment. A suspect gives its slot back rather than wait for a long one.
_PATIENCE = 1.0
_LONGEST_DELAY = 60.0


class Suspects:
    def __init__(self) -> None:
        self._trial = asyncio.Lock()
        self._began = 0.0

    @asynccontextmanager
    async def trial(self) -> AsyncIterator[timedelta | None]:
        """Yields None if this suspect may run now, and otherwise how long to put it off."""
        if not await self._take_turn():
            yield timedelta(seconds=min(_PATIENCE + (time.monotonic() - self._began) / 4, _LONGEST_DELAY))
            return
        self._began = time.monotonic()
        try:
            yield None
        finally:
            self._trial.release()

    async def _take_turn(self) -> bool:
        patience = self._began + _PATIENCE - time.monotonic() if self._trial.locked() else _PATIENCE
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                return await self._trial.acquire()
        return False
