"""Faults of replicas, workers and their children."""

import asyncio
import os
import signal
from collections.abc import Collection
from contextlib import suppress
from random import Random

from faults.deployment import Deployment
from faults.roster import LEASE
from faults.slot import Slot
from faults.victims import ATOMIC, JOBS, ORDINARY, anyone, happens, is_unfinished, next_start, owner_of


async def kill(names: Collection[str], deployment: Deployment, _: Random) -> bool:
    async with owner_of(deployment, names, recovered=True) as (slot, start):
        slot.kill()
        await slot.start()
    return is_unfinished(deployment.ledger, start)


async def kill_child(deployment: Deployment, _: Random) -> bool:
    _slot, start = await next_start(deployment, ["Isolated"])
    with suppress(ProcessLookupError):
        os.kill(start.child, signal.SIGKILL)
    return is_unfinished(deployment.ledger, start)


async def freeze(names: Collection[str], deployment: Deployment, random: Random) -> bool:
    """Mostly it thaws just as its successor begins, when a stale write would do the most harm."""
    ledger = deployment.ledger
    async with owner_of(deployment, names) as (slot, start):

        def taken_over() -> bool:
            work = ("start", start.name, start.job)
            return any((e.kind, e.name, e.job) == work and e.pid != start.pid for e in ledger.since(start.at))

        slot.process.freeze()
        await happens(taken_over, LEASE * (random.uniform(0.3, 1.2) if random.random() < 0.25 else 3))
        landed = is_unfinished(ledger, start)
        slot.process.thaw()
    return landed


async def deploy(deployment: Deployment, random: Random) -> bool:
    async with deployment.deploying:
        deployment.release += 1
        deployment.ledger.write("deploying", number=deployment.release)
        for slot in random.sample(deployment.slots, len(deployment.slots)):
            async with slot.taken:
                slot.release = deployment.release
                await _restart(slot)
        deployment.ledger.write("deployed", number=deployment.release)
    return True


async def set_clock(deployment: Deployment, random: Random, *, at_boot: bool) -> bool:
    """The clock stays wrong afterwards, so later faults meet it too."""
    ledger, skew = deployment.ledger, random.choice([-1, 1]) * random.randint(120, 1800)
    async with anyone(deployment.slots, random) as slot:
        began = ledger.now()
        slot.set_clock(skew)
        if at_boot:
            await _restart(slot)
        seen = (slot.process.pid, skew)
        return await happens(lambda: any((event.pid, event.skew) == seen for event in ledger.since(began)), 4 * LEASE)


async def exhaust_pool(deployment: Deployment, _: Random) -> bool:
    async with owner_of(deployment, ORDINARY + ATOMIC + JOBS) as (slot, start):
        os.kill(slot.process.pid, signal.SIGUSR1)
        landed = await happens(lambda: slot.wrote("exhausted", start.at), 2 * LEASE)
        await asyncio.sleep(1.5 * LEASE if landed else 0)
    return landed


async def _restart(slot: Slot) -> None:
    await slot.recovery()
    await slot.stop()
    await slot.start()
