"""Which faults come in which order, and letting several rage at once."""

import asyncio
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random

from faults.deployment import Deployment
from faults.kinds import KINDS
from faults.victims import NoVictim

_TRIES = 20
# Without a breath between faults little would be running, and so little could go wrong.
_LONGEST_PAUSE = 2.0


@dataclass
class Tally:
    landed: Counter[str] = field(default_factory=Counter)
    missed: Counter[str] = field(default_factory=Counter)
    abandoned: list[str] = field(default_factory=list)


def plan(random: Random, count: int) -> list[str]:
    """One of every kind, as far as `count` allows, and then by weight."""
    kinds = random.sample(list(KINDS), min(count, len(KINDS)))
    return kinds + random.choices(list(KINDS), [kind.weight for kind in KINDS.values()], k=count - len(kinds))


async def rage(deployment: Deployment, acts: Sequence[Sequence[str]], random: Random, at_once: int) -> Tally:
    """Each act ends before the next begins. A fault that does not land goes to the back of the queue."""
    tally, queue = Tally(), deque[tuple[str, Random, int]]()

    async def lane() -> None:
        # With a process gone for good, what follows would only wait for it.
        while queue and not any(slot.has_died for slot in deployment.slots):
            kind, dice, tries = queue.popleft()
            await asyncio.sleep(dice.uniform(0, _LONGEST_PAUSE))
            deployment.ledger.write("fault", name=kind)
            try:
                landed = await KINDS[kind].inject(deployment, dice)
            except NoVictim:
                landed = False
            deployment.ledger.write("landed" if landed else "missed", name=kind)
            (tally.landed if landed else tally.missed)[kind] += 1
            if not landed and tries < _TRIES:
                queue.append((kind, dice, tries + 1))
            elif not landed:
                tally.abandoned.append(kind)

    for kinds in acts:
        queue += ((kind, Random(random.random()), 1) for kind in kinds)
        async with asyncio.TaskGroup() as lanes:
            for _ in range(at_once):
                lanes.create_task(lane())
    return tally
