"""Running a task's ticks in a past range: those with no successful run, or all of them again."""

import asyncio
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice

from elements_cron.runtime.catching_up import MOST_CAUGHT_UP
from elements_cron.schedule import Schedule, count_ticks, latest_tick, parse_schedule
from elements_cron.store.session import Session, read_clock
from elements_cron.store.text import aware
from elements_cron.store.ticks import backfills
from elements_cron.store.ticks.backfills import BackfillAnswer, PastSchedule, TaskStanding, Unsettled
from elements_cron.ticker.controls import checked_asking

MOST_TICKS = 100_000
_MOMENT = timedelta(microseconds=1)


async def backfill(
    session: Session,
    name: str,
    since: datetime,
    until: datetime,
    *,
    again: bool = False,
    by: str,
    note: str | None = None,
    declared: Collection[str] = (),
) -> int:
    """Returns how many runs it asked for. A range that reaches into the future ends now."""
    by, note = await checked_asking(session, name, by, note, declared)
    since, until = await past_range(session, since, until)
    if not isinstance(again, bool):
        raise TypeError(f"again is {again!r:.80}. Write True or False, with no quotes.")
    while True:  # The ticker may settle a tick meanwhile.
        task, ticks = await ticks_between(session, name, since, until)
        if not ticks:
            return 0
        owed, gap = _unsettled_before(task, ticks[0])
        answer = await backfills.ask(
            session, name, ticks, again=again, by=by, note=note, settled=task.settled, owed=owed, gap=gap
        )
        if answer.asked is not None:
            return answer.asked
        _refuse_to_guess(name, answer)


async def past_range(session: Session, since: datetime, until: datetime) -> tuple[datetime, datetime]:
    since, until = aware("since", since).astimezone(UTC), aware("until", until).astimezone(UTC)
    if since > until:
        raise ValueError("since is later than until, so the range has no ticks. Swap them.")
    return since, min(until, await read_clock(session))


async def ticks_between(
    session: Session, name: str, since: datetime, until: datetime
) -> tuple[TaskStanding, list[datetime]]:
    task = _checked(name, await backfills.standing(session, name))
    # The most that are allowed take seconds to work out, which the app's requests must not wait for.
    ticks = await asyncio.to_thread(lambda: list(islice(_past_ticks(task.schedules, since, until), MOST_TICKS + 1)))
    if len(ticks) > MOST_TICKS:
        raise ValueError(f"{name!r} has over {MOST_TICKS:,} ticks in that range. Backfill it a part at a time.")
    return task, ticks


def _checked(name: str, task: TaskStanding | None) -> TaskStanding:
    if task is None:
        raise ValueError(f"No replica has started with {name!r} yet, so it has no ticks. Start one, and ask again.")
    if task.every_replica:
        raise ValueError(f"{name!r} runs on every replica, for that process's own sake, so it has no ticks to make up.")
    return task


def _past_ticks(schedules: list[PastSchedule], since: datetime, until: datetime) -> Iterator[datetime]:
    """By the schedule that the task had at the time, or a changed hour would run each day again.

    The first one also stands for the time before the task was declared.
    """
    later = sorted(schedules, key=lambda schedule: schedule.since)
    starts = [since - _MOMENT, *(max(schedule.since, since - _MOMENT) for schedule in later)]
    for schedule, after, end in zip([schedules[0], *later], starts, [*starts[1:], until], strict=True):
        yield from _ticks(parse_schedule(schedule.description), after, min(end, until))


def _ticks(schedule: Schedule, after: datetime, until: datetime) -> Iterator[datetime]:
    while (tick := schedule.next_after(after)) and tick <= until:
        yield (after := tick)


def _unsettled_before(task: TaskStanding, first: datetime) -> tuple[list[datetime], Unsettled | None]:
    """The ticks before the range that the ticker has yet to deal with, as it would have: run late, or missed."""
    schedule = parse_schedule(task.description)
    oldest, last = schedule.next_after(task.settled), latest_tick(schedule, first - _MOMENT)
    if task.paused or not oldest or not last or last < oldest:
        return [], None
    count = count_ticks(schedule, task.settled, last)
    if task.catches_up and count <= MOST_CAUGHT_UP:
        return list(_ticks(schedule, task.settled, last)), None
    why = "No replica had taken this when later ticks were backfilled."
    return [], Unsettled(oldest.isoformat(), last.isoformat(), count, why)


def _refuse_to_guess(name: str, answer: BackfillAnswer) -> None:
    if answer.forgotten:
        raise ValueError(
            f"The history of {name!r} has been pruned, so it is not known whether its ticks up to "
            f"{answer.forgotten.isoformat()} succeeded. Begin after that, or pass again=True to run them regardless."
        )
    if answer.stray:
        raise ValueError(
            f"{name!r} ran at {answer.stray.isoformat()} on another schedule than it is known to have had then, so "
            "its ticks there may repeat that work. Leave that time out of the range, or pass again=True."
        )
