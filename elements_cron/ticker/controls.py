"""Pausing and resuming a task, and asking for a run or withdrawing it."""

from collections.abc import Collection
from datetime import UTC, datetime

from elements_cron.errors import no_such_task
from elements_cron.schedule import count_ticks, latest_tick, parse_schedule
from elements_cron.store.session import Session, read_clock
from elements_cron.store.text import aware, checked
from elements_cron.store.ticks import tasks

LONGEST_NOTE = 1000


async def control(
    session: Session,
    action: tasks.Action,
    name: str,
    *,
    by: str,
    note: str | None = None,
    scheduled_at: datetime | None = None,
    declared: Collection[str] = (),
) -> bool:
    """False when it was so already, the same run has just been asked for, or there is none to withdraw."""
    by, note = await checked_asking(session, name, by, note, declared)
    if scheduled_at is not None:
        await _check_tick(session, name, aware("scheduled_at", scheduled_at))
    if action == "run" and await tasks.nobody_would_hear(session, name):
        raise ValueError(f"{name!r} runs on every live replica, and none has it. Ask again once one has started.")
    if action == "resume":  # Whoever paused it may have died before recording the ticks that were owed.
        await _miss_before_pause(session, name, by)
    changed = await tasks.control(session, name, action, scheduled_at, by, note)
    if action == "pause":
        await _miss_before_pause(session, name, by)
    return changed


async def checked_asking(
    session: Session, name: str, by: str, note: str | None, declared: Collection[str]
) -> tuple[str, str | None]:
    """Checks that there is such a task, and returns who asked and their note as they are stored."""
    if not isinstance(name, str):
        example = getattr(name, "__name__", "refresh_stats")
        raise TypeError(f"A task goes by its name, and this is a {type(name).__name__}. Pass a str, like {example!r}.")
    by = checked("The name of who asked", by)
    note = note.strip() if isinstance(note, str) else note
    note = checked("The note", note, LONGEST_NOTE) if note else None
    if name not in declared and name not in (known := await tasks.names(session)):
        raise no_such_task(name, {*known, *declared})
    return by, note


def read_tick(what: str, text: str, otherwise: str = ", or leave it out to run the task now") -> datetime:
    try:
        instant = datetime.fromisoformat(" ".join(text.upper().split()).replace(" UTC", "Z"))
    except ValueError:
        instant = None
    if not instant or not instant.tzinfo:
        raise ValueError(
            f"{what} is {text!r:.80}, which is not a date and time with an offset. "
            f'Write it like "2025-01-31 02:00Z" or "2025-01-31T03:00+01:00"{otherwise}.'
        )
    return aware(what, instant).astimezone(UTC)


async def _miss_before_pause(session: Session, name: str, by: str) -> None:
    """Resuming counts from then, so ticks that were still owed at the pause would leave no record."""
    if span := await tasks.span_before_pause(session, name):
        description, settled, paused_at = span
        schedule = parse_schedule(description)
        first, last = schedule.next_after(settled), latest_tick(schedule, paused_at)
        if first and last and first <= last:
            count = count_ticks(schedule, settled, last)
            why = "This fell due, but the task was paused before it could start."
            await tasks.miss_before_pause(session, name, first, last, count, by, why)


async def _check_tick(session: Session, name: str, instant: datetime) -> None:
    """Any other instant would run under a key of its own, and so do a tick's work twice."""
    if instant > await read_clock(session):
        raise ValueError(f"{instant.isoformat()} is still to come. Name a past tick, or none to run {name!r} now.")
    instant = instant.astimezone(UTC)
    nearest = [latest_tick(parse_schedule(words), instant) for words in await tasks.schedules(session, name)]
    if nearest and instant not in nearest and not await tasks.has_run(session, name, instant):
        advice = f"The one before it is {nearest[0].isoformat()}." if nearest[0] else "Name a later one."
        raise ValueError(f"{instant.isoformat()} is not a tick of {name!r}. {advice}")
