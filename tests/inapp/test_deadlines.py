"""`expires=` and `max_delay=`."""

from datetime import datetime, timedelta

import pytest

from elements_cron import App, Job, JobFailed, Limit
from tests.support.apps import serving, until_job


@pytest.fixture
def Notice(seen, clock_start):
    class Notice(Job, name="deadlines: notice", limits=[Limit(concurrency=1, ordered=True)]):
        text: str = ""
        nap: int = 0

        async def run(self):
            await self.step(seen.append, (self.text, (self.context.now - clock_start).seconds))
            if self.nap:
                await self.wait(self.nap)

        async def on_failure(self, error):
            seen.append(("expired" in error, (self.context.now - clock_start).seconds))

    return Notice


async def test_a_job_that_is_held_back_fails_when_it_expires_and_a_retry_runs_it(cron, clock, Notice, seen):
    started = await Notice(text="in time", nap=600).schedule(expires="1m")
    [late] = await Job.schedule_many([Notice(text="late")], expires=clock.now + timedelta(minutes=2))
    await Notice(text="next").schedule()
    with pytest.raises(JobFailed, match="expired at 2026-01-01 12:02"):
        await clock.advance("1h")
    await clock.advance("8m")
    assert [(await cron.jobs.get(job_id)).state for job_id in (started, late)] == ["succeeded", "failed"]
    await cron.jobs.retry(late)
    await clock.advance()
    assert seen == [("in time", 0), (True, 120), ("next", 600), ("late", 600)]


async def test_a_job_that_is_claimed_too_late_does_not_run(clock, seen):
    class Stale(Job, name="deadlines: stale"):
        async def run(self):
            seen.append("ran")

    await Stale().schedule(expires=clock.now - timedelta(seconds=1))
    with pytest.raises(JobFailed, match="expired"):
        await clock.advance()
    assert seen == []


async def test_a_replace_renews_the_deadline_or_lifts_it(clock, Notice, seen):
    for key, expires in (("renewed", "10m"), ("lifted", None)):
        await Notice(text=key).schedule(key=key, delay="30s", expires="1m")
        await Notice(text=key).schedule(key=key, delay="5m", expires=expires, replace=True)
    await clock.advance("1h")
    assert seen == [("renewed", 300), ("lifted", 300)]


async def test_a_deadline_that_a_replace_leaves_on_a_recurring_job_stops_no_turn(clock, Notice, seen):
    await Notice().schedule(key="k", repeat="every 10 minutes")
    await Notice(text="new").schedule(key="k", expires="1m", replace=True)
    await clock.advance("20m")
    assert seen == [("new", 600), ("new", 1200)]


async def test_a_real_worker_fails_a_paused_job_when_it_expires(database_url, db):
    class Paused(Job, name="deadlines: paused"):
        async def run(self): ...

    async with serving(App(database_url=database_url, worker=True, poll_interval="1h")) as app:
        await app.cron.jobs.pause(Paused)
        assert "expired" in (await until_job(db, await Paused().schedule(expires=0.3), "failed"))["error"]


async def test_replacing_puts_a_job_off_no_longer_than_max_delay_each_time(clock, Notice, seen):
    for second in range(0, 260, 20):
        await Notice(text=str(second)).schedule(key="k", delay="30s", max_delay="90s", replace=True)
        await clock.advance("20s")
    await Notice(text="far").schedule(key="other", delay="1h", max_delay="1m", replace=True)
    await clock.advance("1m")
    assert seen == [("80", 90), ("180", 190), ("240", 270), ("far", 320)]


async def test_max_delay_counts_anew_for_a_job_that_has_started(clock, Notice, seen):
    await Notice(text="first", nap=3600).schedule(key="k")
    await clock.advance("10m")
    for second in range(0, 100, 20):
        await Notice(text=str(second)).schedule(key="k", delay="30s", max_delay="90s", replace=True)
        await clock.advance("20s")
    assert seen == [("first", 0), ("80", 690)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_delay": "1m", "key": "k"}, "goes with replace=True"),
        ({"max_delay": "1m", "key": "k", "repeat": "every hour"}, "for a single run"),
        ({"expires": "1m", "key": "k", "repeat": "every hour"}, "for a single run"),
        ({"expires": "1m", "delay": "2m"}, "before it is due"),
        ({"expires": 0}, "is zero"),
        ({"expires": datetime(2027, 1, 1)}, "time zone"),  # noqa: DTZ001
        ({"expires": "soon"}, "expires= is wrong"),
    ],
)
async def test_options_that_make_no_sense_are_refused(clock, Notice, options, message):
    with pytest.raises(ValueError, match=message):
        await Notice().schedule(**options)
