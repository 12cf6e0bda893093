"""An attempt that has ended, from its outcome until Postgres has it."""

import asyncio
import logging
from dataclasses import dataclass, field
from datetime import timedelta
from typing import cast

from elements_cron.jobs.declaring.handlers import HANDLER, has_handler
from elements_cron.jobs.errors import StepMustRetry
from elements_cron.jobs.running.attempt import Attempt
from elements_cron.jobs.running.claim import longer_pause
from elements_cron.jobs.running.passes import causes_of
from elements_cron.jobs.working.settling import Circumstances, settle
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
_SUCCESS = Circumstances()


@dataclass(slots=True)
class Recording:
    """One that is `put_off` has not started. `refusal` is set once Postgres has rejected its outcome."""

    worker: Service
    outcomes: "Batcher[Recording, None]"
    attempt: Attempt
    ending: Ending
    put_off: timedelta | None = None
    outcome: Outcome = field(init=False)
    pause: float = 0.0
    refusal: Exception | None = None

    def send(self) -> None:
        attempt, claim, retention = self.attempt, self.attempt.claim, self.worker.runtime.settings.retention
        known = _SUCCESS if self.ending.status == "succeeded" else self._circumstances()
        outcome = settle(
            claim.job, claim.hold.lease.text, self.ending, claim.options, retention, self.worker.id_text, known
        )
        outcome.update(attempt.findings)  # type: ignore[typeddict-item]
        if attempt.lingers:
            outcome.update({"move": Move.LINGER, "details": {}})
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

    def _circumstances(self) -> Circumstances:
        attempt, claim, journal, error = self.attempt, self.attempt.claim, self.attempt.journal, self.ending.exception
        retry = journal.verdict if isinstance(journal.verdict, StepMustRetry) else None
        delay = retry.delay if retry and retry.error is error else self.put_off
        causes, is_spent = causes_of(journal, error) if error else ([], False)
        is_handled = has_handler(attempt.job_class) and not claim.job.name.endswith(HANDLER)
        handler = claim.job.name + HANDLER if is_handled else None
        return Circumstances(journal.has_advanced, delay, causes, is_spent, handler, claim.shape)

    async def _send_later(self) -> None:
        await asyncio.sleep(self.pause)
        self.send()

    def _announce(self) -> None:
        announcer, claim, details = self.worker.runtime.announcer, self.attempt.claim, self.outcome.get("details", {})
        status = details.get("failure", self.ending.status)
        if missed := details.get("missed"):
            log.warning(
                "Job %r (id %d) did not run for %d of its ticks, from %s to %s. %s",
                *(claim.job.name, claim.job.id, missed["count"], missed["due"], missed["until"], missed["why"]),
            )
        if status != "waiting" and self.put_off is None and announcer.wants(status):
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
    """The outcome with Postgres's complaint in place of the texts from the job's code, which it has rejected."""
    why = storable(f"Postgres refused the outcome of this attempt: {error}".splitlines()[0])
    bare = cast(Outcome, {key: value for key, value in outcome.items() if key not in _TEXTS})
    bare.update({"keep": Settings.retention.total_seconds(), "warning": why})
    if "failure" in outcome.get("details", ()):
        bare["error"] = why
    elif "result" in outcome or "unsaved" in outcome:
        bare["unsaved"] = why
    return bare
