"""A job that emits as many events as the plan has `jobs`, and stamps each."""

import asyncio

from benchmarks.probe import PLAN, stamp
from elements_cron import Job


class Work(Job, name="Emitter"):
    async def run(self) -> None:
        for number in range(PLAN.jobs):
            if PLAN.pause:
                await asyncio.sleep(PLAN.pause)
            stamp()
            await self.context.emit({"number": number})
