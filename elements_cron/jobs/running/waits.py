"""`wait`, for a time or for a signal. A replay ignores the length given, since `deadline - now` is negative by then."""

from collections.abc import Callable
from datetime import datetime, timedelta

from elements_cron.jobs.running.journal import Journal
from elements_cron.jobs.signals import Signal, signal_in
from elements_cron.store.jobs import journal as stored
from elements_cron.store.jobs.journal import Content


async def wait_for_time(
    journal: Journal, read_end: Callable[[], timedelta | datetime], reason: str | None, affinity: bool
) -> None:
    if saved := await journal.next("wait", ""):
        if (until := saved.until) and until <= journal.claim.claimed_at:
            return
    else:
        end = read_end()
        content: Content = (
            {"instant": end.isoformat()} if isinstance(end, datetime) else {"seconds": end.total_seconds()}
        )
        until = (await journal.save(journal.new_position(), "wait", "", content)).until
    await journal.suspend(until, reason, affinity)


async def wait_for_signal(
    journal: Journal,
    names: list[str],
    read_end: Callable[[], timedelta | datetime | None],
    reason: str | None,
    affinity: bool,
) -> Signal | None:
    claim, entry = journal.claim, await journal.next("signal", ", ".join(names), "wait")
    if entry is None or entry.status == "waiting":
        journal.end_rehearsal()
        end = None if entry else read_end()
        instant = end if isinstance(end, datetime) else None
        seconds = end.total_seconds() if isinstance(end, timedelta) else None
        header = journal.header(entry.position if entry else journal.new_position())
        entry = await claim.fenced(
            lambda session: stored.await_signal(session, claim.fence, header, names, instant, seconds)
        )
        if entry.status == "waiting":
            await journal.suspend(entry.until, reason, affinity)
        journal.has_advanced = True
    return signal_in(await journal.result_of(entry))


async def opening_signal(journal: Journal) -> Signal | None:
    """A signal that begins a turn is its first entry."""
    return signal_in(await journal.result_of(journal.replay.take(journal.replay.unread[0])))
