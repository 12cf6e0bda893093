"""Watching schedulers tick side by side. Each has a phase of its own, so no two want the cores at once."""

import asyncio
import math
import time
from dataclasses import dataclass
from typing import Self

from benchmarks.plan import Plan
from benchmarks.roster import OURS, Contender
from benchmarks.stage import Scene, query, verify
from tests.support.processes import Process


@dataclass
class Fleet:
    """The replicas of one contender that share a database."""

    scene: Scene
    contender: Contender
    plan: Plan
    replicas: list[Process]

    @classmethod
    async def start(cls, scene: Scene, contender: Contender, plan: Plan, size: int = 1) -> Self:
        replicas = await asyncio.gather(*(scene.start(contender, "replica", plan) for _ in range(size)))
        return cls(scene, contender, plan, replicas)

    async def lateness(self, start: int, end: int) -> list[float]:
        """For each tick of the window, the milliseconds until its last task started."""
        plan, name = self.plan, self.contender.name
        ticks: dict[float, list[float]] = {}
        for replica in self.replicas:
            for stamp in await self.scene.stamps(replica):
                if start <= (tick := plan.tick_before(stamp)) < end:
                    ticks.setdefault(tick, []).append(stamp)
        expected = [plan.tasks] * ((end - start) // plan.period)
        verify(f"Tasks of {name} that started at each tick", [len(stamps) for stamps in ticks.values()], expected)
        if self.contender == OURS:
            history = """
                select count(*) from elements.cron_runs
                where status = 'succeeded' and scheduled_at >= to_timestamp($1) and scheduled_at < to_timestamp($2)
            """
            verify("Runs in the history", await query(plan.url, history, start, end), sum(expected))
        return [(max(stamps) - tick) * 1000 for tick, stamps in ticks.items()]


async def window(seconds: int, grace: float) -> tuple[int, int]:
    """Lets `seconds` pass once start-up is over, and then `grace` for the last tick's tasks."""
    start = math.ceil(time.time()) + 2
    await asyncio.sleep(start + seconds + grace - time.time())
    return start, start + seconds
