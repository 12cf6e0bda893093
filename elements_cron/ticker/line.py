"""The tasks of one tick, which run one after another in the order declared."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from datetime import datetime, timedelta

from elements_cron.runtime.clock import Clock
from elements_cron.ticker.agenda import tick_after
from elements_cron.ticker.claimed import ClaimedTick

log = logging.getLogger("elements_cron")

LONGEST_WAIT = timedelta(seconds=60)


class Line:
    """`start` runs a task, and calls its second argument when the next may go."""

    def __init__(
        self, ticks: list[ClaimedTick], clock: Clock, start: Callable[[ClaimedTick, Callable[[], None] | None], None]
    ) -> None:
        self._waiting = deque(ticks)
        self._clock = clock
        self._start = start
        self._give_up_at = clock.now() + LONGEST_WAIT
        self._timer: asyncio.TimerHandle | None = None
        self.advance()
        self._watch()

    def advance(self) -> None:
        if self._waiting:
            self._ahead = self._waiting.popleft()
            self._start(self._ahead, self.advance)
        if self._timer and not self._waiting:
            self._timer.cancel()

    def disband(self) -> list[ClaimedTick]:
        waiting = list(self._waiting)
        self._waiting.clear()
        self.advance()
        return waiting

    def _limit(self, claimed: ClaimedTick) -> datetime:
        following = tick_after(claimed.item.schedule, claimed.tick)
        return min(self._give_up_at, following or self._give_up_at)

    def _watch(self) -> None:
        if self._waiting:
            seconds = (min(map(self._limit, self._waiting)) - self._clock.now()).total_seconds()
            self._timer = asyncio.get_running_loop().call_later(seconds, self._release_overdue)

    def _release_overdue(self) -> None:
        now = self._clock.now()
        overdue = [claimed for claimed in self._waiting if self._limit(claimed) <= now]
        self._waiting = deque(claimed for claimed in self._waiting if self._limit(claimed) > now)
        if overdue:
            log.warning(
                "Task %r%s waited too long in line behind %r, and now runs alongside. "
                "Give slow tasks serial=False, or move their work to jobs.",
                overdue[0].item.task.name,
                f" (and {len(overdue) - 1:,} more)" if overdue[1:] else "",
                self._ahead.item.task.name,
            )
        for claimed in overdue:
            self._start(claimed, None)
        self._watch()
