"""`expires=`, for a job that a worker has claimed."""

from datetime import UTC, datetime

from elements_cron.jobs.errors import JobFailed
from elements_cron.jobs.running.claim import Claim
from elements_cron.store.jobs import journal


def expiry(deadline: float) -> JobFailed:
    instant = datetime.fromtimestamp(deadline, UTC).isoformat(" ", "seconds")
    return JobFailed(f"It expired at {instant} without having started. A retry runs it all the same.")


async def meet_deadline(claim: Claim, deadline: float) -> None:
    # A replace may leave a deadline on a recurring job, whose timer says when it runs.
    if claim.claimed_at.timestamp() >= deadline and not claim.job.history.wake:
        raise expiry(deadline)
    await claim.fenced(lambda session: journal.lift_deadline(session, claim.fence))
