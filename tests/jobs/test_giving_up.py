"""`on_failure`, retrying a job that has acted on its failure, and a class that is older than its job."""

from datetime import timedelta

import pytest
from pydantic import BaseModel

from elements_cron import Job, JobFailed, sql, step
from elements_cron.jobs.working.rehearsing import rehearse
from elements_cron.store.reports import queue
from elements_cron.store.reports.unfinished import unfinished

seen, broken = [], set()


@pytest.fixture(autouse=True)
def _fresh():
    seen.clear()
    broken.clear()


def act(label):
    if label in broken:
        raise OSError(f"{label} is down")
    seen.append(label)


class Saga(Job, name="giving up: saga", max_attempts=2, backoff=1):
    async def run(self):
        await self.step(act, "charge")
        try:
            await self.step(act, "book")
        except OSError:
            await self.step(act, "refund")
            raise
        return self.context.idempotency_key


class Handled(Job, name="giving up: handled", max_attempts=2, backoff=1):
    order: int = 7

    async def run(self):
        await self.step(act, "work")

    async def on_failure(self, error):
        await self.step(act, "tell")
        seen.append((self.context.id, self.order, error.splitlines()[-1], self.wake and self.wake.number))


@pytest.fixture
def fail(clock):
    async def fail(job, *labels, **options):
        broken.update(labels)
        job_id = await job.schedule(**options)
        await clock.advance("61m", raise_errors=False)
        broken.clear()
        return job_id

    return fail


async def test_a_retry_gives_the_failed_step_its_attempts_again(cron, clock, fail):
    job_id = await fail(Saga(), "book", "refund")
    await cron.jobs.retry(job_id)
    await clock.advance(raise_errors=False)
    assert (seen, (await cron.jobs.get(job_id)).state) == (["charge", "refund"], "failed")


@pytest.mark.parametrize(("way", "then"), [("anyway", ["book"]), ("afresh", ["charge", "book"])])
async def test_after_a_refund_a_retry_must_say_which_way(cron, clock, fail, way, then):
    job_id = await fail(Saga(), "book")
    with pytest.raises(ValueError, match=r"saved the step act.*anyway=True.*afresh=True"):
        await cron.jobs.retry(job_id)
    with pytest.raises(ValueError, match="Choose one"):
        await cron.jobs.retry(job_id, anyway=True, afresh=True)
    assert "anyway or afresh" in next(iter((await cron.jobs.retry_all(Saga)).reasons))
    assert (await cron.jobs.retry_all(Saga, **{way: True})).done == 1
    await clock.advance()
    assert seen == ["charge", "refund", *then]


async def test_only_afresh_changes_the_key_and_the_signals_are_read_again(cron, clock, fail):
    class Keyed(Job, name="giving up: keyed"):
        async def run(self):
            await self.context.remember("began")
            seen.append(((await self.wait(signal="paid")).data, self.context.idempotency_key))
            raise JobFailed("no")

    job_id = await fail(Keyed())
    await cron.jobs.signal(job_id, "paid", 90)
    for way in ("anyway", "afresh"):
        await clock.advance(raise_errors=False)
        await cron.jobs.retry(job_id, **{way: True})
    await clock.advance(raise_errors=False)
    assert [data for data, _ in seen] == [90] * 3
    assert seen[0] == seen[1] != seen[2]
    assert len(await cron.jobs.recall(job_id)) == 1


async def test_a_parent_s_retry_is_refused_for_a_child_that_has_refunded(cron, clock, fail):
    class Batch(Job, name="giving up: batch"):
        async def run(self):
            await self.context.gather([Saga()])

    job_id = await fail(Batch(), "book")
    with pytest.raises(ValueError, match=r"\(giving up: saga\) failed, it has saved"):
        await cron.jobs.retry(job_id)
    assert {job.state for job in await cron.jobs.list()} == {"failed"}
    await cron.jobs.retry(job_id, anyway=True)
    await clock.advance()
    assert seen == ["charge", "refund", "book"]


async def test_on_failure_is_called_once_for_a_job_and_for_each_turn(cron, clock, fail):
    job_id = await fail(Handled(order=1), "work")
    recurring = await fail(Handled(order=2), "work", repeat="every hour", key="k")
    assert seen == ["tell", (job_id, 1, "OSError: work is down", None), "tell", (recurring, 2, seen[1][2], 1)]
    with pytest.raises(ValueError, match="its on_failure has saved the step act"):
        await cron.jobs.retry(recurring)
    await cron.jobs.retry(recurring, anyway=True)
    await clock.advance()
    assert seen[4:] == ["work"]


async def test_on_failure_has_attempts_of_its_own_and_its_failure_is_shown(cron, clock, fail):
    await fail(Handled(), "work", "tell")
    handler, _ = await cron.jobs.list(state="failed")
    assert (handler.name, handler.attempts) == ("giving up: handled.on_failure", 2)
    await cron.jobs.retry(handler.id)
    await clock.advance()
    assert seen[0] == "tell"


async def test_a_retry_does_not_race_on_failure(cron, clock):
    broken.add("work")
    job_id = await Handled().schedule()
    for _ in range(2):
        with pytest.raises(OSError, match="work is down"):
            await clock.advance(2)
    with pytest.raises(ValueError, match="on_failure has not finished"):
        await cron.jobs.retry(job_id)
    broken.clear()
    await cron.jobs.retry(job_id, anyway=True)
    await clock.advance("1m")
    assert seen == ["work"]


def test_an_on_failure_that_can_t_take_the_error_fails_at_import():
    with pytest.raises(TypeError, match=r"on_failure\(self, error\)"):

        class Deaf(Job):
            async def run(self): ...
            async def on_failure(self): ...


def release(number):
    """Each call stands for a deploy."""

    class Options(BaseModel):
        if number == 2:
            gift: bool = False

    class Bill(Job, name="giving up: bill"):
        options: Options = Options()
        if number == 2:
            dry_run: bool = False
        if number == 3:
            note: str = ""

        async def run(self):
            for label in ("charge", "wait", "receipt", "wait")[: 4 if number == 2 else 2]:
                await (self.wait("1h") if label == "wait" else self.step(act, label))

    return Bill


@pytest.fixture
async def deploy(clock):
    async def deploy(number):
        job_class = release(number)
        await clock.advance()
        return job_class

    await deploy(1)
    yield deploy
    release(1)  # The next test's worker must see the oldest first.


@pytest.mark.parametrize(("fields", "lost"), [({"dry_run": True}, "dry_run"), ({"options": {"gift": True}}, "gift")])
@pytest.mark.parametrize("way_on", ["newer worker", "anyway"])
async def test_an_older_class_leaves_a_job_with_a_field_that_it_lacks(cron, clock, deploy, fields, lost, way_on):
    job_id = await release(2)(**fields).schedule()
    await deploy(1)
    record = await cron.jobs.get(job_id)
    assert (seen, record.state, record.attempts, lost in record.reason) == ([], "pending", 0, True)
    [unserved] = await queue.unserved(cron._lifecycle.connected().pool, timedelta())
    assert (unserved.name, unserved.is_known) == (record.name, True)
    with pytest.raises(ValueError, match="anyway=True"):
        await cron.jobs.retry(job_id)
    await (cron.jobs.retry(job_id, anyway=True) if way_on == "anyway" else deploy(2))
    await clock.advance("2h")
    assert (await cron.jobs.get(job_id)).state == "succeeded"


async def test_an_older_class_runs_a_job_whose_new_fields_were_not_given(cron, clock, deploy):
    await release(2)().schedule()
    await deploy(1)
    assert seen == ["charge"]


async def test_an_older_class_leaves_entries_that_it_does_not_reach_and_a_newer_one_runs(cron, clock, deploy):
    job_id = await (await deploy(2))().schedule()
    await clock.advance("1h")
    await deploy(1)
    await clock.advance("1h")
    assert (await cron.jobs.get(job_id)).phase == "held"
    given = await release(2)(dry_run=True).schedule()
    await deploy(3)
    await clock.advance("1h")
    assert [(await cron.jobs.get(each)).state for each in (job_id, given)] == ["succeeded"] * 2


async def test_a_rehearsal_names_the_journals_that_would_not_match_and_changes_nothing(cron, clock, rows):
    class Rehearsed(Job, name="giving up: rehearsed"):
        async def run(self):
            await self.cron("1 day")
            await Rehearsed.script(self)

    async def old(job):
        await job.step(act, "charge")
        await job.wait("1h")
        await job.step(act, "receipt")

    async def writes(job):
        await sql("create table written ()")
        await old(job)

    Rehearsed.script = old
    await Rehearsed().schedule()
    await clock.advance()
    runtime, before = cron._lifecycle.connected(), await rows("table {schema}.job_journal")
    [(job, *_)] = await unfinished(runtime.pool, 0, 10)
    for script, problem in [
        (old, None),
        (lambda job: job.step(step(name="pay")(act), "charge"), "recorded step(act), and the code now calls step(pay)"),
        (lambda job: job.step(act, "charge"), "It returns before it reaches its saved wait()"),
        (lambda job: Saga().schedule(), "It does something new before"),
        (writes, "raises ReadOnlySQLTransactionError"),
    ]:
        Rehearsed.script = script
        found = await rehearse(runtime, Rehearsed, job)
        assert problem in found if problem else found is None
    assert (seen, await rows("table {schema}.job_journal"), len(await cron.jobs.list())) == (["charge"], before, 1)
