"""`python -m benchmarks.child CONTENDER ROLE LOOP`: one contender's process."""

import asyncio
import random
import sys
from importlib import import_module
from types import ModuleType

from benchmarks import probe
from benchmarks.probe import PLAN


async def enqueue_singly(contender: ModuleType) -> None:
    """Stamps the start of every call, and the end of the last."""
    async with contender.producer() as enqueue:
        for _ in range(PLAN.jobs):
            if PLAN.pause:  # Uneven, so that it can't fall into step with a worker's timers.
                await asyncio.sleep(PLAN.pause * random.uniform(0.75, 1.25))
            probe.stamp()
            await enqueue()
        probe.stamp()
    probe.save()


def main(name: str, role: str, loop: str) -> None:
    if loop == "uvloop":
        # A policy, because `elements worker` makes its own loop.
        asyncio.set_event_loop_policy(import_module("uvloop").EventLoopPolicy())
    contender = import_module(f"benchmarks.contenders.{name}")
    playing = enqueue_singly(contender) if role == "enqueue" else getattr(contender, role)()
    if playing:
        asyncio.run(playing)


if __name__ == "__main__":
    main(*sys.argv[1:])
