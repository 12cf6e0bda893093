"""What a person at the admin page does at the worst moment."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from random import Random

from elements_cron import Cron, sql
from faults.deployment import Deployment
from faults.insisting import insist
from faults.victims import JOBS, is_unfinished, next_start

OTHERS = [*JOBS, "Sleeper", "Mailbox", "Parent", "Exclusive", "Isolated"]


async def cancel_and_retry(names: Collection[str], deployment: Deployment, random: Random) -> bool:
    """It leaves the job's process to other faults. Half of the retries come at once."""
    ledger, cron = deployment.ledger, Cron(database_url=deployment.servers.url_of_either)
    async with cron.connect():
        # Most jobs are over in less time than a first call takes on a busy machine.
        await insist(partial(sql, "select elements.jobs_cancel('{}', 0, '')"))
        _, start = await next_start(deployment, names)
        ledger.write("cancelled", job=start.job)
        landed = await insist(partial(cron.jobs.cancel, start.job)) and is_unfinished(ledger, start)
        await asyncio.sleep(random.choice([0, random.random()]))
        await insist(partial(retry, cron, start.job))
    return bool(landed)


async def retry(cron: Cron, job_id: int) -> None:
    # A try whose reply was lost, or another of these faults, may have done it.
    with suppress(ValueError):
        await cron.jobs.retry(job_id)
