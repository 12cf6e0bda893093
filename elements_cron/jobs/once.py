"""`schedule` and `signal`, called from `run` outside a step, happen once however often `run` starts again."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterable
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeVar

from elements_cron.jobs.errors import Mismatch
from elements_cron.jobs.running.journal import ANYWAY, IN_RUN, Journal
from elements_cron.jobs.serializing.digests import BETWEEN_PAUSES, digest_of, encoded
from elements_cron.jobs.steps.calls import site_of
from elements_cron.jobs.steps.loops import is_in_loop
from elements_cron.jobs.steps.sends import without_present_time, without_times_and_uuids
from elements_cron.runtime.calls.calling import FORWARD
from elements_cron.runtime.calls.given import run_sync
from elements_cron.runtime.containment.tasks import Branches, Frames, current_task, frames_here
from elements_cron.runtime.runs.ending import LEASE_LOST
from elements_cron.store.drivers import sqlstate_of
from elements_cron.store.jobs.journal import ATTEMPT_IS_OVER, Note, SavingSession
from elements_cron.store.session import Session

T = TypeVar("T")

# Stands for the site of a call that one pass may come to many times.
_IN_LOOP = "in a loop"
# The site of a `_sync` call, whose async twin runs in another thread or process.
_SYNC_SITE: ContextVar[str | None] = ContextVar("elements_cron site", default=None)
# How far Postgres's clock may be ahead of our estimate, in seconds.
_CLOCK_ERROR = 0.1
_SENT_AGAIN = (
    "{}() is about to send what it sent before run() started again, with only a time or a UUID changed. "
    "Take that value from a step, make the call inside a step, or give it an idempotency_key. "
)


class Sending(NamedTuple):
    """`earlier` has the ids of what was sent before `run` started again, by index. `note` is the entry for the rest."""

    earlier: dict[int, int]
    note: Note | None = None

    def on(self, session: Session, was_sent: str = "true") -> Session:
        """Has the statement that sends also save the journal's entry, so that both commit or neither does."""
        return _FencedSession(SavingSession(session, self.note, was_sent)) if self.note else session


class _FencedSession(NamedTuple):
    """Cancels the attempt if its job has been taken over. An ordinary error could be caught by `except Exception`."""

    session: Session

    async def fetch(self, template: str, /, *args: object) -> list[Any]:
        try:
            return await self.session.fetch(template, *args)
        except Exception as error:
            if sqlstate_of(error) == ATTEMPT_IS_OVER and (journal := IN_RUN.get()) and current_task():
                journal.claim.execution.abort(LEASE_LOST)
            raise


_ORDINARY = Sending({})


async def sending(method: str, sends: Iterable[object], *, has_key: bool = False) -> Sending:
    """Looks each of a call's jobs or signals up in the journal. Two equal ones in one pass of `run` are still two."""
    if FORWARD:  # A job's child process, with a connection of its own.
        sent: Sending = FORWARD[0](_from_journal, method, [*map(encoded, sends)], _SYNC_SITE.get(), has_key)
        return sent
    if not (journal := IN_RUN.get()):
        return _ORDINARY
    site = _IN_LOOP if method == "schedule_many" else _SYNC_SITE.get() or _site(frames_here(journal.branches))
    return await _from_journal(method, map(encoded, sends), site, has_key)


def send_sync(method: str, connection: object, start: Callable[[], Coroutine[Any, Any, T]]) -> T:
    if FORWARD or IN_RUN.get():
        start = partial(_at_site, _site(frames_here(Branches())), start)
    return run_sync(method, connection, start)


async def _at_site(site: str, start: Callable[[], Coroutine[Any, Any, T]]) -> T:
    token = _SYNC_SITE.set(site)
    try:
        return await start()
    finally:
        _SYNC_SITE.reset(token)


@lru_cache(maxsize=1024)
def _site(frames: Frames) -> str:
    return _IN_LOOP if is_in_loop(frames) else site_of(frames)


async def _from_journal(method: str, sends: Iterable[bytes], site: str, has_key: bool) -> Sending:
    journal = IN_RUN.get()
    # A cancelled job can no longer write to its journal, so what it sends on its way out is not recorded.
    if not journal or journal.is_over or journal.claim.execution.stopped is LEASE_LOST:
        return _ORDINARY

    def digest(value: object) -> str:
        """A signal carries no variables."""
        return digest_of(value) if method == "signal" else journal.with_carried(digest_of(value))

    def likeness(send: bytes, without: Callable[[bytes], bytes], kind: str) -> str:
        return "" if (rest := without(send)) == send else digest((kind, site, rest))

    without_now = partial(without_present_time, is_present=partial(_is_in_this_pass, journal))
    take, in_loop = partial(journal.replay.sent.take, method), site == _IN_LOOP
    earlier, new = {}, []
    for index, send in enumerate(sends):
        if index % BETWEEN_PAUSES == BETWEEN_PAUSES - 1:
            await asyncio.sleep(0)
        exact, timeless = digest(send), likeness(send, without_now, "now")
        if (job_id := take(exact)) is not None or (not in_loop and (job_id := take(timeless)) is not None):
            earlier[index] = job_id
            continue
        # In a loop, a UUID or a past time is often all that tells two items apart.
        bare = "" if in_loop else likeness(send, without_times_and_uuids, "any")
        # It may be the earlier one made anew or another row's, so neither sending nor skipping it is safe.
        is_doubtful = not has_key and (take(timeless) is not None or take(bare) is not None)
        if is_doubtful and not journal.claim.job.history.waives("mismatch"):
            journal.end(Mismatch(_SENT_AGAIN.format(method) + ANYWAY))
        new.append(":".join(filter(None, (exact, timeless, bare))))
    note = journal.note(journal.new_position(), "once", method, {"digest": " ".join(new)}) if new else None
    return Sending(earlier, note)


def _is_in_this_pass(journal: Journal, moment: float) -> bool:
    """By this machine's clock, or by Postgres's."""
    claimed, now = journal.claim.claimed_at.timestamp(), journal.claim.execution.runtime.clock.now().timestamp()
    return journal.began <= moment <= time.time() or claimed <= moment <= now + _CLOCK_ERROR
