"""Real standbys, promoted while apps run."""

import asyncio
import itertools
import time
from contextlib import AsyncExitStack

import asyncpg
import httpx2
import pytest

from elements_cron import App, Cron, Job, sql
from elements_cron.errors import Unavailable
from elements_cron.runtime import scope
from elements_cron.store.connections.link import Link
from tests.support.apps import QUICK, runs, seconds_accounted_for, serving, unbroken, until_job, until_runs
from tests.support.postgres import Cluster, with_hosts
from tests.support.proxy import Proxy
from tests.support.waiting import eventually

CHARGES = []


class Crossing(Job):
    async def run(self):
        pass


class Charge(Job):
    hangs: bool

    async def run(self):
        CHARGES.append(self.context.idempotency_key)
        if self.hangs:
            await asyncio.Event().wait()


@pytest.fixture
def standby(own_cluster):
    with Cluster(standby_of=own_cluster) as standby:
        yield standby


async def health(app):
    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://test") as client:
        return (await client.get("/_elements/cron/health")).status_code


async def until_health(app, status):
    async def has_it():
        return await health(app) == status

    await eventually(has_it, message=f"health is not {status}")


@pytest.mark.parametrize("by", ["two hosts", "a name that moves"])
async def test_a_primary_that_turns_read_only_is_left_for_the_promoted_standby(own_cluster, standby, by, caplog):
    async with AsyncExitStack() as stack:
        name = stack.enter_context(Proxy(own_cluster.url))
        url = with_hosts(own_cluster.url, standby, own_cluster) if by == "two hosts" else name.url
        # With so long a poll, only the lease keeper is there to notice for the idle worker.
        app = App(database_url=url, worker=True, poll_interval="1h", **QUICK)
        app.cron("every second", "beat", lambda: None)
        await stack.enter_async_context(serving(app))
        await asyncio.gather(*(sql("select pg_sleep(0.05)") for _ in range(4)))
        await Crossing().schedule()
        await until_health(app, 200)

        await asyncio.to_thread(own_cluster.configure, default_transaction_read_only="on")
        await until_health(app, 503)
        with pytest.raises(ConnectionError, match="read-only"):
            await Crossing().schedule()
        assert await sql("select 1 from elements.jobs")
        await eventually(lambda: "default_transaction_read_only" in caplog.text)

        await asyncio.to_thread(standby.catch_up)
        await asyncio.to_thread(standby.promote)
        name.point_at(standby.url)
        job_ids = await asyncio.gather(*(Crossing().schedule() for _ in range(4)))
        db = await asyncpg.connect(standby.url)
        stack.callback(db.terminate)
        for job_id in job_ids:
            await until_job(db, job_id, "succeeded")
        await until_runs(db, "beat", count=len(await runs(db)) + 1)
        await until_health(app, 200)
        assert unbroken(seconds_accounted_for(await runs(db)))


async def test_starting_on_a_standby_is_an_outage_that_is_waited_out(own_cluster, standby, caplog):
    async with Cron(database_url=own_cluster.url).connect():
        await Crossing().schedule()
    standby.catch_up()
    reader = Cron(database_url=standby.url)
    async with reader.connect():
        assert len(await reader.jobs.list()) == 1

    installed, fresh = (App(database_url=standby.url, schema=schema, **QUICK) for schema in ("elements", "fresh"))
    ticked = set()
    installed.cron("every second", "beat", lambda: ticked.add("installed"))
    fresh.cron("every second", "beat", lambda: ticked.add("fresh"))
    async with serving(installed), serving(fresh):
        assert (await health(installed), await health(fresh)) == (503, 503)
        await eventually(lambda: "it is a standby" in caplog.text)
        await asyncio.to_thread(standby.promote)
        await eventually(lambda: len(ticked) == 2)


async def test_promoting_a_standby_that_lags_reuses_ids_but_no_idempotency_key(own_cluster, standby):
    app = App(database_url=with_hosts(own_cluster.url, own_cluster, standby), worker=True, **QUICK)
    app.cron("every second", "beat", lambda: None)
    async with serving(app):
        await asyncio.to_thread(standby.catch_up)
        await asyncio.to_thread(standby.fall_behind)
        forgotten = await Charge(hangs=True).schedule()
        await eventually(lambda: CHARGES)
        await asyncio.to_thread(own_cluster.crash)
        await asyncio.to_thread(standby.promote)
        assert await Charge(hangs=False).schedule() == forgotten

        db = await asyncpg.connect(standby.url)
        assert (await until_job(db, forgotten, "succeeded"))["attempts"] == 1
        assert len(set(CHARGES)) == 2
        await until_runs(db, "beat", count=len(await runs(db)) + 1)
        assert unbroken(seconds_accounted_for(await runs(db)))
        await db.close()


async def test_a_silent_host_is_passed_over_and_not_asked_first_again(cluster, database_url, proxy):
    proxy.black_hole()
    async with Cron(database_url=with_hosts(database_url, proxy, cluster)).connect():
        proxy.heal()
        assert await sql("select 1")
    assert proxy.statements == 0


@pytest.mark.parametrize("in_transaction", [False, True])
async def test_a_statement_meets_an_outage_wherever_its_link_leaves_the_server(database_url, in_transaction):
    """A new statement takes two round trips, or four in a transaction, and the link may leave between any two."""
    async with Cron(database_url=database_url).connect():
        runtime = scope.current().runtime
        link, outages = Link(runtime.database, "ticker", runtime.settings.lease), 0
        for passes in itertools.count(1):
            await link.fetch("select 1")
            link._connection.needs_transaction = in_transaction
            statement = asyncio.create_task(link.fetch(f"select {passes}"))
            for _ in range(passes):
                time.sleep(0.002)  # Each reply is there by the loop's next pass.
                await asyncio.sleep(0)
            link.close()
            try:
                assert [tuple(row) for row in await statement] == [(passes,)]
                break
            except Unavailable:
                outages += 1
    assert outages
