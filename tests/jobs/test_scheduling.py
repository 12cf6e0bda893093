"""`schedule` and `cron.jobs`, and what an attempt's ending leads to."""

import asyncio
import threading
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID, uuid4
from zoneinfo import ZoneInfo

import pytest
from pydantic import BaseModel, Field, SecretStr

from elements_cron import Job, JobFailed, sql, sql_sync, transaction
from elements_cron.store import pruning
from tests.support.waiting import eventually

ran = []


@pytest.fixture(autouse=True)
def forget():
    ran.clear()


class Note(Job, name="scheduling: note"):
    value: Any = None

    async def run(self):
        ran.append(self.value)


class OtherNote(Note, name="scheduling: other note"):
    pass


class UrgentNote(Note, name="scheduling: urgent note", priority=1):
    pass


class Stumble(Job, name="scheduling: stumble", max_attempts=3, retention="1 day"):
    give_up: bool = False

    async def run(self):
        ran.append(self.context.attempt)
        raise (JobFailed if self.give_up else OSError)(f"attempt {self.context.attempt} \0 é")


async def test_fields_come_back_typed(clock):
    class Line(BaseModel):
        at: datetime

    class TypedFields(Job):
        invoice: UUID
        amount: Decimal = Field(alias="Amount")
        lines: list[Line]

        async def run(self):
            ran.append((self.invoice, self.amount, self.lines[0].at.astimezone(UTC)))

    # Python finds this instant unequal to itself in another zone, because its hour is repeated.
    repeated = datetime(2026, 11, 1, 1, 30, fold=1, tzinfo=ZoneInfo("America/New_York"))
    await TypedFields(invoice=(invoice := uuid4()), Amount=Decimal("1.10"), lines=[Line(at=repeated)]).schedule()
    await clock.advance()
    assert ran == [(invoice, Decimal("1.10"), datetime(2026, 11, 1, 6, 30, tzinfo=UTC))]


async def test_what_cannot_be_stored_is_refused_with_the_repair(cron, clock):
    class HoldsSecret(Note):
        value: SecretStr

    class HasNoRun(Job):
        pass

    for job, options, message in [
        (Note(value=object()), {}, "don't survive JSON"),
        (Note(value=(1, 2)), {}, "would not come back"),
        (Note(value=float("nan")), {}, "would not come back"),
        (HoldsSecret(value="hush"), {}, "For a secret"),
        (Note(value="é" * 500_001), {}, "limit is 1 MB"),
        (Note(value="a\0"), {}, "NUL"),
        (HasNoRun(), {}, "has no run"),
        (Note(), {"dealy": 1}, "Did you mean 'delay'"),
        (Note(), {"delay": -1}, "negative"),
        (Note(), {"delay": float("inf")}, "finite"),
        (Note(), {"at": clock.now.replace(tzinfo=None)}, "naive"),
        (Note(), {"at": datetime.min.replace(tzinfo=UTC)}, "in the year 1"),
        (Note(), {"at": clock.now, "delay": 1}, "only one"),
        (Note(), {"key": 7}, "Wrap it in str"),
        (Note(), {"replace": True}, "needs a key"),
        (Note(), {"repeat": "daily"}, "needs a key"),
        (Note(), {"repeat": "every day at 5", "key": "k"}, "morning or afternoon"),
        (Note(), {"repeat": "daily", "key": "k", "tz": "Mars/Base"}, "Mars/Base"),
        (Note(), {"repeat": "daily", "key": "k", "delay": 5}, "Drop delay="),
        (Note(), {"tz": "UTC"}, "zone of repeat="),
        (Note(), {"connection": "postgres://"}, "takes an asyncpg connection"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            await job.schedule(**options)
    assert await cron.jobs.list() == []


async def test_jobs_run_by_priority_then_time_then_id_and_never_early(clock):
    await Note(value="at").schedule(at=clock.now + timedelta(hours=2))
    await Note(value="delay").schedule(delay="1h")
    await Job.schedule_many([OtherNote(value=1), Note(value=2), OtherNote(value=3), UrgentNote(value=0)])
    await clock.advance(3599.999)
    assert ran == [0, 1, 2, 3]
    await clock.advance(3600.001)
    assert ran[4:] == ["delay", "at"]


async def test_a_key_is_unique_among_unfinished_jobs_of_one_class(clock):
    first = await Note(value=1).schedule(key="k")
    assert await Note(value=2).schedule(key="k") == first
    assert await OtherNote(value=3).schedule(key="k") != first
    await clock.advance()
    assert await Note(value=4).schedule(key="k") != first
    await clock.advance()
    assert ran == [1, 3, 4]


@pytest.mark.parametrize("found_by_key", [False, True])
async def test_an_idempotency_key_outlasts_its_job_thirteen_times(cron, clock, found_by_key):
    async def after(duration):
        await clock.advance(duration)
        await pruning.prune_jobs(cron._lifecycle.connected().reports)
        return await Note(value=2).schedule(idempotency_key="march", replace=True)

    first = await Note(value=1).schedule(key="k", idempotency_key=None if found_by_key else "march")
    assert await Note(value=3).schedule(key="k", idempotency_key="march") == first
    assert [await after(duration) for duration in ("29 days", "2 days", "358 days")] == [first] * 3
    assert await cron.jobs.get(first) is None
    assert await after("2 days") != first
    await clock.advance()
    assert ran == [1, 2]


async def test_a_key_that_found_a_job_holds_against_a_repeat_before_its_commit(cron, clock, rows):
    first = await Note(value=1).schedule(key="k")
    found, commit = asyncio.Event(), asyncio.Event()

    async def slow_delivery():
        async with transaction():
            await Note(value=2).schedule(key="k", idempotency_key="event")
            found.set()
            await commit.wait()

    slow = asyncio.create_task(slow_delivery())
    await found.wait()
    await clock.advance()
    repeat = asyncio.create_task(Note(value=2).schedule(key="k", idempotency_key="event"))
    waiting = "select 1 from pg_stat_activity where wait_event = 'transactionid' and query ~ '{channel}'"
    await eventually(lambda: rows(waiting))
    commit.set()
    await slow
    assert await repeat == first


async def test_replace_moves_a_pending_job(clock):
    first = await Note(value="old").schedule(key="k", delay="1h")
    assert await Note(value="new").schedule(key="k", delay="2h", replace=True) == first
    await clock.advance("1h")
    assert ran == []
    await clock.advance("1h")
    assert ran == ["new"]


@pytest.mark.parametrize("ending", ["succeeds", "gives up", "waits"])
async def test_an_update_to_a_running_job_starts_it_afresh(cron, clock, ending):
    class UpdatedWhileRunning(Job):
        version: int

        async def run(self):
            await self.step(ran.append, (self.version, self.context.attempt))
            if self.version == 1:
                for version in (2, 3):
                    await UpdatedWhileRunning(version=version).schedule(key="k", replace=True)
                if ending == "gives up":
                    raise JobFailed("no")
                if ending == "waits":
                    await self.wait("1h")

    job_id = await UpdatedWhileRunning(version=1).schedule(key="k")
    if ending == "gives up":
        with pytest.raises(JobFailed):
            await clock.advance()
    await clock.advance()
    assert ran == [(1, 1), (3, 1)]
    assert (await cron.jobs.get(job_id)).state == "succeeded"


async def test_retrying_a_job_cancelled_after_an_update_runs_only_the_new_fields(cron, clock):
    class UpdatedThenCancelled(Job):
        version: int

        async def run(self):
            ran.append(self.version)
            if self.version == 1:
                async with transaction():
                    await UpdatedThenCancelled(version=2).schedule(key="k", replace=True)
                    await cron.jobs.cancel(self.context.id)

    job_id = await UpdatedThenCancelled(version=1).schedule(key="k")
    await clock.advance()
    await cron.jobs.retry(job_id)
    await clock.advance()
    assert ran == [1, 2]


async def test_failures_back_off_keep_their_errors_and_can_be_retried(cron, clock, rows):
    job_id = await Stumble().schedule()
    instants = []
    for attempt in (1, 2, 3):
        with pytest.raises(OSError, match=f"attempt {attempt}"):
            await clock.advance("1h")
        instants.append(clock.now)
    assert 10 <= (instants[1] - instants[0]).total_seconds() <= 12.5
    assert 20 <= (instants[2] - instants[1]).total_seconds() <= 25
    job = await cron.jobs.get(job_id)
    assert (job.state, job.attempts, job.finished_at) == ("failed", 3, clock.now)
    errors = await rows("select error from {schema}.job_errors order by id")
    assert [row["error"].splitlines()[-1] for row in errors] == [f"OSError: attempt {n} \\x00 é" for n in (1, 2, 3)]
    await cron.jobs.retry(job_id)
    with pytest.raises(OSError, match="attempt 1"):
        await clock.advance()


async def test_job_failed_gives_up_and_a_retry_respects_the_key(cron, clock):
    first = await Stumble(give_up=True).schedule(key="k")
    with pytest.raises(JobFailed):
        await clock.advance()
    await clock.advance("1h")
    assert ran == [1]
    second = await Stumble().schedule(key="k")
    with pytest.raises(ValueError, match=f"job {second} has taken its key"):
        await cron.jobs.retry(first)
    with pytest.raises(ValueError, match="is pending"):
        await cron.jobs.retry(second)
    with pytest.raises(LookupError, match="no job 99"):
        await cron.jobs.cancel(99)


async def test_a_stored_job_that_no_longer_fits_fails_alone(cron, clock, rows):
    misfit, newer = await Stumble().schedule(), await Note(value="ran").schedule()
    await rows("""update {schema}.jobs set fields = '{"give_up": []}' where id = $1""", misfit)
    await rows("""update {schema}.jobs set fields = fields || '{"added_later": 1}' where id = $1""", newer)
    with pytest.raises(JobFailed, match=r"(?s)no longer fit.*give_up"):
        await clock.advance()
    await rows("update {schema}.jobs set fields = '{}' where id = $1", misfit)
    await cron.jobs.retry(misfit)
    with pytest.raises(OSError, match="attempt 1"):
        await clock.advance()
    await clock.advance()
    assert sorted(map(str, ran)) == ["1", "ran"]


async def test_schedule_many_refuses_a_single_job(clock):
    with pytest.raises(TypeError, match="list of jobs"):
        await Job.schedule_many(Note(value=1))


async def test_list_filters_and_pages_and_cancel_stops_a_job(cron, clock):
    ids = await Job.schedule_many(Note(value=n) for n in range(3))
    keyed = await OtherNote(value="keyed").schedule(key="k")
    assert [await cron.jobs.cancel(ids[1]), await cron.jobs.cancel(ids[1])] == [True, False]
    await clock.advance()
    assert ran == [0, 2, "keyed"]

    async def found(*name, **filters):
        return [job.id for job in await cron.jobs.list(*name, **filters)]

    assert await found(Note, limit=2) + await found(Note, before=ids[1]) == ids[::-1]
    assert await found(key="k") == await found("scheduling: other note") == [keyed]
    assert await found(state="cancelled") == [ids[1]]
    with pytest.raises(ValueError, match="The states are"):
        await found(state="done")


async def test_pruning_keeps_failures_longer_and_unfinished_jobs_for_ever(cron, clock, rows):
    failed, done = await Stumble(give_up=True).schedule(), await Note().schedule()
    unfinished = await Note().schedule(delay="9000 days")
    with pytest.raises(JobFailed):
        await clock.advance()
    for pause, kept in [("71h", [unfinished, done, failed]), ("2h", [unfinished, done]), ("900 days", [unfinished])]:
        await clock.advance(pause)
        await pruning.prune_jobs(cron._lifecycle.connected().reports)
        assert [job.id for job in await cron.jobs.list()] == kept
    assert await rows("select 1 from {schema}.job_errors") == []


async def test_a_plain_run_uses_the_sync_helpers_in_a_thread(clock):
    class PlainRun(Job):
        def run(self):
            assert threading.current_thread() is not threading.main_thread()
            Note(value=sql_sync("select 7")[0][0]).schedule_sync()

    await PlainRun().schedule()
    await clock.advance()
    assert ran == [7]
    with pytest.raises(RuntimeError, match="would block the event loop"):
        Note().schedule_sync()


async def test_a_timed_out_thread_keeps_its_claim_until_it_returns(cron, clock):
    may_return = threading.Event()

    class SlowThread(Job, timeout=0.05):
        def run(self):
            try:
                while True:
                    sql_sync("select pg_sleep(0.01)")
            except RuntimeError as error:
                ran.append(str(error))
            may_return.wait(60)

    job_id = await SlowThread().schedule()
    advancing = asyncio.create_task(clock.advance())
    await eventually(lambda: ran)
    assert "this run is over" in ran[0]
    assert (await cron.jobs.get(job_id)).state == "running"
    may_return.set()
    with pytest.raises(TimeoutError):
        await advancing
    assert (await cron.jobs.get(job_id)).state == "pending"


async def test_a_call_that_is_never_awaited_fails_the_attempt(clock):
    class ForgetsAsync(Job, max_attempts=1):
        async def run(self):
            sql("select 1")

    class ForgetsPlain(Job, max_attempts=1):
        def run(self):
            Note().schedule()

    for job, repair in [(ForgetsAsync(), r"await sql\("), (ForgetsPlain(), "schedule_sync")]:
        await job.schedule()
        with pytest.raises(RuntimeError, match=f"never awaited.*{repair}"):
            await clock.advance()


async def test_a_job_may_take_its_name_from_an_enum_and_load_its_own_fields(clock, seen):
    class Named(Job, name=Enum("Names", {"BILL": "scheduling: enum"}, type=str).BILL):
        @classmethod
        def model_validate_json(cls, *arguments, **keywords):
            seen.append("loaded")
            return super().model_validate_json(*arguments, **keywords)

        async def run(self):
            seen.append("ran")

    await Named().schedule()
    seen.clear()
    await clock.advance()
    assert seen == ["loaded", "ran"]
