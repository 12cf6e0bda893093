"""Faults on the way to Postgres."""

import asyncio
from collections.abc import Collection
from random import Random

from faults.deployment import Deployment
from faults.roster import LEASE, ORDER
from faults.victims import ATOMIC, JOBS, ORDINARY, STEPS, happens, next_start, owner_of


async def lose_reply(marker: bytes, names: Collection[str], deployment: Deployment, _: Random) -> bool:
    """Other faults may have the process meanwhile, but not another of these, or one loss would count twice."""
    slot, _start = await next_start(deployment, names, lambda slot: not slot.losing_reply.locked())
    async with slot.losing_reply:
        before = slot.proxy.lost_replies
        slot.proxy.lose_reply_to(marker)
        landed = await happens(lambda: slot.proxy.lost_replies > before, 3 * LEASE)
    slot.healed()
    return landed


async def black_hole(deployment: Deployment, random: Random) -> bool:
    """The connections that it swallows stay dead, and neither end is ever told."""
    async with owner_of(deployment, random.choice([ORDINARY, ATOMIC, JOBS, STEPS, [ORDER]])) as (slot, _):
        landed = slot.proxy.connections > 0
        slot.proxy.black_hole()
        await asyncio.sleep(LEASE * random.uniform(0.2, 1.5))
        slot.proxy.heal()
    return bool(landed)
