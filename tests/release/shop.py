"""An app written against 0.1.0. It made the kept dumps, and runs on today's code."""

import asyncio
import os
from datetime import UTC, datetime
from decimal import Decimal

from pydantic import BaseModel
from starlette.responses import JSONResponse
from starlette.routing import Route

from elements_cron import App, Job, JobFailed, Tick, sql, sql_sync, transaction

NOTE = "insert into effects (ref, what, pid) values ($1, $2, $3)"
NEVER = datetime(2200, 1, 1, tzinfo=UTC)


class Invoice(BaseModel):
    total: Decimal
    due: datetime


async def note(ref: str, what: str) -> None:
    await sql(NOTE, ref, what, os.getpid())


async def draft(ref: str) -> Invoice:
    await note(ref, "drafted")
    return Invoice(total=Decimal("19.90"), due=NEVER)


async def is_obstructed(ref):
    return bool(await sql("select from obstacles where ref = $1", ref))


class Mail(Job, name="shop.Mail", queue="mail"):
    ref: str
    text: str = "hello"

    def run(self):
        sql_sync(NOTE, self.ref, self.text, os.getpid())


class Bill(Job, name="shop.Bill", backoff=float(os.environ.get("SHOP_BACKOFF", 3600))):
    """`trouble` is what it does, between its two steps, for as long as its obstacle is there."""

    ref: str
    trouble: str = ""
    sleep: float | datetime | None = None

    async def run(self):
        invoice = await self.step(draft, self.ref)
        if isinstance(self.sleep, datetime):
            await self.wait(until=self.sleep, reason="until paid")
        elif self.sleep is not None:
            await self.wait(self.sleep, reason="grace", preserve_worker_affinity=self.sleep > 60)
        while self.trouble and await is_obstructed(self.ref):
            if self.trouble != "hang":
                raise {"give up": JobFailed, "raise": ConnectionError}[self.trouble]("The bank is closed.")
            await asyncio.sleep(0.05)
        await self.step(note, self.ref, f"charged {invoice.total * 2} by {invoice.due.year}")


class Digest(Job, name="shop.Digest"):
    ref: str
    edition: str = "first"

    async def run(self):
        key = await self.step(self.begin)
        if self.ref.startswith("mid-turn"):
            await self.wait("1 day")
        same = key == self.wake.idempotency_key
        await self.step(note, self.ref, f"{self.edition} edition, turn {self.wake.number}, same key: {same}")

    def begin(self):
        return self.wake.idempotency_key


class Poll(Job, name="shop.Poll"):
    ref: str

    async def run(self):
        await self.cron(3600, reason="poll")
        if self.wake:
            await note(self.ref, f"woke to {self.wake.reason}")
            await self.cancel_cron()


class Remind(Job, name="shop.Remind"):
    ref: str

    async def run(self):
        await self.cron_at(minute=30, hour=9, day_of_month=15, tz="Asia/Tokyo", max_fires=1)
        if self.wake:
            await note(self.ref, self.wake.scheduled_at.astimezone(UTC).strftime("day %d, %H:%M"))


async def order(request):
    """Enqueues, replaces, cancels and retries. Answers with the ids of the jobs that must then succeed."""
    ref = request.path_params["ref"]
    async with transaction():
        await Mail(ref=ref, text="draft").schedule(key=ref, delay="1h")
        mail = await Mail(ref=ref).schedule(key=ref, replace=True)
    (bill,) = await Job.schedule_many([Bill(ref=ref, sleep=0.01)])
    later = await Mail(ref=f"{ref} later").schedule(delay="1h", idempotency_key=ref)
    await app.cron.jobs.cancel(later)
    await app.cron.jobs.retry(later)
    await app.cron.jobs.cancel(later)
    return JSONResponse([mail, bill])


app = App(routes=[Route("/orders/{ref}", order, methods=["POST"])], retention="36500 days", admin_token="shop")


@app.cron("every second", atomic=True)
async def beat(tick: Tick):
    await note("beat", str(int(tick.scheduled_at.timestamp())))


@app.cron("every day at 2am", tz="Europe/Berlin", serial=False)
async def archive(tick: Tick):
    await note("archive", "begun")
    while await is_obstructed("archive"):
        await asyncio.sleep(0.05)


@app.cron("every monday at 9am")
async def newsletter():
    raise RuntimeError("No news.")
