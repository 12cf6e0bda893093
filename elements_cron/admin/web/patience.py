"""Giving up on Postgres soon enough to say so."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from elements_cron.errors import Unavailable
from elements_cron.store.session import Session

T = TypeVar("T")

PATIENCE = 4.0


async def promptly(work: Coroutine[Any, Any, T]) -> T:
    """In a task of its own, because cancelling a statement waits for the very connection that is dead."""
    task = asyncio.create_task(work)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    try:
        if not (await asyncio.wait([task], timeout=PATIENCE))[0]:
            raise Unavailable(f"Postgres gave no answer within {PATIENCE:g} seconds.")
        return task.result()
    finally:
        task.cancel()


class Impatient:
    """A session with a time limit on each statement, for work that has none as a whole."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def fetch(self, template: str, /, *args: object) -> list[Any]:
        return await promptly(self._session.fetch(template, *args))
