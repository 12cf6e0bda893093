"""How a claimed tick runs, and what history says of it."""

import asyncio
import logging
import sys
import threading
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial

import asyncpg
import pytest

from elements_cron import App, Tick, sql, sql_sync
from elements_cron.ticker import line
from tests.support.apps import runs, seconds_accounted_for, serving, unbroken, until_runs
from tests.support.waiting import eventually

YEARLY = "every year"


async def test_tasks_of_every_kind_run_one_after_another_in_declared_order(app, db, overdue):
    events = []

    async def slow(name):
        events.append(f"{name} starts")
        await asyncio.sleep(0.05)
        events.append(f"{name} ends")

    app.cron(YEARLY, "z", partial(slow, "z"))
    app.cron(YEARLY, "m", lambda: slow("m"))

    @app.cron(YEARLY)
    def a():
        events.append(threading.current_thread() is threading.main_thread())

    async with overdue(app):
        await until_runs(db, "a")
    assert events == ["z starts", "z ends", "m starts", "m ends", False]
    assert [(row["name"], row["status"]) for row in await runs(db)] == [(name, "succeeded") for name in "zma"]
    assert (await runs(db, "z"))[0]["duration_ms"] >= 45


async def test_the_tick_describes_the_run_whose_row_exists_already(database_url, db, overdue):
    @asynccontextmanager
    async def lifespan(app):
        yield {"answer": (await sql("select 42"))[0][0]}

    app, seen = App(database_url=database_url, lifespan=lifespan), []

    @app.cron("every january 1 at 9am", tz="Asia/Tokyo")
    async def report(tick: Tick):
        seen.extend([tick, await sql("select status, scheduled_at from elements.cron_runs")])

    async with overdue(app):
        await until_runs(db, "report")
    tick, rows = seen
    assert [tuple(row) for row in rows] == [("running", tick.scheduled_at)]
    assert (tick.name, tick.scheduled_at.hour, tick.scheduled_at.tzinfo.key) == ("report", 9, "Asia/Tokyo")
    assert tick.state["answer"] == tick.state.answer == 42
    with pytest.raises(AttributeError, match="atomic=True"):
        _ = tick.connection


@pytest.mark.parametrize(
    ("error", "recorded"),
    [
        (ValueError("no such customer"), "ValueError: no such customer"),
        (ValueError("nul \0 and \ud800"), "nul \\x00 and \\ud800"),
        (SystemExit(3), "SystemExit: 3"),
        (asyncio.CancelledError(), "CancelledError"),
        (ValueError("x" * 1_000_000), "characters left out"),
    ],
    ids=["plain", "unstorable", "exit", "cancelled", "huge"],
)
async def test_a_task_that_raises_fails_and_the_rest_go_on(app, db, overdue, caplog, error, recorded):
    @app.cron(YEARLY)
    async def broken():
        raise error

    app.cron(YEARLY, "next", lambda: None)
    async with overdue(app):
        await until_runs(db, "next")
    (run,) = await runs(db, "broken")
    assert run["status"] == "failed"
    assert recorded in run["error"]
    assert "in broken" in run["error"]
    assert [record.levelno for record in caplog.records if recorded in record.getMessage()] == [logging.ERROR]


async def test_a_timeout_says_where_the_task_was(app, db, overdue):
    @app.cron(YEARLY, timeout="50ms")
    async def stuck():
        await asyncio.Event().wait()

    app.cron(YEARLY, "next", lambda: None)
    async with overdue(app):
        await until_runs(db, "next")
    (run,) = await runs(db, "stuck")
    assert run["status"] == "timed_out"
    assert "asyncio.Event().wait()" in run["error"]


async def test_a_timed_out_thread_keeps_its_claim_until_it_returns(app, db):
    gate, starts, refusals = threading.Event(), [], []

    @app.cron("every second", timeout=0.05)
    def stuck():
        starts.append(1)
        gate.wait()
        try:
            sql_sync("select 1")
        except RuntimeError as error:
            refusals.append(str(error))

    app.cron("every second", "beat", lambda: None)
    async with serving(app):
        await until_runs(db, "stuck", "timed_out")
        await until_runs(db, "beat", count=3)
        assert len(starts) == 1
        gate.set()
        await eventually(lambda: len(starts) > 1)
    assert "timeout" in refusals[0]


async def test_an_overrun_never_overlaps_and_one_row_stands_for_the_ticks_passed(database_url, db):
    gate, running, most = asyncio.Event(), set(), []

    async def slow(tick: Tick):
        running.add(tick.scheduled_at)
        most.append(len(running))
        await gate.wait()
        running.remove(tick.scheduled_at)

    apps = [App(database_url=database_url, serial=False) for _ in range(2)]
    for app in apps:
        app.cron("every second", "slow", slow)
        app.cron("every second", "beat", lambda: None)
    async with serving(apps[0]), serving(apps[1]):
        await until_runs(db, "beat", count=4)
        gate.set()
        await until_runs(db, "slow", count=2)
    history = await runs(db, "slow")
    assert max(most) == 1
    assert [row["status"] for row in history[:3]] == ["succeeded", "missed", "succeeded"]
    assert history[1]["missed_count"] == len(seconds_accounted_for(history[1:2])) >= 2
    assert unbroken(seconds_accounted_for(history))


@pytest.mark.parametrize("limit", ["its next tick", "the longest wait"])
async def test_a_task_that_waited_too_long_starts_alongside(app, db, overdue, caplog, monkeypatch, limit):
    when, gate = "every second", asyncio.Event()
    if limit == "the longest wait":
        when = YEARLY
        monkeypatch.setattr(line, "LONGEST_WAIT", timedelta(seconds=0.1))
    app.cron(when, "hog", gate.wait)
    app.cron(when, "patient", lambda: None)
    async with overdue(app) if when == YEARLY else serving(app):
        await until_runs(db, "patient")
        assert await runs(db, "hog", "running")
        gate.set()
    assert "'patient' waited too long in line behind 'hog'" in caplog.text


async def test_serial_false_steps_out_of_the_line(app, db, overdue):
    gate = asyncio.Event()
    app.cron(YEARLY, "hog", gate.wait)
    app.cron(YEARLY, "in line", lambda: None)
    app.cron(YEARLY, "free", lambda: None, serial=False)
    async with overdue(app):
        await until_runs(db, "free")
        assert not await runs(db, "in line")
        gate.set()
        await until_runs(db, "in line")


async def test_shutdown_drains_running_work_and_hands_the_line_to_another_replica(database_url, db, overdue):
    gate, ran_on = asyncio.Event(), []
    leaving, staying = App(database_url=database_url, lease="1h"), App(database_url=database_url, lease="1h")
    for app in (leaving, staying):
        app.cron(YEARLY, "first", gate.wait)
        app.cron(YEARLY, "second", partial(ran_on.append, app))
    leave = overdue(leaving)
    await leave.__aenter__()
    await until_runs(db, "first", "running")
    async with serving(staying):
        await eventually(lambda: db.fetchval("select count(*) = 2 from elements.processes where seen_at > started_at"))
        shutdown = asyncio.create_task(leave.__aexit__(None, None, None))
        await until_runs(db, "second")
        gate.set()
        await shutdown
    assert ran_on == [staying]
    assert [row["status"] for row in await runs(db, "first")] == ["succeeded"]


@pytest.mark.parametrize("plain", [False, True])
async def test_a_call_that_was_never_awaited_fails_the_run(app, db, overdue, plain):
    def forgetful():
        sql("select 1")

    async def forgetful_too():
        forgetful()

    app.cron(YEARLY, "forgetful", forgetful if plain else forgetful_too)
    async with overdue(app):
        (run,) = await until_runs(db, "forgetful", "failed")
    assert "await sql(...)" in run["error"]


async def test_a_plain_task_that_exits_does_not_end_the_process(app, db, overdue):
    app.cron(YEARLY, "quitter", lambda: sys.exit(1))
    async with overdue(app):
        assert "SystemExit" in (await until_runs(db, "quitter", "failed"))[0]["error"]


async def test_an_exhausted_pool_does_not_starve_the_ticker(database_url, db):
    app = App(database_url=database_url, pool_size=1)
    app.cron("every second", "beat", lambda: None)
    async with serving(app):
        hog = asyncio.create_task(sql("select pg_sleep(100)"))
        await until_runs(db, "beat", count=2)
        assert not hog.done()
        hog.cancel()


async def test_a_database_in_sql_ascii_keeps_any_name_and_error(cluster):
    def fail():
        raise OSError("échec")

    cluster.execute("create database tasks_ascii encoding 'SQL_ASCII' template template0")
    db = await asyncpg.connect(url := cluster.url_of("tasks_ascii"))
    app = App(database_url=url)
    app.cron("every second", "tâche", fail)
    async with serving(app):
        assert "échec" in (await until_runs(db, "tâche", "failed"))[0]["error"]
    await db.close()
    cluster.drop_database(url)
