"""The faults. Each undoes itself, and returns whether it was seen to land."""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable, Collection
from functools import partial
from random import Random
from typing import NamedTuple

from faults.deployment import Deployment
from faults.roster import LEASE, TASKS, WAITS
from faults.slot import Slot
from faults.victims import anyone, happens, is_unfinished, owner_of

ORDINARY = [name for name, spec in TASKS.items() if spec.seconds >= 0.2 and not spec.atomic]
ATOMIC = [name for name, spec in TASKS.items() if spec.seconds >= 0.2 and spec.atomic]
JOBS = ["Retrying", "Once"]
STEPS = list(WAITS)
_ANY = ORDINARY + ATOMIC + JOBS


async def kill(names: Collection[str], deployment: Deployment, _: Random) -> bool:
    async with owner_of(deployment, names, recovered=True) as (slot, start):
        slot.kill()
        await slot.start()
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


async def crash_postgres(deployment: Deployment, random: Random) -> bool:
    cluster = deployment.cluster
    async with deployment.postgres_taken:
        recoveries = cluster.log.count("automatic recovery in progress")
        await asyncio.to_thread(cluster.crash, kill=random.random() < 0.5)
        await asyncio.sleep(random.uniform(0, 1.5 * LEASE))
        await asyncio.to_thread(cluster.start)
        deployment.healed()
        return bool(cluster.log.count("automatic recovery in progress") > recoveries)


async def terminate_backends(deployment: Deployment, random: Random) -> bool:
    async with deployment.postgres_taken:
        ended = await deployment.execute(f"""
            select count(*) filter (where pg_terminate_backend(pid)) from pg_stat_activity
            where backend_type = 'client backend' and pid <> pg_backend_pid() and pid % {random.randint(1, 2)} = 0
        """)
    deployment.healed()
    return int(ended) > 0


async def lose_reply(markers: list[bytes], names: Collection[str], deployment: Deployment, random: Random) -> bool:
    async with owner_of(deployment, names) as (slot, _):
        before = slot.proxy.lost_replies
        slot.proxy.lose_reply_to(random.choice(markers))
        return await happens(lambda: slot.proxy.lost_replies > before, 3 * LEASE)


async def black_hole(deployment: Deployment, random: Random) -> bool:
    """The connections that it swallows stay dead, and neither end is ever told."""
    async with owner_of(deployment, random.choice([ORDINARY, ATOMIC, JOBS, STEPS])) as (slot, _):
        landed = slot.proxy.connections > 0
        slot.proxy.black_hole()
        await asyncio.sleep(LEASE * random.uniform(0.2, 1.5))
        slot.proxy.heal()
    return bool(landed)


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
    async with owner_of(deployment, _ANY) as (slot, start):
        os.kill(slot.process.pid, signal.SIGUSR1)
        landed = await happens(lambda: slot.wrote("exhausted", start.at), 2 * LEASE)
        await asyncio.sleep(1.5 * LEASE if landed else 0)
    return landed


async def _restart(slot: Slot) -> None:
    await slot.recovery()
    await slot.stop()
    await slot.start()


class Kind(NamedTuple):
    weight: int
    inject: Callable[[Deployment, Random], Awaitable[bool]]


KINDS = {
    "kill -9 in a task": Kind(4, partial(kill, ORDINARY)),
    "kill -9 in an atomic task": Kind(4, partial(kill, ATOMIC)),
    "kill -9 in a job": Kind(3, partial(kill, JOBS)),
    "kill -9 in a step": Kind(3, partial(kill, STEPS)),
    "SIGSTOP in a task": Kind(5, partial(freeze, ORDINARY)),
    "SIGSTOP in an atomic task": Kind(6, partial(freeze, ATOMIC)),
    "SIGSTOP in a job": Kind(4, partial(freeze, JOBS)),
    "SIGSTOP in a step": Kind(4, partial(freeze, STEPS)),
    "rolling deploy": Kind(2, deploy),
    "Postgres crashed": Kind(4, crash_postgres),
    "backends terminated": Kind(8, terminate_backends),
    "reply lost: claim": Kind(7, partial(lose_reply, [b"cron_claim("], ORDINARY)),
    "reply lost: start or outcome": Kind(7, partial(lose_reply, [b"cron_record("], ORDINARY)),
    "reply lost: atomic commit": Kind(7, partial(lose_reply, [b"COMMIT"], ATOMIC)),
    "reply lost: enqueue": Kind(4, partial(lose_reply, [b"jobs_enqueue("], ORDINARY)),
    "reply lost: job claim or outcome": Kind(7, partial(lose_reply, [b"jobs_exchange("], JOBS)),
    "reply lost: step or wait": Kind(5, partial(lose_reply, [b"set journal_length"], STEPS)),
    "black hole": Kind(7, black_hole),
    "clock wrong from boot": Kind(2, partial(set_clock, at_boot=True)),
    "clock jump": Kind(6, partial(set_clock, at_boot=False)),
    "pool exhausted": Kind(4, exhaust_pool),
}
