"""The app that the tests with real processes serve. TASKS, a JSON list, says what it declares."""

import asyncio
import json
import os
import time
from pathlib import Path

from elements_cron import App, Tick, sql

app = App()
FOLDER = Path.cwd()


def note(event, tick):
    with (FOLDER / "ledger").open("a") as ledger:
        ledger.write(json.dumps([event, tick.name, tick.scheduled_at.timestamp(), os.getpid()]) + "\n")


async def quick(tick: Tick):
    note("start", tick)


async def gated(tick: Tick):
    note("start", tick)
    while not (FOLDER / "open").exists():
        await asyncio.sleep(0.02)
    note("end", tick)


async def blocking(tick: Tick):
    note("start", tick)
    while not (FOLDER / "open").exists():
        time.sleep(0.02)


async def bill(tick: Tick):
    await sql("update account set balance = balance + 1")
    await sql("insert into bills values ($1)", tick.scheduled_at)
    await gated(tick)


async def fatal(tick: Tick):
    note("start", tick)
    os._exit(1)


for when, name, body, options in json.loads(os.environ["TASKS"]):
    app.cron(when, name, globals()[body], **options)
