"""Jobs on a calendar schedule. One runs every wake-up, and one is too slow for its schedule and runs the latest."""

import asyncio

from faults.roster import CALENDAR_PERIOD
from faults.subject.demand import offer
from faults.subject.jobs import Tracked

_TIMES = {"BYHOUR": range(24), "BYMINUTE": range(60), "BYSECOND": range(0, 60, CALENDAR_PERIOD)}
# Times of day, since "every 2 seconds" would be an interval.
_SCHEDULE = "FREQ=DAILY;" + ";".join(f"{part}={','.join(map(str, numbers))}" for part, numbers in _TIMES.items())


class Meter(Tracked):
    async def run(self) -> None:
        with self._recorded():
            await asyncio.sleep(0.1)


class Sampler(Tracked, catch_up="latest"):
    async def run(self) -> None:
        with self._recorded():
            await self.wait(2 * CALENDAR_PERIOD)


async def arm() -> None:
    while not all([await offer(job(), repeat=_SCHEDULE, key="calendar") for job in (Meter, Sampler)]):
        await asyncio.sleep(0.2)
