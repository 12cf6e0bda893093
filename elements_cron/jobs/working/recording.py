"""An attempt that has ended, from its outcome until Postgres has it."""

import asyncio
import logging
from typing import cast

from elements_cron.jobs.running.attempt import Attempt
from elements_cron.jobs.running.claim import longer_pause
from elements_cron.jobs.working.settling import settle
from elements_cron.runtime.runs.batcher import Batcher
from elements_cron.runtime.runs.ending import Ending
from elements_cron.runtime.runs.finished import FinishedRun
from elements_cron.runtime.runs.service import Service
from elements_cron.settings import Settings
from elements_cron.store.connections.failures import REJECTIONS
from elements_cron.store.jobs.attempts import ClaimedJob, Outcome
from elements_cron.store.jobs.phases import Move
from elements_cron.store.text import storable

log = logging.getLogger("elements_cron")

# Whether the outcome was written, or else the job as it is now, if it is still ours.
Verdict = bool | ClaimedJob

# The keys of an outcome whose values come from the job's own code.
_TEXTS = ("result", "unsaved", "warning", "progress", "reason", "error")


async def record(worker: Service, outcomes: Batcher[Outcome, Verdict], attempt: Attempt, ending: Ending) -> None:
    """Works the move out again if the job has been changed, and waits for as long as somebody has it locked."""
    claim, pause, refusal = attempt.claim, 0.0, None
    while True:
        outcome = _outcome(worker, attempt, ending)
        outcome = _bare(outcome, refusal) if refusal else outcome
        worker.alarm.ring()
        try:
            verdict = await outcomes.add(outcome, len(outcome.get("result", "")) + len(outcome.get("error") or ""))
        except REJECTIONS as error:
            log.error("Postgres refuses the outcome of job %r (id %d): %s", claim.job.name, claim.job.id, error)
            if refusal:
                return None  # Its lease runs out, and it counts as lost.
            refusal = error
            continue
        if verdict is True:
            return _announce(worker, attempt, ending, outcome)
        if verdict is False:
            return log.info("Job %r (id %d) was cancelled or taken over.", claim.job.name, claim.job.id)
        # No pause after a change, or a steady stream of replaces would keep the attempt from ever ending.
        if verdict.revision == claim.job.revision:
            await asyncio.sleep(pause := longer_pause(pause))
        claim.job = verdict


def _outcome(worker: Service, attempt: Attempt, ending: Ending) -> Outcome:
    claim, retention = attempt.claim, worker.runtime.settings.retention
    outcome = settle(claim.job, claim.hold.lease.text, ending, claim.options, retention, worker.id_text)
    outcome.update(attempt.findings)  # type: ignore[typeddict-item]
    if attempt.lingers:
        outcome.update({"move": Move.LINGER, "details": {}})
    # Until the job gives up, the next attempt must replay the gather with the same failed children.
    if attempt.blames is not None and outcome.get("details", {}).get("gave_up"):
        outcome["details"]["blames"] = attempt.blames
    return outcome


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


def _announce(worker: Service, attempt: Attempt, ending: Ending, outcome: Outcome) -> None:
    announcer, claim, details = worker.runtime.announcer, attempt.claim, outcome.get("details", {})
    status = details.get("failure", ending.status)
    if status != "waiting" and announcer.wants(status):
        announcer.announce(
            FinishedRun(
                kind="job",
                id=claim.job.id,
                name=claim.job.name,
                status=status,
                scheduled_at=claim.job.run_at,
                ran_at=claim.claimed_at,
                duration_ms=attempt.duration_ms,
                error=outcome.get("error", ending.error),
                exception=ending.exception,
                will_retry=status != "succeeded" and not details.get("gave_up"),
            )
        )
