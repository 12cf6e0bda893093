"""An attempt that has ended, from its outcome until Postgres has it."""

import asyncio
import logging
from dataclasses import dataclass, field
from typing import cast

from elements_cron.jobs.running.attempt import Attempt
from elements_cron.jobs.running.claim import longer_pause
from elements_cron.jobs.working.settling import settle
from elements_cron.runtime.runs.batcher import Batcher
from elements_cron.runtime.runs.ending import Ending
from elements_cron.runtime.runs.finished import FinishedRun
from elements_cron.runtime.runs.service import Service
from elements_cron.settings import Settings
from elements_cron.store.jobs.attempts import Exchange, Outcome
from elements_cron.store.jobs.phases import Move
from elements_cron.store.text import storable

log = logging.getLogger("elements_cron")

# The keys of an outcome whose values come from the job's own code.
_TEXTS = ("result", "unsaved", "warning", "progress", "reason", "error")


@dataclass(slots=True)
class Recording:
    """`refusal` is set once Postgres has rejected its outcome."""

    worker: Service
    outcomes: "Batcher[Recording, None]"
    attempt: Attempt
    ending: Ending
    outcome: Outcome = field(init=False)
    pause: float = 0.0
    refusal: Exception | None = None

    def send(self) -> None:
        attempt, claim, retention = self.attempt, self.attempt.claim, self.worker.runtime.settings.retention
        outcome = settle(claim.job, claim.hold.lease.text, self.ending, claim.options, retention, self.worker.id_text)
        outcome.update(attempt.findings)  # type: ignore[typeddict-item]
        if attempt.lingers:
            outcome.update({"move": Move.LINGER, "details": {}})
        # Until the job gives up, the next attempt must replay the gather with the same failed children.
        if attempt.blames is not None and outcome.get("details", {}).get("gave_up"):
            outcome["details"]["blames"] = attempt.blames
        self.outcome = _bare(outcome, self.refusal) if self.refusal else outcome
        self.outcomes.add(self, len(outcome.get("result", "")) + len(outcome.get("error") or ""))
        self.worker.alarm.ring()

    def confirm(self, reply: Exchange) -> None:
        """Works the move out again if the job has been changed, and waits for as long as somebody has it locked."""
        claim = self.attempt.claim
        if job := reply.unwritten.get(claim.job.id):
            # No pause after a change, or a steady stream of replaces would keep the attempt from ever ending.
            self.pause = longer_pause(self.pause) if job.revision == claim.job.revision else 0
            claim.job = job
            self.worker.workload.spawn(self._send_later())
            return
        claim.hold.release()
        if claim.job.id in reply.written:
            self._announce()
        else:
            log.info("Job %r (id %d) was cancelled or taken over.", claim.job.name, claim.job.id)

    def refused(self, error: Exception) -> None:
        claim = self.attempt.claim
        log.error("Postgres refuses the outcome of job %r (id %d): %s", claim.job.name, claim.job.id, error)
        if self.refusal:
            claim.hold.release()  # Its lease runs out, and it counts as lost.
        else:
            self.refusal = error
            self.send()

    async def _send_later(self) -> None:
        await asyncio.sleep(self.pause)
        self.send()

    def _announce(self) -> None:
        announcer, claim, details = self.worker.runtime.announcer, self.attempt.claim, self.outcome.get("details", {})
        status = details.get("failure", self.ending.status)
        if status != "waiting" and announcer.wants(status):
            announcer.announce(
                FinishedRun(
                    kind="job",
                    id=claim.job.id,
                    name=claim.job.name,
                    status=status,
                    scheduled_at=claim.job.run_at,
                    ran_at=claim.claimed_at,
                    duration_ms=self.attempt.duration_ms,
                    error=self.outcome.get("error", self.ending.error),
                    exception=self.ending.exception,
                    will_retry=status != "succeeded" and not details.get("gave_up"),
                ),
                claim.execution.failed_in,
            )


def _bare(outcome: Outcome, error: Exception) -> Outcome:
    """The same move, with Postgres's complaint in place of what the job's code gave."""
    why = storable(f"Postgres refused the outcome of this attempt: {error}".splitlines()[0])
    bare = cast(Outcome, {key: value for key, value in outcome.items() if key not in _TEXTS})
    bare.update({"keep": Settings.retention.total_seconds(), "warning": why})
    if "failure" in outcome.get("details", ()):
        bare["error"] = why
    elif "result" in outcome or "unsaved" in outcome:
        bare["unsaved"] = why
    return bare
