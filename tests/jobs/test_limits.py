"""Limits by the harness's clock. test_together.py has them on the real one, across workers."""

import pytest

from elements_cron import Job, Limit
from elements_cron.jobs.declaring.limits import rules_of


def stamper(clock, seen, name, limits):
    start = clock.now

    class Stamped(Job, name=f"limits: {name}", limits=limits):
        tenant: str = ""
        number: int = 0
        naps: bool = False

        async def run(self):
            seen.append((f"{self.tenant}{self.number}", (clock.now - start).total_seconds()))
            if self.naps:
                await self.wait(1)

    return Stamped


async def test_a_rate_is_shared_by_name_and_counts_resumptions(cron, clock, seen):
    charge, refund = (stamper(clock, seen, name, [Limit(rate="2/10s", name="limits: bank")]) for name in "ab")
    await Job.schedule_many([charge(number=0, naps=True), refund(number=1), refund(number=2), charge(number=3)])
    await clock.advance()
    (held,) = await cron.jobs.list(charge, state="pending")
    assert (held.phase, held.attempts) == ("held", 0)
    await clock.advance("1m")
    assert seen == [("0", 0), ("1", 0), ("2", 10), ("3", 10), ("0", 20)]


async def test_keys_take_turns_and_each_keeps_its_order(clock, seen):
    job = stamper(clock, seen, "fair", [Limit(concurrency=1, per="tenant"), Limit(rate="1/s")])
    await Job.schedule_many(job(tenant="big", number=n) for n in range(1200))
    await Job.schedule_many(job(tenant=tenant, number=n) for tenant in "xy" for n in range(2))
    await clock.advance(8)
    assert [label for label, _ in seen] == ["big0", "x0", "y0", "big1", "x1", "y1", "big2", "big3", "big4"]


async def test_a_backlog_that_falls_due_at_once_is_shared_out_too(clock, seen):
    job = stamper(clock, seen, "late", [Limit(concurrency=1, per="tenant"), Limit(rate="1/s")])
    await Job.schedule_many([*(job(tenant="big", number=n) for n in range(1200)), job(tenant="x")], delay=1)
    await clock.advance(4)
    assert [label for label, _ in seen] == ["big0", "big1", "x0", "big2"]


async def test_enqueueing_often_earns_a_key_no_more_starts(clock, seen):
    job = stamper(clock, seen, "often", [Limit(concurrency=1, per="tenant"), Limit(rate="1/s")])
    for number in range(3):
        await Job.schedule_many([job(tenant="a", number=number)])
    await Job.schedule_many(job(tenant="b", number=n) for n in range(2))
    await clock.advance(4)
    assert [label for label, _ in seen] == ["a0", "b0", "a1", "b1", "a2"]


async def test_a_rate_for_each_key(clock, seen, rows):
    job = stamper(clock, seen, "each", Limit(rate="1 per hour", per="tenant"))
    await Job.schedule_many(job(tenant=tenant, number=n) for tenant in "ab" for n in range(2))
    await clock.advance("30m")
    await job(tenant="c").schedule()
    await clock.advance("2h")
    assert seen == [("a0", 0), ("b0", 0), ("c0", 1800), ("a1", 3600), ("b1", 3600)]
    assert await rows("select from {schema}.job_lanes") == []


async def test_stored_jobs_follow_a_limit_that_comes_changes_and_goes(clock, seen):
    await Job.schedule_many(stamper(clock, seen, "changing", [])(number=n) for n in range(6))
    for limits, started in [([Limit(rate="1/day", per="tenant")], 1), ([Limit(rate="2/day")], 3), ([], 6)]:
        stamper(clock, seen, "changing", limits)
        await clock.advance("1h")
        assert [label for label, _ in seen] == list(map(str, range(started)))


async def test_held_jobs_can_be_cancelled_and_replaced(cron, clock, seen):
    job = stamper(clock, seen, "moved", [Limit(rate="1/h")])
    ids = [await job(tenant=tenant).schedule(key=tenant) for tenant in "abc"]
    await clock.advance()
    await cron.jobs.cancel(ids[1])
    await job(tenant="c", number=1).schedule(key="c", replace=True, delay="3h")
    await clock.advance("4h")
    await cron.jobs.retry(ids[1])
    await clock.advance("4h")
    assert seen == [("a0", 0), ("c1", 3 * 3600), ("b0", 4 * 3600)]


@pytest.mark.parametrize("rate", ["10/s", " 10 / S ", "10/1s", "10/sec", "10 per second", "10 a Second", "10/1000ms"])
def test_a_rate_as_people_type_it(rate):
    assert rules_of((Limit(rate=rate),), "job") == rules_of((Limit(rate="10/second"),), "job")


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        (lambda: [Limit()], "limits nothing"),
        (lambda: [Limit(concurrency=0)], "whole number from 1"),
        (lambda: [Limit(concurrency=True)], "whole number from 1"),
        (lambda: [Limit(rate=10)], "10/s"),
        (lambda: [Limit(rate="0/s")], "from 1"),
        (lambda: [Limit(rate="1.5/s")], "10/s"),
        (lambda: [Limit(rate="5/0s")], "longer than zero"),
        (lambda: [Limit(rate="5/blink")], "no length of time"),
        (lambda: [Limit(concurrency=1, per="tenant_di")], "Did you mean 'tenant_id'"),
        (lambda: [Limit(concurrency=1), Limit(concurrency=2)], "same thing twice"),
        (lambda: ["10/s"], r"limits=\[Limit"),
        (lambda: [Limit(rate="9/s", name="limits: shared")], "Two limits are called"),
    ],
)
def test_a_limit_that_makes_no_sense_fails_at_import(limits, message):
    class First(Job, name="limits: first", limits=[Limit(rate="10/s", name="limits: shared")]):
        async def run(self): ...

    with pytest.raises((ValueError, TypeError), match=message):

        class Second(Job, name="limits: second", limits=limits()):
            tenant_id: int

            async def run(self): ...
