"""Running a job now and stopping one timer, from outside. The clock starts at 2026-01-01 12:00 UTC."""

import asyncio

import pytest

from elements_cron import App, Job, RetryLater, transaction
from tests.support.apps import serving, until_job
from tests.support.waiting import eventually


async def test_only_a_delay_or_a_backoff_is_cut_short(cron, clock, seen):
    class Later(Job, name="steering: later"):
        async def run(self):
            seen.append("ran")
            if len(seen) == 1:
                raise RetryLater("1 day")
            await self.wait("1 day")

    job_id = await Later().schedule(delay="1 day")
    for runs in (1, 2):
        assert [await cron.jobs.run_now(job_id) for _ in range(2)] == [True, False]
        await clock.advance()
        assert len(seen) == runs
    with pytest.raises(ValueError, match="is in a wait"):
        await cron.jobs.run_now(job_id)
    await Later().schedule(delay="1 day")
    await Later().schedule()
    outcome = await cron.jobs.run_all(Later)
    assert (outcome.done, outcome.reasons) == (1, {"it is due already": 1, "it is waiting": 1})
    await cron.jobs.cancel(job_id)
    with pytest.raises(ValueError, match="retry it"):
        await cron.jobs.run_now(job_id)


@pytest.mark.parametrize("hours_in", [0, 25])
async def test_a_stopped_timer_stays_stopped_though_each_turn_arms_it(cron, clock, seen, hours_in):
    class Two(Job, name=f"steering: two, {hours_in}"):
        async def run(self):
            await self.cron("1 day", name="often")
            await self.cron("3 days")
            if self.wake:
                await self.wait("2h")
                seen.append(self.wake.name)

    job_id = await Two().schedule()
    await clock.advance(hours_in * 3600)
    assert [await cron.jobs.stop_timer(job_id, "often") for _ in range(2)] == [True, False]
    await clock.advance("7 days")
    assert seen == ["often"] * bool(hours_in) + [None, None]
    with pytest.raises(LookupError, match="It has one with no name, 'often'"):
        await cron.jobs.stop_timer(job_id, "oftn")
    assert await cron.jobs.stop_timer(job_id)
    assert (await cron.jobs.get(job_id)).state == "cancelled"


async def test_stopping_a_timer_drops_the_wake_ups_that_it_owes(cron, clock, leap, seen):
    class Daily(Job, name="steering: daily"):
        async def run(self):
            await self.wait("1m")
            seen.append(self.wake.scheduled_at.day)

    job_id = await Daily().schedule(repeat="every day at 9am", key="k")
    await leap(days=4)
    await Daily().schedule(repeat="every day at 10am", key="k")
    await clock.advance()
    await cron.jobs.stop_timer(job_id)
    await clock.advance("3 days")
    assert (seen, (await cron.jobs.get(job_id)).state) == ([2], "succeeded")


async def test_a_running_job_sets_its_timers_while_a_transaction_stops_one(database_url, db):
    armed, stopped, replaced = asyncio.Event(), asyncio.Event(), asyncio.Event()

    class Busy(Job, name="steering: busy"):
        async def run(self):
            for name in ("kept", "stopped", "replaced"):
                await self.cron("1 day", name=name)
            armed.set()
            await stopped.wait()
            await self.cron("2 days", name="replaced")
            replaced.set()

    async with serving(app := App(database_url=database_url, worker=True, ticker=False)):
        job_id = await Busy().schedule()
        await eventually(armed.is_set)
        async with transaction():
            assert [await app.cron.jobs.stop_timer(job_id, name) for name in ("stopped", "replaced")] == [True, True]
            stopped.set()
            await eventually(replaced.is_set)
        await until_job(db, job_id, "waiting")
    live = await db.fetch("select name from elements.job_timers where due < elements.never() order by name")
    assert [row[0] for row in live] == ["kept", "replaced"]
