"""An atomic task commits once for each tick, whatever happens to its process."""

import pytest

from tests.support.apps import runs, until_runs
from tests.support.waiting import eventually

BILL = ("every second", "bill", "bill", {"atomic": True})


@pytest.fixture(autouse=True)
async def tables(db):
    await db.execute("create table bills (tick timestamptz); create table account as select 0 as balance")


async def assert_rerun_and_committed_once(replicas, db):
    first, again = (await replicas.started("bill", 2))[:2]
    assert again.tick == first.tick
    replicas.open_gate()
    await until_runs(db, "bill", count=2)
    assert [row["status"] for row in await runs(db, "bill")][:2] == ["interrupted", "succeeded"]
    async with db.transaction(isolation="repeatable_read"):
        bills = [row["tick"] for row in await db.fetch("select tick from bills order by tick")]
        assert bills == [row["scheduled_at"] for row in await runs(db, "bill", "succeeded")]
        assert await db.fetchval("select balance from account") == len(set(bills)) == len(bills)


async def test_killed(replicas, db):
    for _ in range(2):
        replicas.start(BILL)
    (await replicas.owner("bill")).kill()
    await assert_rerun_and_committed_once(replicas, db)


@pytest.mark.parametrize("route", ["database_url", "pgbouncer_url"])
async def test_frozen_while_it_holds_row_locks(replicas, db, route, request):
    for _ in range(2):
        replicas.start(BILL, url=request.getfixturevalue(route))
    owner = await replicas.owner("bill")
    owner.freeze()
    await replicas.started("bill", 2)
    owner.thaw()
    await assert_rerun_and_committed_once(replicas, db)


async def test_cut_off_from_postgres_and_alone(replicas, db, proxy):
    replica = replicas.start(BILL, url=proxy.url)
    await replicas.started("bill")
    proxy.black_hole()
    await replica.logged("ticker keeps trying")
    proxy.heal()
    await assert_rerun_and_committed_once(replicas, db)


async def test_shut_down_which_is_no_death(replicas, db):
    replica = replicas.start(BILL, drain_timeout=0)
    await replicas.started("bill")
    replica.terminate()
    await replica.exited()
    assert await db.fetchval("select deaths from elements.cron_requests") == 0
    replicas.start(BILL)
    await assert_rerun_and_committed_once(replicas, db)


async def test_the_third_death_is_recorded_as_lost(replicas, db):
    fatal = ("every second", "poison", "fatal", {"atomic": True})
    for _ in range(3):
        assert await replicas.start(fatal, lease=1).exited() == 1
    replicas.start(("every second", "poison", "quick", {"atomic": True}), lease=1)
    await eventually(lambda: runs(db, "poison", "succeeded"))
    tries = (await runs(db, "poison"))[:3]
    assert [row["status"] for row in tries] == ["interrupted", "interrupted", "lost"]
    assert [event.tick for event in replicas.events("poison")].count(tries[0]["scheduled_at"].timestamp()) == 3
