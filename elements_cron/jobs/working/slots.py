"""A worker's slots, and the jobs that it has claimed ahead of them.

Where jobs take less time than a round trip to Postgres, slots would stand empty for most of the time. So a worker
claims as many more jobs as it has just run from start to end. With slower jobs that is none.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

Job = TypeVar("Job")

# The span in which attempts are counted, and so about how long a job waits for its slot.
_LATELY = 0.02
_MOST_AHEAD = 300
# A job that has waited this long is handed back, since slow ones have taken the slots and another worker may be free.
_PATIENCE = 0.1


class Slots(Generic[Job]):
    """Whoever `start` gives a job to calls `vacate` when its attempt has ended."""

    def __init__(self, size: int, start: Callable[[Job], None], hand_back: Callable[[Job], None]) -> None:
        self._size = size
        self._is_open = True
        self._running = 0
        self._start = start
        self._hand_back = hand_back
        self._waiting: deque[tuple[float, Job]] = deque()
        self._lately_started: deque[float] = deque(maxlen=_MOST_AHEAD)
        self._timer: asyncio.TimerHandle | None = None

    @property
    def holds_any(self) -> bool:
        return bool(self._running or self._waiting)

    @property
    def free(self) -> int:
        return max(self._size - self._running - len(self._waiting), 0)

    def capacity(self) -> int:
        """How many jobs to hold. A single slot is chosen for its order, which claiming ahead would loosen."""
        since = time.monotonic() - _LATELY
        while self._lately_started and self._lately_started[0] < since:
            self._lately_started.popleft()
        return self._size + len(self._lately_started) * (self._size > 1)

    def room(self) -> int:
        return max(self.capacity() - self._running - len(self._waiting), 0) if self._is_open else 0

    def add(self, jobs: list[Job]) -> None:
        """They have no slots until the next `fill`."""
        deadline = time.monotonic() + _PATIENCE
        self._waiting.extend([(deadline, job) for job in jobs])

    def fill(self) -> None:
        while self._waiting and self._running < self._size:
            self._running += 1
            self._start(self._waiting.popleft()[1])
        if self._waiting and not (self._timer and self._is_open):
            self._give_up_waiting()

    def vacate(self, started_at: float) -> None:
        self._running -= 1
        if started_at > time.monotonic() - _LATELY:
            self._lately_started.append(started_at)
        self.fill()

    def close(self) -> None:
        """Jobs that find no free slot now are handed back, and so are those of a claim that is on its way."""
        self._is_open = False
        self.fill()

    def _give_up_waiting(self) -> None:
        if self._timer:
            self._timer.cancel()
        now, self._timer = time.monotonic(), None
        while self._waiting and (self._waiting[0][0] <= now or not self._is_open):
            self._hand_back(self._waiting.popleft()[1])
        if self._waiting:
            self._timer = asyncio.get_running_loop().call_later(self._waiting[0][0] - now, self._give_up_waiting)
