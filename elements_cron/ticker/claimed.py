"""A claimed tick."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from elements_cron.runtime.runs.leases import Hold
from elements_cron.store.ticks.claims import RunUpdate
from elements_cron.ticker.agenda import AgendaItem


@dataclass(eq=False, slots=True)
class ClaimedTick:
    """`run_id` is None while it waits in line. A `requested` run leaves the schedule where it is."""

    item: AgendaItem
    tick: datetime
    hold: Hold
    run_id: int | None
    requested: bool = False
    salt: UUID | None = None  # Gives a new idempotency key to a tick that a backfill runs again.

    def change(self) -> RunUpdate:
        """Names this claim in an update. With no more keys, the update hands the claim back."""
        return {"task": self.item.task_id, "claim": self.hold.lease.text}
