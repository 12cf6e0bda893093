"""What a task is told of its tick, and so is a job that is declared as a task."""

from dataclasses import dataclass, field
from datetime import datetime

import asyncpg

from elements_cron.runtime.runtime import State


@dataclass(frozen=True, slots=True)
class Tick:
    """One instant of a task's schedule. `idempotency_key` is the same for every run of that instant."""

    name: str
    scheduled_at: datetime
    idempotency_key: str
    state: State = field(repr=False)
    _connection: asyncpg.Connection | None = field(default=None, repr=False)

    @property
    def connection(self) -> asyncpg.Connection:
        """The connection that an atomic task's transaction is on."""
        if self._connection is None:
            raise AttributeError(f"Only an atomic task has a connection. Declare {self.name!r} with atomic=True.")
        return self._connection
