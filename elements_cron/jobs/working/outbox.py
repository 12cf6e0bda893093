"""Attempts that have ended, from their outcome until Postgres has it."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, cast

from elements_cron.jobs.running.attempt import Attempt
from elements_cron.jobs.running.claim import longer_pause
from elements_cron.jobs.working.settling import settle
from elements_cron.runtime.runs.ending import Ending
from elements_cron.runtime.runs.finished import FinishedRun
from elements_cron.runtime.runs.service import Service
from elements_cron.settings import Settings
from elements_cron.store.jobs import attempts
from elements_cron.store.jobs.attempts import MOST_BYTES, Outcome, is_plain_success
from elements_cron.store.text import storable

log = logging.getLogger("elements_cron")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# The keys of an outcome whose values come from the job's own code.
_DETAILS = ("result", "unsaved", "warning", "progress", "reason", "error")


@dataclass(slots=True)
class Ended:
    """`plain` while `jobs_succeed` may write it, which gets one try.

    `alone` once Postgres has rejected a batch that it was in, and `bare` once it has rejected this one.
    """

    attempt: Attempt
    ending: Ending
    outcome: Outcome
    plain: bool = False
    pause: float = 0.0
    alone: bool = False
    bare: bool = False


class Parcel(NamedTuple):
    """What one exchange writes."""

    ended: list[Ended]
    successes: list[Outcome]
    outcomes: list[Outcome]
    entangled: bool
    suspect: bool


class Outbox:
    def __init__(self, worker: Service, on_ready: Callable[[], None]) -> None:
        self._worker = worker
        self._worker_id = str(worker.id)
        self._on_ready = on_ready
        self._ready: deque[Ended] = deque()

    def __bool__(self) -> bool:
        return bool(self._ready)

    def add(self, attempt: Attempt, ending: Ending) -> None:
        outcome = self._settle(attempt, ending)
        self._put(Ended(attempt, ending, outcome, is_plain_success(attempt.claim.job, outcome)))

    def take(self) -> Parcel:
        ended, size = list[Ended](), 0
        while self._ready and size < MOST_BYTES and not (ended and (ended[0].alone or self._ready[0].alone)):
            ended.append(each := self._ready.popleft())
            size += len(each.outcome.get("result", "")) + len(each.outcome.get("error") or "")
        successes = [each.outcome for each in ended if each.plain]
        others = [each for each in ended if not each.plain]
        entangled = any(each.attempt.claim.job.entangled for each in others)
        return Parcel(ended, successes, [each.outcome for each in others], entangled, bool(ended) and ended[0].alone)

    def put_back(self, parcel: Parcel) -> None:
        self._ready.extendleft(reversed(parcel.ended))

    def rejected(self, parcel: Parcel, error: Exception) -> None:
        """Each is tried by itself, so that a bad one holds up no other. That one is recorded without its details."""
        for ended in parcel.ended:
            job = ended.attempt.claim.job
            if ended.alone:
                log.error("Postgres refuses the outcome of job %r (id %d): %s", job.name, job.id, error)
                if ended.bare:
                    ended.attempt.claim.hold.release()  # Its lease runs out, and it counts as lost.
                    continue
                ended.bare, ended.outcome = True, _bare(ended.outcome, error)
            ended.alone, ended.plain = True, False
            self._put(ended)

    async def confirm(self, parcel: Parcel, written: set[int]) -> None:
        link = self._worker.link
        missed = [each.outcome["id"] for each in parcel.ended if each.outcome["id"] not in written]
        found = await link.persist(lambda _: attempts.unwritten(link, missed)) if missed else {}
        for ended in parcel.ended:
            claim = ended.attempt.claim
            now = found.get(claim.job.id)
            ours = now is not None and now.token == claim.hold.lease.token
            if now and ours and now.leased:
                changed, claim.job = now.job.revision != claim.job.revision, now.job
                # With no pause, or a steady stream of replaces would keep the attempt from ever ending.
                if changed or ended.plain:
                    self._put(Ended(ended.attempt, ended.ending, self._settle(ended.attempt, ended.ending)))
                else:  # Somebody's open transaction has locked it.
                    self._worker.workload.spawn(self._put_later(ended))
                continue
            claim.hold.release()
            if claim.job.id in written or ours:
                self._announce(ended)
            else:
                log.info("Job %r (id %d) was cancelled or taken over.", claim.job.name, claim.job.id)

    def _settle(self, attempt: Attempt, ending: Ending) -> Outcome:
        claim, retention = attempt.claim, self._worker.runtime.settings.retention
        outcome = settle(claim.job, claim.hold.lease.text, ending, claim.options, retention, self._worker_id)
        outcome.update(attempt.findings)  # type: ignore[typeddict-item]
        if not outcome.get("gave_up"):  # The next attempt must replay the gather with the same failed children.
            outcome.pop("blames", None)
        return outcome

    def _put(self, ended: Ended) -> None:
        self._ready.append(ended)
        self._on_ready()

    async def _put_later(self, ended: Ended) -> None:
        ended.pause = longer_pause(ended.pause)
        await asyncio.sleep(ended.pause)
        self._put(ended)

    def _announce(self, ended: Ended) -> None:
        announcer, claim, outcome = self._worker.runtime.announcer, ended.attempt.claim, ended.outcome
        status = outcome.get("failure", ended.ending.status)
        if status != "waiting" and announcer.wants(status):
            announcer.announce(
                FinishedRun(
                    kind="job",
                    id=claim.job.id,
                    name=claim.job.name,
                    status=status,
                    scheduled_at=_EPOCH + timedelta(seconds=claim.job.run_at),
                    ran_at=claim.claimed_at,
                    duration_ms=ended.attempt.duration_ms,
                    error=outcome.get("error", ended.ending.error),
                    exception=ended.ending.exception,
                    will_retry=status != "succeeded" and not outcome.get("gave_up"),
                )
            )


def _bare(outcome: Outcome, error: Exception) -> Outcome:
    """The same move, with Postgres's complaint in place of the details."""
    why = storable(f"Postgres refused the outcome of this attempt: {error}".splitlines()[0])
    bare = cast(Outcome, {key: value for key, value in outcome.items() if key not in _DETAILS})
    bare.update({"keep": Settings.retention.total_seconds(), "warning": why})
    if "failure" in outcome:
        bare["error"] = why
    elif "result" in outcome or "unsaved" in outcome:
        bare["unsaved"] = why
    return bare
