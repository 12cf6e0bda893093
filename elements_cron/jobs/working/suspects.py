"""Jobs whose last attempt died. A worker runs one of them at a time, so that the next death shows which is to blame."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

# Most trials are over in a moment. A suspect gives its slot back rather than wait for a long one.
_PATIENCE = 1.0
_LONGEST_DELAY = 60.0


class Suspects:
    def __init__(self) -> None:
        self._is_taken = False
        self._waiting: dict[int, asyncio.Future[None]] = {}  # By the job's id.
        self._began = 0.0

    @asynccontextmanager
    async def trial(self, job_id: int) -> AsyncIterator[timedelta | None]:
        """Yields None if this suspect may run now, and otherwise how long to put it off."""
        if self._is_taken and not await self._wait_for_turn(job_id):
            yield timedelta(seconds=min(_PATIENCE + (time.monotonic() - self._began) / 4, _LONGEST_DELAY))
            return
        self._is_taken, self._began = True, time.monotonic()
        try:
            yield None
        finally:
            self._pass_turn_on()

    async def _wait_for_turn(self, job_id: int) -> bool:
        turn = self._waiting[job_id] = asyncio.get_running_loop().create_future()
        try:
            await asyncio.wait([turn], timeout=self._began + _PATIENCE - time.monotonic())
        except asyncio.CancelledError:
            if turn.done():
                self._pass_turn_on()
            raise
        finally:
            self._waiting.pop(job_id, None)
        return turn.done()

    def _pass_turn_on(self) -> None:
        """To the oldest job. One that was put off comes back last in line, and could be passed over without end."""
        self._is_taken = bool(self._waiting)
        if self._waiting:
            self._waiting.pop(min(self._waiting)).set_result(None)
