"""Dismissing missed ticks that need no run."""

from collections.abc import Collection
from datetime import datetime

from elements_cron.store.session import Session
from elements_cron.store.text import aware
from elements_cron.store.ticks import missed
from elements_cron.ticker.controls import checked_asking


async def dismiss(
    session: Session,
    name: str,
    since: datetime | None,
    until: datetime | None,
    *,
    by: str,
    note: str | None = None,
    declared: Collection[str] = (),
) -> int:
    """Returns how many ticks it dismissed. A stretch that was missed together is dismissed together."""
    by, note = await checked_asking(session, name, by, note, declared)
    since, until = (None if end is None else aware(what, end) for what, end in (("since", since), ("until", until)))
    if since and until and since > until:
        raise ValueError("since is later than until, so the range has no ticks. Swap them.")
    ticks, first, last = await missed.dismiss(session, name, since, until, by, note)
    if first and last:
        raise ValueError(
            f"{name!r} missed the ticks from {first.isoformat()} to {last.isoformat()} together, and the range has "
            "only some of them. Backfill those that need a run, and then dismiss the whole stretch."
        )
    return ticks
