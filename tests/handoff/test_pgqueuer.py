import sys

import pytest
from pgqueuer import AsyncpgDriver, Queries

from elements_cron.testing import harness
from tests.handoff.recipes import JUST_BEFORE, TICK, app_of, block, key_of_a_tick_that_outlived_its_replica
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
async def installed(clean_environment, database_url, db, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", database_url)
    await Queries(AsyncpgDriver(db)).install()


async def queued(db):
    return await db.fetchval("select count(*) from pgqueuer")


async def test_a_consumer_runs_the_job_and_the_key_holds_only_until_then(processes, db):
    app = app_of("PgQueuer")
    async with harness(app, now=JUST_BEFORE) as clock:
        await clock.advance("1m")
        assert await app.cron.run_now("nightly_report", TICK)
        await clock.advance("1m")
        assert await queued(db) == 1

        (processes.folder / "consumer.py").write_text(block("PgQueuer", "consumer.py"))
        consumer = processes.start([sys.executable, "consumer.py"])
        await consumer.logged("report for 2030-01-07", 60)
        await eventually(lambda: db.fetchval("select count(*) = 0 from pgqueuer"))

        assert await app.cron.run_now("nightly_report", TICK)
        await clock.advance("1m")
        await eventually(lambda: consumer.output.count("report for 2030-01-07") == 2)


async def test_a_rollback_leaves_no_job(db):
    app = app_of("PgQueuer", then='raise LookupError(await tick.connection.fetchval("select count(*) from pgqueuer"))')
    async with harness(app, now=JUST_BEFORE) as clock:
        with pytest.raises(LookupError) as caught:
            await clock.advance("1m")
    assert caught.value.args == (1,), "the job was there inside the transaction"
    assert await queued(db) == 0


async def test_a_replica_that_dies_before_its_commit_leaves_one_job(processes, db):
    key = await key_of_a_tick_that_outlived_its_replica("PgQueuer", processes, db)
    # The dead replica drew id 1. Had its job stayed, the second try would have been skipped as a duplicate.
    [job] = await db.fetch("select id from pgqueuer where dedupe_key = $1", key)
    assert job["id"] > 1
