"""Choosing whom to hit, and when: an owner, just after it has begun."""

from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress
from random import Random

from faults.deployment import Deployment
from faults.ledger import Event, Ledger
from faults.roster import ORDER, TASKS, WAITS
from faults.slot import Slot
from tests.support.waiting import eventually

ORDINARY = [name for name, spec in TASKS.items() if spec.seconds >= 0.2 and not spec.atomic]
ATOMIC = [name for name, spec in TASKS.items() if spec.seconds >= 0.2 and spec.atomic]
JOBS = ["Retrying", "Once"]
STEPS = list(WAITS)
TOGETHER = ["Mailbox", "Parent", "Child", "Exclusive"]

_FRESH = 0.12


class NoVictim(Exception):
    """Other faults have everyone busy or broken, so this one is tried again later."""


async def happens(probe: Callable[[], object], seconds: float) -> bool:
    with suppress(AssertionError):
        return bool(await eventually(probe, seconds))
    return False


def is_unfinished(ledger: Ledger, start: Event) -> bool:
    return not any(event.run == start.run and event.kind in ("finish", "unwound") for event in ledger.since(start.at))


async def next_start(
    deployment: Deployment, names: Collection[str], suits: Callable[[Slot], bool] = bool
) -> tuple[Slot, Event]:
    """The next process that suits to start one of these tasks or jobs, and that start."""
    ledger = deployment.ledger

    def find() -> tuple[Slot, Event] | None:
        slots = {slot.process.pid: slot for slot in deployment.slots}
        for event in ledger.since(ledger.now() - _FRESH):
            # A job that waits starts again for each replay, but takes time only in a step.
            begins = event.name in names and event.kind == ("step" if event.name in (*WAITS, ORDER) else "start")
            slot = slots.get(event.pid) if begins else None
            if slot and is_unfinished(ledger, event) and suits(slot):
                return slot, event
        return None

    try:
        return await eventually(find, 4)
    except AssertionError:
        raise NoVictim from None


@asynccontextmanager
async def owner_of(
    deployment: Deployment, names: Collection[str], *, recovered: bool = False
) -> AsyncIterator[tuple[Slot, Event]]:
    """The same, of a process that no other fault has. This one has it until the block ends."""
    slot, start = await next_start(
        deployment, names, lambda slot: not slot.taken.locked() and (not recovered or slot.has_recovered())
    )
    async with slot.taken:
        if recovered:  # A fault that was already waiting for the slot has had it meanwhile.
            await slot.recovery()
        yield slot, start
        slot.healed()


@asynccontextmanager
async def anyone(slots: list[Slot], random: Random) -> AsyncIterator[Slot]:
    slot = random.choice([slot for slot in slots if not slot.taken.locked()] or slots)
    async with slot.taken:
        yield slot
        slot.healed()
