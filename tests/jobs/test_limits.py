"""Limits by the harness's clock. test_together.py has them on the real one, across workers."""

import pytest

from elements_cron import Job, JobFailed, Limit
from elements_cron.jobs.declaring.limits import rules_of


def stamper(clock, seen, name, limits, **options):
    start = clock.now

    class Stamped(Job, name=f"limits: {name}", limits=limits, **options):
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
    assert seen == [("0", 0), ("1", 0), ("3", 10), ("2", 10), ("0", 20)]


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
    assert await rows("select 1 from {schema}.job_partitions") == []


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


class InOrder(Job, name="limits: in order", limits=[Limit(concurrency=1, per="account", ordered=True)], backoff="1m"):
    account: str = "a"
    number: int
    trouble: str = ""

    async def run(self):
        if self.trouble == "wait":
            await self.wait("1h")
        elif self.trouble and self.context.attempt == 1:
            raise {"raise": OSError, "give up": JobFailed}[self.trouble]


async def finished(rows):
    query = "select fields ->> 'account' || (fields ->> 'number') from {schema}.jobs where state = 'succeeded'"
    return sorted(row[0] for row in await rows(query))


@pytest.mark.parametrize("bulk", [False, True])
@pytest.mark.parametrize("trouble", ["raise", "wait"])
async def test_an_ordered_limit_keeps_the_place_through_retries_and_waits(cron, rows, quietly, trouble, bulk):
    jobs = [InOrder(number=1, trouble=trouble), InOrder(number=2, trouble="wait"), InOrder(number=3)]
    jobs.append(InOrder(account="b", number=1))
    ids = await Job.schedule_many(jobs) if bulk else [await job.schedule() for job in jobs]
    await quietly("30s")
    assert (await finished(rows), (await cron.jobs.get(ids[1])).phase) == (["b1"], "held")
    await quietly("1h")
    assert await finished(rows) == ["a1", "b1"]
    await quietly("1h")
    assert await finished(rows) == ["a1", "a2", "a3", "b1"]
    assert await rows("select 1 from {schema}.job_order") == []


async def test_the_order_goes_on_past_a_job_that_fails_is_cancelled_or_moves_to_another_key(cron, rows, quietly):
    failing = await InOrder(number=1, trouble="give up").schedule()
    delayed = await InOrder(number=2).schedule(delay="1 day")
    await InOrder(number=3, trouble="wait").schedule(key="moves")
    await InOrder(number=4).schedule()
    await quietly("2h")
    assert await finished(rows) == []
    await cron.jobs.cancel(delayed)
    await quietly("1m")
    await cron.jobs.retry(failing)  # It is older, but another has the place by now.
    await quietly("1m")
    assert (await cron.jobs.get(failing)).phase == "held"
    await InOrder(account="b", number=3).schedule(key="moves", replace=True)
    await quietly("1m")
    assert await finished(rows) == ["a4", "b3"]


async def test_a_parent_cannot_gather_children_that_would_wait_behind_it(clock):
    class Splitting(InOrder, name="limits: splitting"):
        async def run(self):
            await self.context.gather([Splitting(number=2)])

    await Splitting(number=1).schedule()
    with pytest.raises(JobFailed, match="would wait for each other"):
        await clock.advance()


async def test_the_jobs_of_a_key_keep_their_order_across_versions(clock, seen):
    limits = [Limit(concurrency=1, per="tenant")]
    old = stamper(clock, seen, "versions", limits)
    await Job.schedule_many(old(number=n) for n in range(3))
    await stamper(clock, seen, "versions", limits, version=2)(number=3).schedule()
    await clock.advance()
    assert [label for label, _ in seen] == list("0123")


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
        (lambda: [Limit(concurrency=2, ordered=True)], "one job at a time"),
        (lambda: [Limit(concurrency=1, ordered=True, per=per) for per in (None, "tenant_id")], "two orders"),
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
