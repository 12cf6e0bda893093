"""The database's clock as seen from here, and sleeping until it shows an instant."""

import asyncio
import math
import time
from datetime import UTC, datetime

# Times to wake at, on the monotonic clock.
AT_ONCE, NOT_UNTIL_WOKEN = 0.0, math.inf

_LONGEST_SLEEP = 86_400.0


class Clock:
    """Follows Postgres by way of the monotonic clock, so the host's time matters only until Postgres answers."""

    def __init__(self) -> None:
        self._offset = time.time() - time.monotonic()
        self._observed = False

    def observe(self, now: datetime, asked_at: float) -> None:
        """Postgres read `now` between `asked_at` and this moment. The estimate moves only if that refutes it."""
        reading = now.timestamp()
        estimate, self._observed = self._offset if self._observed else 0.0, True
        self._offset = min(max(estimate, reading - time.monotonic()), reading - asked_at)

    def now(self) -> datetime:
        return datetime.fromtimestamp(time.monotonic() + self._offset, UTC)

    def monotonic_at(self, instant: datetime) -> float:
        return instant.timestamp() - self._offset


class Alarm:
    """A sleep that others can cut short. A ring with nobody asleep ends the next sleep at once."""

    def __init__(self) -> None:
        self._rung = asyncio.Event()

    def ring(self) -> None:
        self._rung.set()

    async def sleep_until(self, monotonic: float) -> None:
        """May return early, so callers look at the time again."""
        seconds = monotonic - time.monotonic()
        # Linux lets a sleep overshoot by a thousandth of its length, so a long one stops short.
        if seconds > 0.1:
            seconds = seconds * 0.998 - 0.002
        timer = asyncio.get_running_loop().call_later(min(seconds, _LONGEST_SLEEP), self.ring)
        try:
            await self._rung.wait()
        finally:
            timer.cancel()
            self._rung.clear()
