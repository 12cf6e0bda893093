"""The app that real workers run. Its jobs write to the table `ledger`, and pause until a row of `gates` exists."""

import asyncio
import os
import signal

from elements_cron import App, Job, sql, step

app = App()


async def note(event: str) -> int:
    await sql("insert into ledger (event, pid) values ($1, $2)", event, os.getpid())
    return os.getpid()


async def gate(name):
    while not await sql("select 1 from gates where name = $1", name):
        await asyncio.sleep(0.05)


class Gated(Job, name="worker: gated", backoff=0):
    async def run(self):
        await note("started")
        await gate(f"attempt {self.context.attempt}")
        await self.step(note, "finished")


class Quick(Job, name="worker: quick"):
    label: str = "quick"

    async def run(self):
        await note(self.label)


class QuickMail(Quick, name="worker: quick mail", queue="mail"):
    pass


class Killer(Job, name="worker: killer", max_attempts=2, backoff=0):
    async def run(self):
        await note("killing")
        os.kill(os.getpid(), signal.SIGKILL)


class Bystander(Job, name="worker: bystander", max_attempts=1):
    async def run(self):
        await gate("bystanders")


class HandledKiller(Killer, name="worker: handled killer", max_attempts=1):
    async def on_failure(self, error):
        await self.step(note, error)


@step(atomic=True)
async def record(attempt):
    await note("recorded")
    if attempt == 1:
        os.kill(os.getpid(), signal.SIGSTOP)


class Freezer(Job, name="worker: freezer", backoff=0):
    async def run(self):
        await self.step(record, self.context.attempt)


class Sleeper(Job, name="worker: sleeper", backoff=0):
    seconds: float
    waits: int = 1
    affinity: bool = False

    async def run(self):
        await self.step(note, "before")
        for _ in range(self.waits):
            await self.wait(self.seconds, preserve_worker_affinity=self.affinity)
            await self.step(note, "after")


class OneShot(Job, name="worker: one shot", backoff=0):
    async def run(self):
        await self.cron_at(minute=0, hour=0, day_of_month=1, tz="UTC", max_fires=1)
        if self.wake:
            await note(f"{self.wake.number} {self.wake.idempotency_key}")
            if self.context.attempt == 1:
                raise OSError("first attempt")
            if self.context.attempt == 2:
                os.kill(os.getpid(), signal.SIGKILL)
