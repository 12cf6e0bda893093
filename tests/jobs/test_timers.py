"""The recurring timer: `cron`, `cron_at` and `schedule(repeat=...)`. The clock starts at 2026-01-01 12:00 UTC."""

import asyncio
from datetime import datetime

import pytest

from elements_cron import Job, JobFailed, transaction

wakes = []


class Recurring(Job, name="timers: recurring", max_attempts=2):
    label: str = "old"

    async def run(self):
        if self.wake:
            wakes.append((self.wake, self.label))
        await Recurring.script(self)


@pytest.fixture
def start(clock):
    async def start(script, **options):
        Recurring.script = script
        return await Recurring().schedule(key="k", **options)

    wakes.clear()
    return start


def fired(form="%H:%M"):
    return [wake.scheduled_at.strftime(form) for wake, _ in wakes]


def labelled():
    return [f"{wake.scheduled_at:%H:%M} {label}" for wake, label in wakes]


async def nothing(job):
    pass


async def test_an_interval_counts_from_arming_and_does_not_drift(cron, clock, start):
    async def script(job):
        await job.cron(420, reason="poll")
        await job.wait("1m")

    job_id = await start(script, delay="1m")
    await clock.advance("16m")
    job = await cron.jobs.get(job_id)
    assert (job.state, job.reason, job.repeat) == ("waiting", "poll", "every 7 minutes")
    assert f"{job.run_at:%H:%M}" == "12:22"
    assert fired() == ["12:08", "12:08", "12:15", "12:15"]
    assert wakes[0] == wakes[1]
    assert [(wake.number, wake.reason) for wake, _ in wakes[1:3]] == [(1, "poll"), (2, "poll")]
    assert wakes[1][0].idempotency_key != wakes[2][0].idempotency_key


@pytest.mark.parametrize("arm", [lambda job: job.cron("1h"), lambda job: job.cron_at(minute=0, tz="UTC")])
async def test_overdue_wake_ups_fire_once_as_the_latest_and_keep_their_phase(clock, start, leap, arm):
    await start(arm)
    await clock.advance()
    await leap(hours=5, minutes=20)
    await clock.advance("1h")
    assert fired() == ["17:00", "18:00"]
    assert [wake.number for wake, _ in wakes] == [1, 2]


@pytest.mark.parametrize(
    ("day", "fields", "expected"),
    [
        ("03-07", {"hour": 2, "minute": 30}, ["03-08 03:00-0400", "03-09 02:30-0400"]),
        ("10-31", {"hour": 1, "minute": 30}, ["11-01 01:30-0400", "11-02 01:30-0500"]),
        ("01-02", {"day_of_month": 31, "hour": 9}, ["01-31 09:00-0500", "02-28 09:00-0500", "03-31 09:00-0400"]),
        ("03-01", {"day_of_week": "monday", "hour": 9}, ["03-02 09:00-0500", "03-09 09:00-0400"]),
        ("01-02", {"day_of_week": 0}, ["01-04 00:00-0500"]),
    ],
)
async def test_cron_at_follows_the_wall_clock(cron, clock, start, day, fields, expected):
    job_id = await start(
        lambda job: job.cron_at(**fields, tz="America/New_York", max_fires=len(expected)),
        at=datetime.fromisoformat(f"2026-{day}T12:00Z"),
    )
    await clock.advance("400 days")
    assert fired("%m-%d %H:%M%z") == expected
    assert (await cron.jobs.get(job_id)).state == "succeeded"


async def test_a_one_shot_fires_once_through_retries(cron, clock, start):
    async def script(job):
        await job.cron_at(minute=30, tz="UTC", max_fires=1)
        if 0 < len(wakes) < 3:
            raise OSError

    job_id = await start(script)
    for _ in range(2):
        with pytest.raises(OSError):
            await clock.advance("1 day")
    await clock.advance("1 day")
    await cron.jobs.retry(job_id)
    await clock.advance("1 day")
    assert wakes == [wakes[0]] * 3
    assert (await cron.jobs.get(job_id)).state == "succeeded"


@pytest.mark.parametrize("mid_turn", [False, True])
async def test_replacing_a_one_shot_moves_it(clock, start, mid_turn):
    async def script(job):
        await job.cron_at(hour={"old": 15, "new": 18}[job.label], tz="UTC", max_fires=1)
        if mid_turn:
            await job.wait("2h")

    await start(script)
    await clock.advance("1h")
    await Recurring(label="new").schedule(key="k", replace=True)
    await clock.advance("3 days")
    assert set(labelled()) == {"18:00 new"}


async def test_replacing_with_equal_fields_during_the_last_turn_is_not_lost(clock, start):
    async def script(job):
        await job.cron("1h")
        if job.wake:
            await job.wait("10m")
            await job.cancel_cron()

    await start(script)
    await clock.advance("65m")
    await Recurring().schedule(key="k", replace=True)
    await clock.advance("1 day")
    assert sorted(set(fired())) == ["13:00", "14:10"]


async def test_other_arguments_replace_the_timer_and_cancel_cron_ends_it(cron, clock, start):
    job_id = await start(lambda job: job.cancel_cron() if len(wakes) == 3 else job.cron("10m" if wakes else "1h"))
    await clock.advance("1 day")
    assert fired() == ["13:00", "13:10", "13:20"]
    assert (await cron.jobs.get(job_id)).state == "succeeded"


@pytest.mark.parametrize(("error", "tries"), [(OSError, 2), (JobFailed, 1)])
async def test_a_turn_that_gives_up_is_recorded_and_the_timer_goes_on(clock, rows, start, error, tries):
    attempts = []

    async def script(job):
        attempts.append(job.context.attempt)
        if job.wake.number == 1:
            raise error

    await start(script, repeat="hourly")
    for _ in range(tries):
        with pytest.raises(error):
            await clock.advance("1h")
    await clock.advance("1h")
    assert (attempts, fired()[-1]) == ([*range(1, tries + 1), 1], "14:00")
    assert len(await rows("select 1 from {schema}.job_errors where gave_up")) == 1


async def test_a_year_of_turns_leaves_a_bounded_journal(clock, rows, start):
    lengths, present = [], "select 1 from {schema}.job_journal where turn = (select turn from {schema}.jobs)"

    async def script(job):
        await job.step(asyncio.sleep, 0)
        await job.wait("1h")
        lengths.append(len(await rows(present)))

    await start(script, repeat="every monday at 8am")
    await clock.advance("365 days")
    assert lengths == [2] * 52
    assert await rows("select 1 from {schema}.job_journal where result is not null") == []


async def test_a_schedule_per_customer_is_made_changed_and_cancelled(cron, clock, start):
    job_id = await start(nothing, repeat="every day at 8am", tz="Asia/Tokyo")
    await clock.advance("1 day")
    assert await Recurring(label="new").schedule(key="k", repeat="every day at 9am", tz="Europe/Berlin") == job_id
    await clock.advance("1 day")
    [job] = await cron.jobs.list(Recurring, key="k")
    with pytest.raises(OSError):
        async with transaction():
            await cron.jobs.cancel(job.id)
            raise OSError
    await clock.advance("1 day")
    await cron.jobs.cancel(job.id)
    await clock.advance("5 days")
    assert fired("%d %H:%M%z") == ["02 08:00+0900", "03 09:00+0100", "04 09:00+0100"]
    assert [label for _, label in wakes] == ["old", "new", "new"]


@pytest.mark.parametrize(
    ("label", "repeat", "expected"),
    [
        ("old", "hourly", ["13:00 old", "14:00 old"]),
        ("new", "hourly", ["13:00 old", "14:00 new"]),
        ("new", "30 * * * *", ["13:00 old", "13:30 new"]),
    ],
)
async def test_scheduling_again_keeps_a_due_turn(clock, start, leap, label, repeat, expected):
    await start(nothing, repeat="hourly")
    await leap(minutes=61)
    await Recurring(label=label).schedule(key="k", repeat=repeat)
    await clock.advance("1h")
    assert labelled() == expected


@pytest.mark.parametrize("turn", ["waits", "runs"])
@pytest.mark.parametrize(
    ("updates", "expected"),
    [
        ({10: "hourly"}, ["14:00", "15:00"]),
        ({10: "45 * * * *"}, ["13:45", "14:45"]),
        ({70: "45 * * * *"}, ["14:00", "14:45"]),
        ({10: "45 15 * * *"}, []),
        ({10: "45 13 * * *", 50: "45 13 * * *"}, ["13:45"]),
        ({10: "45 15 * * *", 70: "45 15 * * *"}, []),
        ({10: "45 13 * * *", 50: "55 14 * * *"}, ["13:45", "14:55"]),
        ({10: "45 15 * * *", 70: "55 14 * * *"}, ["14:55"]),
    ],
)
async def test_updates_during_a_turn_lose_no_wake_up_and_add_none(clock, start, leap, turn, updates, expected):
    """The 13:00 turn lasts until 14:20, and `updates` come that many minutes into it."""

    async def pass_turn(move):
        passed = 0
        for minute, repeat in updates.items():
            await move(minute - passed)
            await Recurring(label="new").schedule(key="k", repeat=repeat)
            passed = minute
        await move(80 - passed)

    async def script(job):
        if job.wake.scheduled_at.strftime("%H:%M") == "13:00":
            await (job.wait("80m") if turn == "waits" else pass_turn(lambda minutes: leap(minutes=minutes)))

    await start(script, repeat="hourly")
    await clock.advance("1h")
    if turn == "waits":
        await pass_turn(lambda minutes: clock.advance(minutes * 60))
    await clock.advance("40m")
    assert labelled() == ["13:00 old"] * (2 if turn == "waits" else 1) + [
        f"{time} {'old' if time == '14:00' and min(updates) > 60 else 'new'}" for time in expected
    ]


async def test_cancelling_during_a_turn_ends_the_timer_and_retry_restores_it(cron, clock, start):
    async def script(job):
        if len(wakes) == 1:
            await cron.jobs.cancel(job.context.id)

    job_id = await start(script, repeat="hourly")
    await clock.advance("3h 30m")
    assert fired() == ["13:00"]
    await cron.jobs.retry(job_id)
    await clock.advance("30m")
    assert fired() == ["13:00", "13:00", "15:00", "16:00"]


async def test_a_timer_that_cannot_be_read_fails_its_job_and_not_the_worker(cron, clock, rows, start):
    job_id = await start(nothing, repeat="hourly")
    await rows("""update {schema}.job_timers set spec = spec || '{"description": "every day in Mars/Base"}'""")
    with pytest.raises(ValueError, match="Mars"):
        await clock.advance("1h")
    with pytest.raises(ValueError, match="Mars"):
        await clock.advance("1h")
    job = await cron.jobs.get(job_id)
    assert (job.state, "can't work out the timer" in job.error) == ("failed", True)
