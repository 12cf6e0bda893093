import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from elements_cron import App, Cron, Tick
from tests.support.apps import runs, seconds_accounted_for, serving, until_runs
from tests.support.waiting import eventually


async def test_a_pause_holds_on_every_replica_through_restarts_and_resuming_catches_nothing_up(database_url, db):
    def replica():
        app = App(database_url=database_url)
        app.cron("every second", "billing", lambda: None, catch_up="all")
        app.cron("every second", "beat", lambda: None)
        return app

    script = Cron(database_url=database_url)
    async with serving(replica()), script.connect():
        assert await script.pause("billing", by="on call", note="provider is down")
        assert not await script.pause("billing")
    before = await runs(db, "billing")
    async with serving(replica()), serving(replica()), script.connect():
        await until_runs(db, "beat", count=len(await runs(db, "beat")) + 2)
        assert await runs(db, "billing") == before
        assert await script.resume("billing")
        await until_runs(db, "billing", count=len(before) + 1)
    paused, resumed = await db.fetch("select * from elements.cron_actions order by id")
    assert (paused["asked_by"], paused["note"]) == ("on call", "provider is down")
    assert (await runs(db, "billing"))[len(before)]["scheduled_at"] > resumed["asked_at"]


@pytest.mark.parametrize("resumed", [False, True])
async def test_pausing_a_task_that_waits_in_line_keeps_it_from_starting(app, db, overdue, resumed):
    gate = asyncio.Event()
    for name, body in (("first", gate.wait), ("second", lambda: None), ("third", lambda: None)):
        app.cron("every year", name, body)
    async with overdue(app):
        await until_runs(db, "first", "running")
        await app.cron.pause("second")
        if resumed:
            await app.cron.resume("second")
        gate.set()
        await until_runs(db, "third")
    assert [(run["status"], run["missed_count"]) for run in await runs(db, "second")] == [("missed", 1)]


async def test_ticks_that_an_overrun_held_up_are_recorded_at_a_pause(app, db):
    gate = asyncio.Event()
    app.cron("every second", "slow", gate.wait)
    async with serving(app):
        (run,) = await until_runs(db, "slow", "running")
        await eventually(lambda: db.fetchval("select now() - interval '2s' > $1", run["scheduled_at"]))
        await app.cron.pause("slow")
        await app.cron.pause("slow")
        gate.set()
    paused_at = await db.fetchval("select paused_at from elements.cron_tasks")
    first, last = int(run["scheduled_at"].timestamp()), int(paused_at.timestamp())
    assert seconds_accounted_for(await runs(db, "slow")) == list(range(first, last + 1))


async def test_a_double_click_runs_once_even_when_paused(app, db):
    app.cron("every february 29", "a/b c", lambda: None)
    async with serving(app):
        await app.cron.pause("a/b c")
        assert sorted(await asyncio.gather(*(app.cron.run_now("a/b c", by="me") for _ in range(2)))) == [False, True]
        await until_runs(db, "a/b c")
    assert [row["requested_by"] for row in await runs(db)] == ["me"]


async def test_repeating_a_tick_waits_for_the_running_one_and_keeps_its_key(app, db, overdue):
    ticks, gate = [], asyncio.Event()

    @app.cron("every year")
    async def task(tick: Tick):
        ticks.append(tick)
        await gate.wait()

    async with overdue(app):
        (run,) = await until_runs(db, "task", "running")
        await app.cron.run_now("task", run["scheduled_at"])
        assert len(await runs(db)) == 1
        gate.set()
        await until_runs(db, "task", count=2)
    assert ticks[0] == ticks[1]


@pytest.mark.parametrize(
    ("instant", "message"),
    [
        (datetime(2020, 1, 1), "time zone"),  # noqa: DTZ001
        (datetime.now(UTC) + timedelta(days=800), "still to come"),
        (datetime(2020, 1, 2, tzinfo=UTC), "The one before it is 2020-01-01T00:00:00"),
        (datetime.min.replace(tzinfo=UTC), "from 1900"),
        ("2020-01-01 00:00Z", "takes a datetime"),
    ],
    ids=["naive", "future", "between ticks", "year 1", "text"],
)
async def test_only_a_past_tick_can_be_repeated(app, instant, message):
    app.cron("every year", "task", lambda: None)
    async with serving(app):
        with pytest.raises(ValueError, match=message):
            await app.cron.run_now("task", instant)


async def test_an_unknown_task_is_refused_with_near_names(app):
    app.cron("every year", "archive old rows", lambda: None)
    async with serving(app):
        with pytest.raises(LookupError, match="Did you mean 'archive old rows'"):
            await app.cron.pause("Archive old row")


async def test_an_argument_of_the_wrong_type_names_the_repair(app):
    @app.cron("every year")
    def archive(): ...

    async with serving(app):
        for control in (app.cron.run_now, app.cron.pause, app.cron.resume):
            with pytest.raises(TypeError, match="Pass a str, like 'archive'"):
                await control(archive)
        with pytest.raises(TypeError, match="The note must be a str"):
            await app.cron.pause("archive", note=OSError("disk"))


async def test_an_outage_is_a_connection_error(proxy):
    cron = Cron(database_url=proxy.url)
    async with cron.connect():
        proxy.close()
        with pytest.raises(ConnectionError, match="is not answering"):
            await cron.pause("archive")


async def test_resuming_records_what_was_owed_at_a_pause_whose_caller_was_cut_off(app, db):
    app.cron("every year", "billing", lambda: None)
    async with serving(app):
        await db.execute("select elements.cron_control('billing', 'pause', null, 'on call', null)")
    await db.execute("update elements.cron_schedules set since = date_trunc('year', now(), 'UTC') - interval '1s'")
    async with app.cron.connect():
        assert await app.cron.resume("billing")
    assert [(run["status"], run["missed_count"]) for run in await runs(db, "billing")] == [("missed", 1)]
