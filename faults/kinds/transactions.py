"""A user's transaction that signals, cancels and replaces jobs, and then stays open."""

import asyncio
from contextlib import suppress
from functools import partial
from random import Random
from typing import Any

import asyncpg
from pydantic import ConfigDict

from elements_cron import Cron, Job
from faults.deployment import Deployment
from faults.insisting import OUTAGES, insist
from faults.kinds.steering import OTHERS, retry
from faults.roster import LEASE
from faults.slot import PATIENCE
from faults.victims import next_start

_UNFINISHED = """
    select id, name, key from elements.jobs where finished_at is null and name = any($1) order by random() limit 8
"""
_WORKERS_WAITING = """
    select left(query, 200) from pg_stat_activity
    where $1 = any(pg_blocking_pids(pid)) and query ~ 'jobs_(exchange|save|renew|take|prune|signal)|job_is_ours'
      and query_start < clock_timestamp() - interval '0.2 seconds' and pid <> pg_backend_pid()
"""


async def stay_open(deployment: Deployment, random: Random) -> bool:
    """It stays open until jobs enqueued meanwhile have finished. Half are rolled back, and those act more freely."""
    cron, commits = Cron(database_url=deployment.servers.url_of_either), random.random() < 0.5
    names = OTHERS if commits else [*OTHERS, "Child", "Paced"]
    cancelled, landed = list[int](), False
    async with cron.connect():
        _, running = await next_start(deployment, ["Exclusive", "Retrying", "Mailbox"])
        with suppress(*OUTAGES, LookupError):
            user = await asyncpg.connect(deployment.servers.primary.url)
            try:
                await user.execute("begin")
                for job_id, name, key in [(running.job, running.name, None), *await user.fetch(_UNFINISHED, names)]:
                    await cron.jobs.signal(job_id, "noise", connection=user)
                    if name == "Replaced" and not commits:
                        await _job(name, ref="0 0").schedule(key=key, replace=True, connection=user)
                    elif job_id == running.job or random.random() < 0.5:
                        deployment.ledger.write("cancelled" if commits else "locked", job=job_id)
                        cancelled += [job_id] * await cron.jobs.cancel(job_id, connection=user)
                await _watch_others(deployment, user)
                landed = bool(cancelled)
                await user.execute("commit" if commits else "rollback")
            finally:
                user.terminate()
        for job_id in cancelled if commits else ():
            await insist(partial(retry, cron, job_id))
    return landed


async def _watch_others(deployment: Deployment, user: asyncpg.Connection) -> None:
    ledger, began = deployment.ledger, deployment.ledger.now()
    ref = f"beside {user.get_server_pid()} {began}"
    probes = [*(_job("Exclusive", ref=f"{ref}/{n}", tenant=n) for n in range(2)), _job("Once", ref=ref)]
    waiting = set(await Job.schedule_many(probes))
    while waiting or ledger.now() < began + 1.5 * LEASE:
        await asyncio.sleep(0.2)
        await user.execute("select pg_stat_clear_snapshot()")
        for (query,) in await user.fetch(_WORKERS_WAITING, user.get_server_pid()):
            ledger.write("waited for a user", value=" ".join(query.split()))
            return
        # Another of these faults may have locked or cancelled one.
        over = ("finish", "locked", "cancelled")
        waiting -= {event.job for event in ledger.since(began) if event.kind in over}
        if waiting and ledger.now() > began + 2 * PATIENCE:
            ledger.write("held up", value=str(sorted(waiting)))
            return


def _job(job_name: str, **fields: Any) -> Job:
    """The app's own classes can be imported only inside its processes."""

    class LookAlike(Job, name=job_name):
        model_config = ConfigDict(extra="allow")

        async def run(self) -> None: ...

    return LookAlike(**fields)
