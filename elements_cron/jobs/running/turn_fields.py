"""The fields that an attempt runs with: those that the job had when its turn fell due."""

from elements_cron.jobs.running.claim import Claim
from elements_cron.jobs.timer import fired_for
from elements_cron.store.jobs import attempts


async def fields_of_turn(claim: Claim) -> str:
    job = claim.job
    if job.history.has_past_fields:
        wake = job.history.wake or {}
        tick, signal = fired_for(wake) if "timer" in wake else None, wake.get("signal")
        if past := await claim.fenced(lambda session: attempts.past_fields(session, job.id, job.turn, tick, signal)):
            return past[0]
    return job.fields or await claim.fenced(lambda session: attempts.fields(session, job.id))
