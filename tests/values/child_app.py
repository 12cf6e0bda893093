"""Jobs that run in child processes, and the app that real workers serve them with."""

import ctypes
import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path
from typing import Any

import asyncpg

from elements_cron import App, Job, JobFailed, RetryLater, sql_sync

app = App()
time.sleep(float(os.environ.get("SECONDS_TO_IMPORT", 0)))


class Noted(Job, name="child: noted"):
    text: str

    async def run(self):
        return await self.wait(signal="hello", duration=60)


class Does(Job, name="child: does", process=True, max_attempts=2, backoff="1h"):
    what: str
    argument: Any = None

    def run(self):
        return globals()[self.what](self)


class Hasty(Does, name="child: hasty", timeout=1):
    pass


class Totals(Job, name="child: totals", process=True):
    amounts: list[Decimal]

    def run(self) -> tuple[Decimal, int]:
        return sum(self.amounts), os.getpid()


class Awkward(Exception):
    def __init__(self, code, *, detail):
        super().__init__(f"{code}: {detail}")


class AwkwardAndFinal(Awkward, JobFailed):
    pass


def pid(job):
    return os.getpid()


def context(job):
    seen = job.context
    facts = [seen.id, seen.attempt, seen.version, seen.idempotency_key, seen.cancelled, seen.now, job.wake.number]
    for done in range(100_001):
        seen.progress_sync(done, 100_000, "counting")
    Noted(text=" ".join(map(str, facts))).schedule_sync()


def call_back(job):
    import psycopg  # Here, to spare every other child the time.

    (row,) = sql_sync("select $1::int as n, gen_random_uuid() as id, row(1, 'a') as pair", 7)
    assert (row["n"], row[0], list(dict(row)), row.get("x"), tuple(row["pair"])) == (
        7,
        7,
        ["n", "id", "pair"],
        None,
        (1, "a"),
    )
    try:
        sql_sync("select 1 / 0")
    except asyncpg.DivisionByZeroError as error:
        assert error.sqlstate == "22012"
    else:
        raise AssertionError("Postgres's error was lost")
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda n: sql_sync("select $1::int", n)[0][0], range(12))) == list(range(12))
    assert len(sql_sync("select $1::text", "x" * 3_000_000)[0][0]) == 3_000_000
    with multiprocessing.Pool(1) as pool:
        assert pool.map(abs, [-1]) == [1]
    with psycopg.connect(job.argument) as connection:
        Noted(text="rolled back").schedule_sync(connection=connection)
        connection.rollback()
        Noted(text="committed").schedule_sync(connection=connection)
    noted = Noted(text="forwarded").schedule_sync()
    assert app.cron.jobs.signal_sync(noted, "hello", {"from": "child"})
    return noted


def fail(job):
    raise {
        "plain": KeyError("gone"),
        "final": JobFailed("no use"),
        "awkward": Awkward(7, detail="odd"),
        "awkward and final": AwkwardAndFinal(7, detail="odd"),
        "exit": SystemExit(3),
    }[job.argument]


def state(job):
    return job.context.state


def unsavable(job):
    return lambda: None


async def awaited(job):
    pass


def crash(job):
    os._exit(3)


def hold_the_gil(job):
    """With a process of its own, too. The file gets both their ids."""
    helper = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(100)"])
    Path(job.argument).write_text(f"{os.getpid()} {helper.pid}")
    ctypes.PyDLL(None).sleep(100)


def finish_when_told(job):
    Path(job.argument).write_text(str(os.getpid()))
    while Path(job.argument).exists():
        time.sleep(0.02)
    return sql_sync("select 'finished'")[0][0]


def emit(job):
    for number in range(3):
        job.context.emit_sync(number)


def enqueue_and_put_off(job):
    Noted(text="once").schedule_sync()
    if not Path(job.argument).exists():
        raise RetryLater("5m")
