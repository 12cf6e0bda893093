"""Ticks that passed unrun, and changes between releases."""

from datetime import timedelta

import pytest

from elements_cron import App, Tick
from tests.support.apps import rewind, runs, seconds_accounted_for, serving, unbroken, until_runs
from tests.support.waiting import eventually

YEAR = timedelta(days=366)


@pytest.fixture
def release(database_url):
    def declare(when, ticks=None, **options):
        app = App(database_url=database_url)

        @app.cron(when, **options)
        async def task(tick: Tick):
            if ticks is not None:
                ticks.append(tick.scheduled_at)

        return app

    return declare


async def boot(app, db):
    """Serves until the ticker has been round its loop, as a run asked for by hand proves."""
    async with serving(app):
        await app.cron.run_now("task")
        await eventually(lambda: db.fetchval("select not exists (select from elements.cron_requests)"))
    await db.execute("delete from elements.cron_runs where requested_by is not null; truncate elements.cron_actions")


async def test_after_a_years_downtime_the_latest_runs_and_one_row_stands_for_the_rest(release, db):
    await boot(release("every second"), db)
    await db.execute("truncate elements.cron_runs")
    await rewind(db, YEAR)
    async with serving(release("every second")):
        await until_runs(db, "task")
    missed, latest = (await runs(db))[:2]
    assert missed["status"] == "missed"
    assert missed["missed_count"] == (missed["missed_until"] - missed["scheduled_at"]).total_seconds() + 1
    assert missed["missed_count"] >= YEAR.total_seconds() - 2
    assert latest["scheduled_at"] == missed["missed_until"] + timedelta(seconds=1)


async def test_catch_up_all_runs_the_last_thousand_oldest_first(release, db):
    ticks = []
    await boot(release("every day", catch_up="all"), db)
    await rewind(db, timedelta(days=1005))
    async with serving(release("every day", ticks, catch_up="all")):
        await eventually(lambda: len(ticks) >= 1000, 90)
    (missed,) = await runs(db, status="missed")
    assert missed["missed_count"] == 5
    assert ticks == [missed["missed_until"] + timedelta(days=day) for day in range(1, 1001)]


async def test_max_lateness_writes_off_even_the_latest(release, db):
    ticks = []
    await boot(release("every year"), db)
    await rewind(db, 3 * YEAR)
    async with serving(release("every year", ticks, max_lateness="1ms")):
        (missed,) = await until_runs(db, "task", "missed")
    assert missed["missed_count"] >= 3
    assert ticks == []


async def test_a_new_task_counts_from_now(release, db):
    await boot(release("every year"), db)
    assert await runs(db) == []


async def test_a_changed_schedule_counts_from_now_and_so_does_one_changed_back(release, db):
    await boot(release("every year"), db)
    await rewind(db, 3 * YEAR)
    await boot(release("every february 29"), db)
    await boot(release("every year"), db)
    assert await runs(db) == []


async def test_rewording_a_schedule_is_no_change(release, db):
    await boot(release("every year"), db)
    await rewind(db, YEAR)
    async with serving(release("@yearly")):
        await until_runs(db, "task")


async def test_a_canary_that_came_and_went_does_not_cost_the_old_release_its_catch_up(release, db):
    async with serving(release("every year")):
        await boot(release("every february 29"), db)
        current = "select array_agg(phrase) = '{every year}' from elements.cron_schedules where not superseded"
        await eventually(lambda: db.fetchval(current))
    await rewind(db, YEAR)
    async with serving(release("every year")):
        await until_runs(db, "task")


async def test_ticks_that_another_schedule_overtook_are_recorded(release, db):
    await boot(release("every february 29"), db)
    async with serving(release("every second")):
        await until_runs(db, "task")
        await eventually(
            lambda: db.fetchval(
                """
                update elements.cron_tasks
                set last_tick = last_tick + interval '3.5s' where token is null returning true
                """
            )
        )
        await until_runs(db, "task", "missed")
        await until_runs(db, "task", count=len(await runs(db, status="succeeded")) + 1)
    assert unbroken(seconds_accounted_for(await runs(db)))


async def test_deleting_history_rearms_nothing(release, db):
    ticks = []
    await boot(release("every year"), db)
    await rewind(db, YEAR)
    async with serving(release("every year")):
        await until_runs(db, "task")
    await db.execute("truncate elements.cron_runs")
    await boot(release("every year", ticks), db)
    assert await runs(db) == []


async def test_a_task_that_leaves_the_code_keeps_its_rows(release, database_url, db):
    async with serving(release("every second")):
        await until_runs(db, "task")
    history = await runs(db)
    async with serving(App(database_url=database_url)):
        assert await runs(db) == history
        assert await db.fetchval("select name from elements.cron_tasks") == "task"


async def test_only_keeps_other_tasks_off_this_replica(database_url, db):
    app = App(database_url=database_url, only="refresh*, [exact]")
    for name in ("bill customers", "refresh stats", "[exact]"):
        app.cron("every second", name, lambda: None)
    async with serving(app):
        await until_runs(db, "[exact]")
    assert {row["name"] for row in await runs(db)} == {"refresh stats", "[exact]"}
