"""Each wake-up runs, with the fields of its time, or has a record. The clock starts at 2026-01-01 12:00 UTC."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from elements_cron import Job, JobFailed
from elements_cron.store import pruning
from elements_cron.store.reports import failures, one_job

billed, down = [], set()


class Bill(Job, name="periods: bill"):
    price: int = 100

    async def run(self):
        day = self.wake.scheduled_at.day
        if day in down:
            raise JobFailed("the bank is down")
        billed.append((day, self.price))


class Latest(Bill, name="periods: latest", catch_up="latest"):
    pass


@pytest.fixture(autouse=True)
def fresh():
    billed.clear()
    down.clear()


@pytest.fixture
def reports(cron, clock):
    return cron._lifecycle.connected().reports


@pytest.fixture
def problems(reports, clock):
    """The jobs with failed turns, and those with only missed ones, as the verdict counts them."""

    async def count():
        return (await failures.given_up(reports, clock.now - timedelta(days=1), 10))[:2]

    return count


def days():
    return [day for day, _ in billed]


async def missed(reports, job_id):
    turns = await one_job.turns(reports, job_id, None, 20)
    return [
        (t.missed_count, f"{t.missed_from:%d %H}", f"{t.missed_until:%d %H}") for t in turns if t.status == "missed"
    ]


@pytest.mark.parametrize("jitter", [None, "1h"])
@pytest.mark.parametrize("hindrance", ["outage", "pause"])
async def test_a_daily_job_runs_each_day_that_it_is_owed(cron, clock, leap, problems, hindrance, jitter):
    await Bill().schedule(repeat="every day at 9am", jitter=jitter, key="k")
    if hindrance == "outage":
        await leap(days=3)
    else:
        await cron.jobs.pause(Bill)
        await clock.advance("3 days")
        await cron.jobs.resume(Bill)
    await clock.advance("1 day")
    assert (days(), await problems()) == ([2, 3, 4, 5], (0, 0))


async def test_a_turn_that_waits_for_months_loses_none_of_them(clock, seen):
    class Invoice(Job, name="periods: invoice"):
        async def run(self):
            await self.cron_at(day_of_month=1, hour=9, tz="Europe/Berlin")
            if self.wake and self.wake.scheduled_at.month == 3:
                await self.wait("100 days", signal="approved")
            if self.wake:
                seen.append((self.wake.scheduled_at.month, self.wake.number, self.context.idempotency_key))

    await Invoice().schedule()
    await clock.advance("170 days")
    assert [turn[:2] for turn in seen] == [(month, month - 1) for month in (2, 3, 4, 5, 6)]
    assert len({key for *_, key in seen}) == 5


@pytest.mark.parametrize(
    ("job", "repeat", "ran", "record"),
    [
        (Bill, "every 6 hours", [4], (11, "01 18", "04 06")),
        (Bill, "FREQ=HOURLY;INTERVAL=12", [4], (5, "02 00", "04 00")),
        (Latest, "every day at 9am", [4], (2, "02 09", "03 09")),
    ],
)
async def test_what_is_not_caught_up_is_recorded(clock, leap, reports, problems, caplog, job, repeat, ran, record):
    job_id = await job().schedule(repeat=repeat, key="k")
    await leap(days=3)
    await clock.advance()
    assert (days(), await missed(reports, job_id), await problems()) == (ran, [record], (0, 1))
    assert f"did not run for {record[0]} of its ticks" in caplog.text


async def test_an_interval_can_catch_up_and_a_backlog_has_a_limit(clock, leap, reports, seen, monkeypatch):
    monkeypatch.setattr("elements_cron.jobs.timer.MOST_CAUGHT_UP", 3)

    class Meter(Job, name="periods: meter", catch_up="all"):
        async def run(self):
            await self.cron("1h")
            seen.append(self.wake and self.wake.scheduled_at.hour)

    job_id = await Meter().schedule()
    await clock.advance()
    await leap(hours=5)
    await clock.advance("1h")
    assert (seen, await missed(reports, job_id)) == ([None, 15, 16, 17, 18], [(2, "01 13", "01 14")])


def test_catch_up_is_checked():
    with pytest.raises(ValueError, match='Write "latest" or "all"'):
        type("Wrong", (Bill,), {}, catch_up=True)


async def test_missed_wake_ups_can_be_retried_once_each_with_their_fields(cron, clock, leap, problems):
    job_id = await Latest().schedule(repeat="every day at 9am", key="k")
    await leap(days=1)
    await Latest(price=200).schedule(repeat="every day at 9am", key="k")
    await leap(days=2)
    await Latest(price=900).schedule(repeat="every day at 9am", key="k")
    await clock.advance("1 day")
    await cron.jobs.retry(job_id)
    with pytest.raises(ValueError, match="no record"):
        await cron.jobs.retry(job_id, turn=2)
    await clock.advance("1 day")
    assert (billed, await problems()) == ([(4, 200), (5, 900), (2, 100), (3, 200), (6, 900)], (0, 0))


@pytest.mark.parametrize("in_a_turn", [False, True])
async def test_changes_in_a_backlog_leave_each_day_its_schedule_and_its_fields(clock, leap, rows, seen, in_a_turn):
    class Priced(Job, name="periods: priced"):
        price: int

        async def run(self):
            if in_a_turn and not seen:
                await self.wait("5 days")
            seen.append(f"{self.wake.scheduled_at:%d %H} {self.price}")

    await Priced(price=1).schedule(repeat="every day at 1pm", key="k")
    await clock.advance("1h")
    for price, hour in ((2, "3pm"), (3, "1pm")):
        await leap(days=2, minutes=1)
        await Priced(price=price).schedule(repeat=f"every day at {hour}", key="k")
    await clock.advance("2 days")
    assert seen == ["01 13 1", "02 13 1", "03 13 1", "03 15 2", "04 15 2", "06 13 3", "07 13 3"]
    assert await rows("select 1 from {schema}.job_past_fields") == []


async def test_a_timer_that_run_changes_still_owes_its_backlog(clock, leap, seen):
    class Moved(Job, name="periods: moved"):
        async def run(self):
            await self.cron_at(hour=10 if self.wake else 9, tz="UTC")
            seen.append(self.wake and f"{self.wake.scheduled_at:%d %H}")

    await Moved().schedule()
    await clock.advance()
    await leap(days=3)
    await clock.advance("1 day")
    assert seen == [None, "02 09", "03 09", "04 09", "05 10"]


async def test_a_cancelled_job_owes_nothing_for_the_time_until_its_retry(cron, clock, reports):
    job_id = await Bill().schedule(repeat="every day at 9am", key="k")
    await cron.jobs.cancel(job_id)
    await clock.advance("3 days")
    await cron.jobs.retry(job_id)
    await clock.advance()
    assert (days(), await missed(reports, job_id)) == ([4], [(2, "02 09", "03 09")])


@pytest.mark.parametrize("ends", ["", " until 2026-01-05"])
async def test_failed_turns_stay_problems_and_are_retried_with_their_fields(cron, quietly, reports, problems, ends):
    down.update({2, 3})
    job_id = await Bill().schedule(repeat=f"every day at 9am{ends}", key="k")
    for price in (200, 900):
        await quietly("1 day")
        await Bill(price=price).schedule(repeat=f"every day at 9am{ends}", key="k")
    await quietly("2 days")
    await cron.jobs.pause(Bill)
    await quietly("200 days")
    await pruning.prune_jobs(reports)
    [group] = await failures.groups(reports, None, None, None, 10)
    assert (group.jobs, group.turns, await problems()) == (1, 2, (1, 0))
    down.clear()
    assert (await cron.jobs.retry_all(Bill, error=group.kind)).done == 1
    assert (await cron.jobs.retry_all(Bill)).done == 0
    await cron.jobs.resume(Bill)
    await quietly()
    assert (billed[:4], await problems()) == ([(4, 900), (5, 900), (2, 100), (3, 200)], (0, 0))
    assert len(billed) == (4 if ends else 204)
    assert (await cron.jobs.get(job_id)).state == ("succeeded" if ends else "waiting")


async def test_retrying_many_takes_only_the_turns_that_failed_in_that_time(cron, quietly):
    down.update({2, 3})
    await Bill().schedule(repeat="every day at 9am", key="k")
    await quietly("2 days")
    down.clear()
    assert (await cron.jobs.retry_all(Bill, since="4h")).done == 1
    await quietly()
    assert days() == [3]


async def test_a_dismissed_turn_is_no_problem_and_is_pruned(cron, quietly, reports, problems):
    down.update({2, 3})
    job_id = await Bill().schedule(repeat="every day at 9am until 2026-01-04", key="k")
    await quietly("100 days")
    await pruning.prune_jobs(reports)
    assert [await cron.jobs.dismiss(job_id, turn=1) for _ in range(2)] == [True, False]
    assert await problems() == (1, 0)
    assert (await cron.jobs.dismiss_all(Bill)).done == 1
    assert ((await cron.jobs.retry_all(Bill)).done, await problems()) == (0, (0, 0))
    await pruning.prune_jobs(reports)
    assert await cron.jobs.get(job_id) is None


async def test_a_retry_of_an_old_turn_leaves_the_newer_schedule(cron, quietly, seen):
    class Chosen(Job, name="periods: chosen"):
        hour: int

        async def run(self):
            await self.cron_at(hour=self.hour, tz="UTC")
            if self.wake and self.wake.scheduled_at.day in down:
                raise JobFailed
            seen.append(self.wake and f"{self.wake.scheduled_at:%d %H}")

    down.add(2)
    job_id = await Chosen(hour=9).schedule(key="k")
    await quietly("1 day")
    await Chosen(hour=8).schedule(key="k", replace=True)
    await quietly("1 day")
    down.clear()
    await cron.jobs.retry(job_id)
    await quietly("1 day")
    assert seen == [None, "03 09", "02 09", "04 08"]


async def test_a_late_turn_and_its_on_failure_have_the_fields_and_zones_of_their_time(leap, quietly, seen):
    class Zoned(Job, name="periods: zoned"):
        since: datetime

        async def run(self):
            seen.append(f"run {self.since.tzinfo}")
            raise JobFailed

        async def on_failure(self, error):
            seen.append(f"on_failure {self.since.tzinfo}")

    for zone in ("Europe/Berlin", "Europe/Paris"):  # Their JSON is the same.
        await Zoned(since=datetime(2026, 1, 1, tzinfo=ZoneInfo(zone))).schedule(repeat="every day at 9am", key="k")
        await leap(days=1)
    await quietly()
    assert sorted(seen) == [f"{call} Europe/{city}" for call in ("on_failure", "run") for city in ("Berlin", "Paris")]


async def test_a_turn_that_is_retried_during_another_gets_its_failed_step_again_afterwards(cron, quietly, seen):
    def charge(day):
        if day in down:
            raise JobFailed
        seen.append(day)

    class Slow(Job, name="periods: slow"):
        async def run(self):
            await self.step(charge, self.wake.scheduled_at.day)
            await self.wait("5h")

    down.add(2)
    job_id = await Slow().schedule(repeat="every day at 9am", key="k")
    await quietly("2 days")
    down.clear()
    await cron.jobs.retry(job_id)
    await quietly()
    assert seen == [3]
    await quietly("1 day")
    assert seen == [3, 2, 4]


async def test_a_signals_turn_has_the_fields_of_when_it_was_sent(cron, clock, seen):
    class Account(Job, name="periods: account"):
        price: int

        async def run(self):
            await self.context.listen("order")
            seen.append(self.price)

    job_id = await Account(price=0).schedule(key="k")
    await clock.advance()
    for price in (1, 2):
        await Account(price=price).schedule(key="k", replace=True)
        await cron.jobs.signal(job_id, "order")
    await Account(price=3).schedule(key="k", replace=True)
    await clock.advance()
    assert seen == [0, 1, 2]


@pytest.mark.parametrize("by_key", [False, True])
async def test_a_signal_to_a_failed_job_is_kept_for_its_retry(cron, quietly, seen, by_key):
    class Dunning(Job, name="periods: dunning"):
        async def run(self):
            if down:
                raise JobFailed
            seen.append("paid" if await self.wait("3 days", signal="paid") else "suspended")

    down.add("mail")
    job_id = await Dunning().schedule(key="k")
    await quietly()
    target = {"job": Dunning, "key": "k"} if by_key else {"job": job_id}
    assert await cron.jobs.signal(name="paid", **target)
    down.clear()
    await cron.jobs.retry(job_id)
    await quietly("4 days")
    assert seen == ["paid"]
    assert not await cron.jobs.signal(name="paid", **target)


async def test_retrying_many_takes_cancelled_jobs_only_when_they_are_named(cron, clock, seen):
    class Charge(Job, name="periods: charge"):
        async def run(self):
            seen.append("charged")

    await cron.jobs.cancel(await Charge().schedule())
    assert (await cron.jobs.retry_all(Charge)).reasons == {"it is cancelled": 1}
    await clock.advance()
    assert not seen
    assert (await cron.jobs.retry_all(Charge, state="cancelled")).done == 1
    await clock.advance()
    assert seen == ["charged"]


async def test_a_time_that_has_passed_is_refused_and_a_caveat_is_logged(cron, quietly, caplog):
    class Late(Job, name="periods: late"):
        async def run(self):
            await self.cron_at(when="0 9 1 * 1", tz="UTC", name="either")
            await self.cron_at(when="every day until 2025-03-12", tz="UTC")
            await self.cron_at(when="2025-03-12 09:00", tz="UTC")

    with pytest.raises(ValueError, match="has ended"):
        await Late().schedule(repeat="2025-03-12 09:00", key="k")
    await Late().schedule()
    await Bill().schedule(repeat="0 9 2 * 1", key="k")
    [error] = await quietly()
    assert isinstance(error, JobFailed) and "'on 2025-03-12 at 09:00' has ended" in str(error)
    assert all(f"Job 'periods: {name}': Both day fields" in caplog.text for name in ("late", "bill"))


async def test_fields_that_no_longer_fit_are_named_without_their_values(cron, quietly, rows, caplog):
    job_id = await Bill().schedule()
    await rows("""update {schema}.jobs set fields = '{"price": "4242-4242"}'""")
    await quietly()
    error = (await cron.jobs.get(job_id)).error
    assert "price" in error and "valid integer" in error
    assert "4242" not in error + caplog.text
