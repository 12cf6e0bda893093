"""Leaves the shop's database as a kill -9 would, with work in every phase. `keep` runs it on the last release."""

import asyncio
import json
import os
import socket
from dataclasses import asdict
from datetime import UTC, datetime

from elements_cron import sql
from tests.release.shop import NEVER, Bill, Digest, Mail, Poll, Remind, app
from tests.release.shop_tables import TABLES
from tests.release.workshop import Alarms, Assemble, Assistant, Await, Books, Part, Rationed
from tests.support.waiting import eventually

jobs = app.cron.jobs


async def reaching(state, job, journal=0, **options):
    job_id = await job.schedule(**options)
    query = "select from elements.jobs where id = $1 and state = $2 and journal_length >= $3"
    await eventually(lambda: sql(query, job_id, state, journal), message=f"{job} is not {state}")
    return job_id


async def one_off_jobs():
    await reaching("succeeded", Mail(ref="sent", text='ünï "quoted"'), idempotency_key="once")
    await Mail(ref="delayed").schedule(delay="1h", key="delayed")
    await Mail(ref="far off").schedule(at=NEVER)
    await jobs.cancel(await Mail(ref="cancelled").schedule(delay="1h"))
    await reaching("waiting", Bill(ref="asleep", sleep=86400), journal=2)
    await reaching("waiting", Bill(ref="asleep for long", sleep=NEVER), journal=2)
    await jobs.cancel(await reaching("waiting", Bill(ref="cancelled asleep", sleep=86400), journal=2))
    await reaching("pending", Bill(ref="backing off", trouble="raise"), journal=1)
    await reaching("failed", Bill(ref="failed", trouble="give up"))
    await reaching("running", Bill(ref="running", trouble="hang"), journal=1)
    await reaching("running", Bill(ref="replaced", trouble="hang"), journal=1, key="busy")
    await Bill(ref="replacement").schedule(key="busy", replace=True)
    await jobs.cancel(await reaching("running", Bill(ref="cancelled running", trouble="hang"), journal=1))


async def recurring_jobs():
    await reaching("waiting", Poll(ref="polling"))
    await reaching("waiting", Remind(ref="one-shot"))
    await Digest(ref="between turns").schedule(repeat="every year on january 1 at 8am", tz="Europe/Berlin", key="a")
    await jobs.cancel(await Digest(ref="cancelled timer").schedule(repeat="0 0 1 1 *", key="b"))
    await reaching("waiting", Digest(ref="mid-turn"), journal=2, repeat="every 1s", key="c")
    await reaching("waiting", Digest(ref="mid-turn, replaced"), journal=2, repeat="every 1s", key="d")
    await Digest(ref="rescheduled", edition="second").schedule(repeat="0 0 1 1 *", key="d")


async def until(job_id, condition):
    query = f"select from elements.jobs j where id = $1 and {condition}"
    await eventually(lambda: sql(query, job_id), message=f"job {job_id} lacks {condition}")


async def jobs_that_work_together():
    awaiting = await reaching("waiting", Await(ref="awaiting", names=["a", "b", "c"]), journal=2)
    await jobs.signal(awaiting, "a", "taken", idempotency_key="taken once")
    await until(awaiting, "journal_length = 3 and state = 'waiting'")
    await jobs.signal(awaiting, "c", "unread")
    await reaching("waiting", Assemble(ref="in flight", rounds=[[""], ["", "hang"]]), journal=3)
    await reaching("failed", Assemble(ref="blamed", rounds=[["", "give up"]]))
    await reaching("running", Part(ref="at the bench", bench="one", trouble="hang"), journal=1)
    await until(await Part(ref="held", bench="one").schedule(), "elements.job_phase(j) = 'held'")
    await reaching("succeeded", Rationed(ref="rationed"))
    await until(await Rationed(ref="over the rate").schedule(), "elements.job_phase(j) = 'held'")
    await reaching("waiting", Alarms(ref="alarms"))
    books = await reaching("waiting", Books(ref="books"))
    for entry in ("good", "bad", "fine"):
        await jobs.signal(books, "entry", entry)
    await until(books, "turns = 4")
    await Assistant(ref="conversation").tell("Hello.", key="ada")
    conversation = await Assistant(ref="conversation").tell("Where is order 7?", key="ada")
    await until(conversation, "turns = 2 and elements.job_phase(j) = 'sleeping'")
    await Digest(ref="jittered").schedule(repeat="every year on january 1 at 8am", jitter="1h", key="e")
    await jobs.pause(Books, by="ada")
    await jobs.signal(books, "entry", "unread")


async def tasks():
    query = "select from elements.cron_runs where name = $1 and status = $2"
    await app.cron.run_now("newsletter", by="ada", note="a trial")
    await eventually(lambda: sql(query, "newsletter", "failed"))
    await app.cron.pause("newsletter", by="ada", note="no news")
    await app.cron.run_now("archive")
    await eventually(lambda: sql("select from effects where ref = 'archive'"))
    await app.cron.run_now("archive", datetime(2021, 3, 1, 1, tzinfo=UTC), by="ada")
    await eventually(lambda: sql(query, "beat", "succeeded"))


async def main():
    async with app.cron.connect():
        for statement in filter(str.strip, TABLES.split(";")):
            await sql(statement)
        obstructed = ["backing off", "failed", "running", "replaced", "cancelled running", "archive"]
        obstructed += ["in flight 1.1", "blamed 0.1", "at the bench", "books"]
        await sql("insert into obstacles select unnest($1::text[])", obstructed)
    async with app.router.lifespan_context(app):
        await one_off_jobs()
        await recurring_jobs()
        await jobs_that_work_together()
        await tasks()
        records = json.dumps([asdict(record) for record in await jobs.list()], default=str)
        await sql("create table public.job_records (records json)")
        await sql("insert into job_records values ($1)", records)
        os._exit(0)


if __name__ == "__main__":
    socket.gethostname = lambda: "shop"
    os.environ["ELEMENTS_WORKER"] = "on"
    asyncio.run(main())
