"""Pausing, resuming and running a task by hand, from Python, HTTP or the command line."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Literal

from elements_cron.errors import NotFound, near_names
from elements_cron.schedule import latest_tick, parse_schedule
from elements_cron.store import tasks
from elements_cron.store.session import Session, read_clock
from elements_cron.store.text import checked

LONGEST_NOTE = 1000


async def control(
    session: Session,
    action: Literal["pause", "resume", "run"],
    name: str,
    *,
    by: str,
    note: str | None = None,
    scheduled_at: datetime | None = None,
    declared: Collection[str] = (),
) -> bool:
    """False when it was so already, or the same run has just been asked for."""
    by = checked("The name of who asked", by)
    note = checked("The note", note.strip(), LONGEST_NOTE) if note and note.strip() else None
    if name not in declared and name not in (known := await tasks.names(session)):
        raise NotFound(f"There is no task called {name[:200]!r}.", near_names(name, {*known, *declared}))
    if scheduled_at is not None:
        await _check_tick(session, name, scheduled_at)
    return await tasks.control(session, name, action, scheduled_at, by, note)


async def _check_tick(session: Session, name: str, instant: datetime) -> None:
    """Any other instant would run under a key of its own, and so do a tick's work twice."""
    if not isinstance(instant, datetime) or instant.utcoffset() is None:
        raise ValueError(f"{instant} is not a datetime with a time zone. Add one, like tzinfo=UTC or a final Z.")
    if instant > await read_clock(session):
        raise ValueError(f"{instant.isoformat()} is still to come. Name a past tick, or none to run {name!r} now.")
    instant = instant.astimezone(UTC)
    nearest = [latest_tick(parse_schedule(words), instant) for words in await tasks.schedules(session, name)]
    if nearest and instant not in nearest and not await tasks.has_run(session, name, instant):
        advice = f"The one before it is {nearest[0].isoformat()}." if nearest[0] else "Name a later one."
        raise ValueError(f"{instant.isoformat()} is not a tick of {name!r}. {advice}")
