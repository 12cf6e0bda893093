"""`step`, `wait` and the rules of replay."""

import asyncio
from contextlib import suppress
from datetime import date, timedelta

import pytest
from pydantic import BaseModel, Field, SecretStr

from elements_cron import Job, JobFailed, sql, transaction
from elements_cron.jobs.running import journal

seen = []


class Scripted(Job, name="journal: scripted"):
    async def run(self):
        await Scripted.script(self)


@pytest.fixture
def start(clock):
    """Schedules a job whose `run` is the function given."""

    async def start(script):
        Scripted.script = script
        return await Scripted().schedule()

    seen.clear()
    return start


def first() -> int:
    seen.append("first")
    return 1


async def second() -> None:
    seen.append("second")


async def test_polling_with_backoff_replays_and_uses_no_attempts(cron, clock, start):
    began = clock.now

    async def ready() -> bool:
        seen.append((clock.now - began).total_seconds())
        return len(seen) == 8

    async def script(job):
        backoff = 1
        while not await job.step(ready):
            await job.wait(backoff, reason="not ready")
            backoff *= 2
        await job.step(second)

    job_id = await start(script)
    await clock.advance(4)
    job = await cron.jobs.get(job_id)
    assert (job.state, job.reason, job.run_at) == ("waiting", "not ready", began + timedelta(seconds=7))
    await clock.advance("1h")
    assert seen == [0, 1, 3, 7, 15, 31, 63, 127, "second"]
    job = await cron.jobs.get(job_id)
    assert (job.state, job.attempts) == ("succeeded", 1)


async def test_results_are_the_same_on_the_first_run_and_on_replay(clock, start):
    class Receipt(BaseModel):
        due: date
        total: int = Field(0, serialization_alias="Total")

    def typed() -> list[Receipt]:
        return [Receipt(due=date(2026, 1, 2), total=5)]

    async def script(job):
        untyped = await job.step(lambda: {"zz": (1, 2), "a": "\0"})
        seen.append((await job.step(typed), list(untyped.items())))
        await job.wait(until=clock.now + timedelta(days=3))

    await start(script)
    await clock.advance("3 days")
    assert seen == [(typed(), [("zz", (1, 2)), ("a", "\0")])] * 2


async def test_a_finished_wait_ignores_its_duration(cron, clock, start):
    deadline = clock.now + timedelta(hours=1)

    async def script(job):
        await job.wait(deadline - clock.now)
        await job.wait("1h")

    job_id = await start(script)
    await clock.advance("2h")
    assert (await cron.jobs.get(job_id)).state == "succeeded"


async def test_run_does_not_see_the_error_of_a_step_that_has_attempts_left(clock, start):
    def flaky(attempt):
        if attempt == 1:
            raise OSError("flaky")

    async def script(job):
        await job.step(first)
        with suppress(OSError):
            await job.step(flaky, job.context.attempt)
        await job.step(second)

    await start(script)
    with pytest.raises(OSError, match="flaky"):
        await clock.advance()
    await clock.advance("1m")
    assert seen == ["first", "second"]


async def test_a_step_that_drops_a_call_is_not_saved(clock, rows, start):
    async def forgetful():
        sql("select 1")

    async def script(job):
        for step in [job.step(first), job.step(forgetful)]:
            await step

    await start(script)
    for _ in range(2):
        with pytest.raises(RuntimeError, match=r"sql.* was never awaited"):
            await clock.advance("1m")
    assert [row["name"] for row in await rows("select name from {schema}.job_journal where result > ''")] == ["first"]


async def test_a_step_cut_short_by_the_job_s_own_timeout_is_an_ordinary_failure(clock, start):
    async def script(job):
        async with asyncio.timeout(0.01):
            await job.step(asyncio.sleep, 60)

    await start(script)
    with pytest.raises(RuntimeError, match="put the timeout inside the step"):
        await clock.advance()


async def test_finally_runs_at_each_wait_but_its_steps_only_at_the_end(clock, start):
    async def script(job):
        try:
            with suppress(Exception):
                await job.wait(1)
            await job.step(first)
        finally:
            seen.append("finally")
            await job.step(second)

    await start(script)
    await clock.advance(1)
    assert seen == ["finally", "first", "finally", "second"]


async def test_a_wait_passes_through_a_task_group(cron, clock, start):
    async def script(job):
        async with asyncio.TaskGroup():
            await job.wait(1)

    job_id = await start(script)
    await clock.advance(1)
    assert (await cron.jobs.get(job_id)).state == "succeeded"


async def test_changed_steps_are_a_mismatch_and_the_old_ones_can_be_retried(cron, clock, start):
    async def old(job):
        await job.step(first)
        await job.wait("1h")
        await job.step(second)

    job_id = await start(old)
    await clock.advance()
    for changed, calls in [(lambda job: job.step(second), r"step\(second\)"), (lambda job: job.wait(1), r"wait\(\)")]:
        Scripted.script = changed
        with pytest.raises(JobFailed, match=rf"entry 1: it recorded step\(first\), and the code now calls {calls}"):
            await clock.advance("1h")
        await cron.jobs.retry(job_id)
    Scripted.script = old
    await clock.advance()
    assert seen == ["first", "second"]


async def test_a_job_cancelled_asleep_and_retried_does_not_wake_early(cron, clock, start):
    async def script(job):
        await job.wait("1h")
        await job.step(second)

    job_id = await start(script)
    await clock.advance()
    await cron.jobs.cancel(job_id)
    await cron.jobs.retry(job_id)
    await clock.advance("59m")
    assert seen == []
    await clock.advance("1m")
    assert seen == ["second"]


@pytest.mark.parametrize("write", [lambda job: job.step(int), lambda job: job.wait(1), lambda job: job.cron(1)])
async def test_an_attempt_that_has_lost_its_claim_writes_nothing_and_stops(clock, rows, start, write):
    async def script(job):
        await rows("update {schema}.jobs set token = gen_random_uuid()")
        await rows("insert into {schema}.job_leases select token, token, '2100-01-01' from {schema}.jobs")
        await write(job)
        seen.append("went on")

    await start(script)
    await clock.advance("1m")
    assert seen == await rows("select 1 from {schema}.job_journal") == []
    assert await rows("select 1 from {schema}.job_timers") == []
    assert tuple((await rows("select state from {schema}.jobs"))[0]) == ("running",)


async def test_misuse_and_bad_input_fail_at_once_with_the_cause(cron, clock, start, monkeypatch):
    async def swallows(job):
        with suppress(BaseException):
            await job.wait(1)

    async def swallows_and_goes_on(job):
        await swallows(job)
        await job.step(first)

    async def in_transaction(job):
        async with transaction():
            await job.wait(1)

    async def arms_in_transaction(job):
        async with transaction():
            await job.cron(1)

    async def endless(job):
        while True:
            await job.step(int)

    def secret() -> SecretStr:
        return SecretStr("hush")

    def mistyped() -> int:
        return "many"

    assert journal.MOST_ENTRIES == 10_000
    monkeypatch.setattr(journal, "MOST_ENTRIES", 20)
    for script, message in [
        (swallows, "caught and not raised again"),
        (swallows_and_goes_on, "caught and not raised again"),
        (in_transaction, "inside transaction"),
        (arms_in_transaction, "inside transaction"),
        (endless, "more than 20 steps"),
        (lambda job: job.step(job.wait, 1), "inside another step"),
        (lambda job: job.step(job.step, first), "inside another step"),
        (gathered, "inside gather"),
        (lambda job: job.step(7), "takes a function"),
        (lambda job: job.step(lambda: object()), "can't be saved as JSON"),
        (lambda job: job.step(lambda: float("nan")), "JSON has no NaN"),
        (lambda job: job.step(lambda: "x" * 1_000_001), "limit is 1 MB"),
        (lambda job: job.step(secret), "holds a secret"),
        (lambda job: job.step(mistyped), "valid integer"),
        (lambda job: job.wait(), "either a duration"),
        (lambda job: job.wait(clock.now), "until="),
        (lambda job: job.wait(-1), "negative"),
        (lambda job: job.wait(float("nan")), "finite"),
        (lambda job: job.wait(until=clock.now.replace(tzinfo=None)), "naive"),
        (lambda job: job.cron(0), "too short"),
        (lambda job: job.cron(float("inf")), "finite"),
        (lambda job: job.cron_at(hour=9), "tz is required"),
        (lambda job: job.cron_at(hour=9, tz="Mars/Base"), "Mars/Base"),
        (lambda job: job.cron_at(hour=24, tz="UTC"), "from 0 to 23"),
        (lambda job: job.cron_at(day_of_week=7, tz="UTC"), "not a day"),
        (lambda job: job.cron_at(day_of_week=1, day_of_month=1, tz="UTC"), "Give only one"),
        (lambda job: job.cron_at(hour=9, max_fires=0, tz="UTC"), "max_fires is 0"),
    ]:
        job_id = await start(script)
        with pytest.raises(JobFailed, match=message):
            await clock.advance()
        job = await cron.jobs.get(job_id)
        assert (job.state, job.attempts, message in job.error) == ("failed", 1, True)
    assert seen == []


async def gathered(job):
    await asyncio.gather(job.wait(1), job.wait(2))
