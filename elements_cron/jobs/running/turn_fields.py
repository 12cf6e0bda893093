"""The fields that an attempt runs with: those that the job had when its turn fell due."""

from elements_cron.jobs.running.claim import Claim
from elements_cron.jobs.serializing import StoredFields
from elements_cron.jobs.timer import tick_with_past_fields
from elements_cron.store.jobs import attempts


async def fields_of_turn(claim: Claim) -> StoredFields:
    job = claim.job
    if job.history.has_past_fields:
        tick = tick_with_past_fields(job.history)
        if past := await claim.fenced(lambda session: attempts.past_fields(session, job.id, job.turn, tick)):
            return StoredFields(*past[0])
    if job.fields is None:
        return StoredFields(*await claim.fenced(lambda session: attempts.fields(session, job.id)))
    return StoredFields(job.fields, job.hints)
