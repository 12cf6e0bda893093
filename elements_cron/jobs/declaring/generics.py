"""Generic jobs. `Publish[Mail]` is a class of its own, which exists only in the processes that have spelt it.

So its jobs carry that spelling among their fields, and a worker that meets one makes the class from it.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import asyncpg

from elements_cron.errors import SetupError, Unavailable
from elements_cron.jobs.declaring.handlers import HANDLER
from elements_cron.jobs.declaring.registry import JOB_CLASSES
from elements_cron.jobs.declaring.spelling import SPELLING, spelt
from elements_cron.store.jobs import generics
from elements_cron.store.session import Session

_BETWEEN_LOOKS = 1.0


def make_class(name: str, spelling: Any) -> bool:
    """Whether the class is known now. It isn't if this release lacks one of its types."""
    name = name.removesuffix(HANDLER)
    if name not in JOB_CLASSES and spelling:
        with suppress(Exception):
            if spelt(spelling[0]) in JOB_CLASSES.values():
                spelt(spelling)  # Making the class registers it.
    return name in JOB_CLASSES


async def watch_for_generics(session: Session, known: list[str], on_new: Callable[[], Awaitable[None]]) -> None:
    """Polls for stored jobs of generic classes that this worker lacks, and makes those classes."""
    is_needed = any(
        JOB_CLASSES[name].__pydantic_generic_metadata__["parameters"] for name in JOB_CLASSES.keys() & known
    )
    while is_needed:
        with suppress(Unavailable, SetupError, asyncpg.PostgresError):  # The worker's loop reports these.
            found = await generics.spellings(session, SPELLING, known)
            if new := [name for name, spelling in found if make_class(name, spelling)]:
                known = [*known, *new]
                await on_new()
        await asyncio.sleep(_BETWEEN_LOOKS)
