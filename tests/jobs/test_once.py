"""`schedule` and `signal` from `run` happen once, and an atomic step's writes commit with its result."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from uuid import UUID, uuid4

import psycopg
import pytest
from sqlalchemy import create_engine, text
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine
from sqlalchemy.orm import sessionmaker

from elements_cron import Cron, Job, sql, sql_sync, step, transaction
from elements_cron.jobs.finding.directory import CURRENT_JOBS


@pytest.fixture
def cron(database_url):
    return Cron(database_url=database_url)


class Charge(Job, name="once: charge"):
    invoice: int
    stamp: datetime | UUID | str | None = None

    async def run(self): ...


class Sender(Job, name="once: sender", backoff=1, max_attempts=3):
    async def run(self):
        return await Sender.script(self)


@pytest.fixture
def run(cron, clock):
    async def run(script):
        Sender.script = script
        job_id = await Sender().schedule()
        await clock.advance("1m", raise_errors=False)
        return await cron.jobs.get(job_id)

    return run


async def charged():
    return {job.id: job.fields["invoice"] for job in reversed(await CURRENT_JOBS.list(Charge))}


async def test_calls_are_known_by_what_they_send(rows, run, seen):
    listener = await Charge(invoice=0).schedule(delay="1 day")

    async def script(job):
        order = slice(None, None, -1 if len(seen) % 2 else 1)
        ids = {n: await Charge(invoice=n).schedule(at=job.context.now + timedelta(hours=1)) for n in [1, 2][order]}
        ids |= zip([3, 4][order], await Job.schedule_many(Charge(invoice=n) for n in [3, 4][order]), strict=True)
        for _ in range(2):
            assert await CURRENT_JOBS.signal(listener, "paid", 90)
        seen.append(ids)
        await job.wait(1)
        await job.wait(1)

    assert (await run(script)).state == "succeeded"
    assert seen == [{invoice: id for id, invoice in (await charged()).items() if invoice}] * 3
    assert len(await charged()) == 5
    assert len(await rows("select 1 from {schema}.job_signals")) == 2


async def test_each_job_of_a_list_that_changes_is_enqueued_once(run, seen):
    lists = [[1, 2, 2], [4, 2, 3, 2, 2], [3, 1]]

    async def script(job):
        invoices = lists[len(seen)]
        seen.append(await Job.schedule_many(Charge(invoice=n) for n in invoices))
        await job.wait(1)
        await job.wait(1)

    assert (await run(script)).state == "succeeded"
    invoice_of = await charged()
    assert sorted(invoice_of.values()) == [1, 2, 2, 2, 3, 4]
    assert [[invoice_of[id] for id in ids] for ids in seen] == lists
    assert len({*seen[1]}) == 5


PRESENT = {
    "now": lambda _: datetime.now(UTC),
    "naive": lambda _: datetime.now(UTC).astimezone().replace(tzinfo=None),
    "text": lambda _: f"sent at {datetime.now(UTC).isoformat()}",
    "context": lambda job: job.context.now,
}
MADE_ANEW = {
    "later": lambda _: datetime.now(UTC) + timedelta(days=3),
    "uuid": lambda _: uuid4(),
    "hex": lambda _: f"order-{uuid4().hex}",
}


@pytest.mark.parametrize("made", PRESENT)
async def test_a_call_with_a_new_present_time_is_the_same_call(rows, run, seen, made):
    listener = await Charge(invoice=0).schedule(delay="1 day")

    async def script(job):
        first = await Charge(invoice=1, stamp=PRESENT[made](job)).schedule()
        [second] = await asyncio.gather(Charge(invoice=1, stamp=PRESENT[made](job)).schedule())
        await CURRENT_JOBS.signal(listener, "paid", datetime.now(UTC).isoformat(timespec="microseconds"))
        seen.append([listener, first, second])
        assert job.context.attempt > 1
        await job.wait(1)

    assert (await run(script)).state == "succeeded"
    assert seen == [[*await charged()]] * 3
    assert len(await rows("select 1 from {schema}.job_signals")) == 1


@pytest.mark.parametrize("made", MADE_ANEW)
async def test_a_call_with_another_time_or_uuid_stops_unless_it_has_a_key(run, made):
    async def script(job):
        await Charge(invoice=1, stamp=MADE_ANEW[made](job)).schedule(idempotency_key=str(job.context.attempt))
        await Charge(invoice=2, stamp=MADE_ANEW[made](job)).schedule(idempotency_key="same")
        await Charge(invoice=3, stamp=MADE_ANEW[made](job)).schedule()
        assert job.context.attempt > 1

    job = await run(script)
    assert (job.state, [*(await charged()).values()]) == ("failed", [1, 2, 3, 1])
    assert "with only a time or a UUID changed" in job.error


async def test_a_call_from_another_line_or_with_other_contents_is_sent(run):
    async def script(job):
        if job.context.attempt == 1:
            await Charge(invoice=7, stamp=uuid4()).schedule()
        else:
            await Charge(invoice=7, stamp=uuid4()).schedule()
        await Charge(invoice=job.context.attempt, stamp=uuid4()).schedule()
        assert job.context.attempt > 1

    assert (await run(script)).state == "succeeded"
    assert [*(await charged()).values()] == [7, 1, 7, 2]


async def one_by_one(charges):
    for charge in charges:
        await charge.schedule()


async def at_once(charges):
    await asyncio.gather(*[charge.schedule() for charge in charges])


LOOPS = pytest.mark.parametrize("send", [one_by_one, at_once, Job.schedule_many])


@LOOPS
@pytest.mark.parametrize("made", [uuid4, lambda: datetime.now(UTC) - timedelta(hours=1)])
async def test_a_loop_s_items_may_differ_only_in_a_uuid_or_a_past_time(run, send, made):
    stamps = [made() for _ in range(4)]

    async def script(job):
        await send([Charge(invoice=1, stamp=stamp) for stamp in stamps[job.context.attempt - 1 :][:2]])
        assert job.context.attempt == 3

    assert (await run(script)).state == "succeeded"
    assert len({job.fields["stamp"] for job in await CURRENT_JOBS.list(Charge)}) == len(await charged()) == 4


@LOOPS
@pytest.mark.parametrize("made", PRESENT)
async def test_a_loop_that_sends_the_present_time_stops_before_it_doubles(cron, clock, run, send, made):
    async def script(job):
        await send([Charge(invoice=n, stamp=PRESENT[made](job)) for n in (1, 2)])
        await job.wait(1)

    job = await run(script)
    assert (job.state, sorted((await charged()).values())) == ("failed", [1, 2])
    assert "with only a time or a UUID changed. Take that value from a step" in job.error

    await cron.jobs.retry(job.id, anyway=True)
    await clock.advance("1m")
    assert ((await cron.jobs.get(job.id)).state, len(await charged())) == ("succeeded", 4)


async def test_a_loop_may_send_a_step_s_time_or_give_each_job_a_key(run):
    async def script(job):
        began = await job.step(datetime.now, UTC)
        for n in (1, 2):
            await Charge(invoice=n, stamp=began).schedule()
            await Charge(invoice=-n, stamp=datetime.now(UTC)).schedule(idempotency_key=str(n))
        await job.wait(1)

    assert (await run(script)).state == "succeeded"
    assert [*(await charged()).values()] == [1, -1, 2, -2]


class Stamps(Job, name="once: stamps", backoff=1):
    url: str

    def run(self):
        listener = Charge(invoice=1, stamp=datetime.now(UTC)).schedule_sync(delay="1 day")
        CURRENT_JOBS.signal_sync(listener, "paid", datetime.now(UTC).isoformat(timespec="microseconds"))
        with psycopg.connect(self.url) as connection:
            Charge(invoice=2, stamp=datetime.now(UTC)).schedule_sync(connection=connection)
        for _ in range(1):
            Charge(invoice=3, stamp=uuid4()).schedule_sync()
        assert self.context.attempt == 2


class StampsInChild(Stamps, name="once: stamps in a child", process=True):
    pass


@pytest.mark.parametrize("plain", [Stamps, StampsInChild])
async def test_a_plain_run_knows_its_calls_in_the_same_way(cron, clock, rows, database_url, plain):
    job_id = await plain(url=database_url).schedule()
    await clock.advance("1m", raise_errors=False)
    assert ((await cron.jobs.get(job_id)).state, [*(await charged()).values()]) == ("succeeded", [1, 2, 3, 3])
    assert len(await rows("select 1 from {schema}.job_signals")) == 1


async def test_a_call_that_was_rolled_back_is_made_again(run, db):
    async def script(job):
        async with transaction():
            await Charge(invoice=1).schedule()
            assert job.context.attempt > 1
        async with db.transaction():
            await Charge(invoice=2).schedule(connection=db)
            assert job.context.attempt > 2
        await job.wait(1)

    assert (await run(script)).state == "succeeded"
    assert [*(await charged()).values()] == [1, 2]


async def test_a_plain_run_sends_once_through_its_retries(cron, clock, database_url):
    engine = create_engine(database_url.replace("postgresql://", "postgresql+psycopg://"))

    class Plain(Job, name="once: plain", backoff=1):
        def run(self):
            Charge(invoice=1).schedule_sync()
            with engine.begin() as connection:
                Charge(invoice=2).schedule_sync(connection=connection)
            assert self.context.attempt == 3

    job_id = await Plain().schedule()
    await clock.advance("1m", raise_errors=False)
    engine.dispose()
    assert ((await cron.jobs.get(job_id)).state, [*(await charged()).values()]) == ("succeeded", [1, 2])


INSERT = "insert into ledger values (1)"


@pytest.fixture
async def sessions(db, database_url):
    await db.execute("create table ledger (id integer, unique (id) deferrable initially deferred)")
    engine = create_engine(database_url.replace("postgresql://", "postgresql+psycopg://"))
    async_engine = create_async_engine(database_url.replace("postgresql://", "postgresql+asyncpg://"))
    yield sessionmaker(engine), async_sessionmaker(async_engine)
    engine.dispose()
    await async_engine.dispose()


@pytest.fixture(params=["pool", "pool from a thread", "session", "async session"])
def record(request, sessions):
    """An atomic step that writes a row, schedules a job, and then calls its argument."""

    @step(atomic=True)
    async def on_pool(then):
        await sql(INSERT)
        await Charge(invoice=1).schedule()
        return then()

    @step(atomic=True)
    def from_thread(then):
        sql_sync(INSERT)
        Charge(invoice=1).schedule_sync()
        return then()

    @step(atomic=sessions[0].begin)
    def on_session(session, then):
        session.execute(text(INSERT))
        Charge(invoice=1).schedule_sync(connection=session)
        return then()

    @step(atomic=sessions[1].begin)
    async def on_async_session(session, then):
        await session.execute(text(INSERT))
        await Charge(invoice=1).schedule(connection=session)
        return then()

    return [on_pool, from_thread, on_session, on_async_session][request.param_index]


async def test_an_atomic_step_s_writes_commit_with_its_result(run, db, record):
    async def script(job):
        result = await job.step(record, lambda: (7 / (job.context.attempt - 1),))
        await job.wait(1)
        return result == (7.0,)

    assert (await run(script)).result is True
    assert (await db.fetchval("select count(*) from ledger"), len(await charged())) == (1, 1)


async def test_a_commit_that_is_refused_is_the_step_s_failure(run, db, record):
    await db.execute(INSERT)

    async def script(job):
        try:
            await job.step(record, int)
        except Exception as error:
            return str(error)

    assert "duplicate key" in (await run(script)).result
    assert await charged() == {}


async def test_nothing_commits_once_the_job_is_another_s(database_url, run, db, rows, record):
    [(schema,)] = await rows("select '{schema}'")

    def take_over():
        with psycopg.connect(database_url, autocommit=True) as other:
            other.execute(f"update {schema}.jobs set token = gen_random_uuid() where phase = 'running'")
            other.execute(f"insert into {schema}.job_leases select token, token, '2100-01-01' from {schema}.jobs")

    assert (await run(lambda job: job.step(record, take_over))).state == "running"
    assert (await db.fetchval("select count(*) from ledger"), await charged()) == (0, {})


async def test_a_transaction_that_can_t_keep_the_promise_fails_the_job(run, db, sessions):
    plain, awaited = sessions

    def commits(session):
        session.commit()

    async def nothing(_session): ...

    for function, message in [
        (step(atomic=lambda: plain())(lambda session: session.execute(text(INSERT)).rowcount), "was not committed"),
        (step(atomic=lambda: plain())(commits), "ended before the step did"),
        (step(atomic=plain.begin)(nothing), "is not async"),
        (step(atomic=awaited.begin)(commits), "Make the step async"),
        (step(atomic=suppress)(commits), "must yield its session"),
    ]:
        record = await run(lambda job, function=function: job.step(function))
        assert (record.state, message in record.error) == ("failed", True)
    assert await db.fetchval("select count(*) from ledger") == 0
