"""What a trial found: a replica that was held up during a deploy must still account for its ticks."""

import json
from uuid import uuid4

from elements_cron import App
from tests.support.apps import QUICK, runs, seconds_accounted_for, serving, unbroken, until_runs
from tests.support.waiting import eventually


async def boot_a_replica(db, description):
    task = {"name": "beat", "description": description, "phrase": description, "position": 0, "options": {}}
    await db.execute("select elements.cron_register($1, 'other', '1 second', $2)", uuid4(), json.dumps([task]))


async def seconds_pass(db, seconds):
    until = await db.fetchval("select clock_timestamp() + make_interval(secs => $1)", seconds)
    await eventually(lambda: db.fetchval("select clock_timestamp() > $1", until))


async def history_after_another_run(db):
    await until_runs(db, "beat", count=len(await runs(db, "beat", "succeeded")) + 2)
    return await runs(db, "beat")


def beating(database_url):
    app = App(database_url=database_url, **QUICK)
    app.cron("every second", "beat", lambda: None)
    return app


async def test_ticks_do_not_vanish_when_both_releases_boot_meanwhile(database_url, db):
    async with serving(beating(database_url)):
        await until_runs(db, "beat")
        description = await db.fetchval("select description from elements.cron_schedules")
        async with db.transaction():
            await boot_a_replica(db, "every hour")  # Its lock holds the ticker up until the commit.
            await seconds_pass(db, 3)
            await boot_a_replica(db, description)
        assert unbroken(seconds_accounted_for(await history_after_another_run(db)))


async def test_a_rescheduled_task_misses_nothing_by_being_paused(database_url, db):
    async with serving(beating(database_url)) as app:
        await boot_a_replica(db, "every hour")
        await until_runs(db, "beat")
        await app.cron.pause("beat")
        paused_at = await db.fetchval("select paused_at from elements.cron_tasks")
        await seconds_pass(db, 3)
        await app.cron.resume("beat")
        resumed_at = await db.fetchval("select max(asked_at) from elements.cron_actions")
        missed = [row for row in await history_after_another_run(db) if row["status"] == "missed"]
    assert not [row for row in missed if paused_at < row["missed_until"] < resumed_at]
