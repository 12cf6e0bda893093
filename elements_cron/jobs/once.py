"""`schedule` and `signal`, called from `run` outside a step, happen once however often `run` starts again."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from elements_cron.jobs.running.journal import IN_RUN
from elements_cron.jobs.serializing.digests import digest_of
from elements_cron.runtime.calls.calling import FORWARD
from elements_cron.runtime.containment.tasks import current_task
from elements_cron.runtime.runs.ending import LEASE_LOST
from elements_cron.store.drivers import sqlstate_of
from elements_cron.store.jobs.journal import ATTEMPT_IS_OVER, Note, SavingSession
from elements_cron.store.session import Session


class Sending(NamedTuple):
    """`earlier` is what an equal call returned before `run` started again. Otherwise `note` is the entry to save."""

    earlier: dict[str, Any] | None = None
    lineage: list[int] | None = None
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


_ORDINARY = Sending()


def is_once_only() -> bool:
    return IN_RUN.get() is not None


def sending(method: str, *what: object, lineage: Sequence[int] = ()) -> Sending:
    """Looks the call up in the journal by `what` it sends.

    Making an equal call twice in one `run` still sends twice.
    """
    if FORWARD:  # A job's child process, with a connection of its own.
        sent: Sending = FORWARD[0](_in_worker, method, digest_of(what))
        return sent
    return _from_journal(method, digest_of(what), lineage) if is_once_only() else _ORDINARY


async def _in_worker(method: str, digest: str) -> Sending:
    return _from_journal(method, digest, ())


def _from_journal(method: str, digest: str, lineage: Sequence[int]) -> Sending:
    journal = IN_RUN.get()
    # A cancelled job can no longer write to its journal, so what it sends on its way out is not recorded.
    if not journal or journal.is_over or journal.claim.execution.stopped is LEASE_LOST:
        return _ORDINARY
    if method != "signal":  # A signal carries no variables.
        digest = journal.with_carried(digest)
    if entry := journal.replay.take_once(method, digest):
        return Sending(json.loads(entry.result or ""), entry.lineage)
    return Sending(note=journal.note(journal.new_position(), "once", method, {"digest": digest, "lineage": lineage}))
