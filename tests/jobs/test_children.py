"""Results, children and progress."""

import asyncio
from datetime import timedelta
from decimal import Decimal

import asyncpg
import pytest

from elements_cron import ChildFailed, Job, JobFailed, transaction
from elements_cron.jobs.running import children
from elements_cron.store import pruning
from elements_cron.store.jobs import bulk, results

ran, broken = [], set()


@pytest.fixture(autouse=True)
def forget():
    ran.clear()
    broken.clear()


class Bill(Job, name="children: bill", retention=0):
    tenant: int

    async def run(self) -> Decimal:
        await self.wait(timedelta(hours=10 - self.tenant))
        ran.append(self.tenant)
        if self.tenant in broken:
            raise JobFailed(f"no card for {self.tenant}")
        return Decimal(self.tenant) / 10


class Everyone(Job, name="children: everyone"):
    tenants: list[int]
    lenient: bool = False

    async def run(self) -> list[Decimal | int]:
        try:
            totals = await self.context.gather((Bill(tenant=n) for n in self.tenants), return_exceptions=self.lenient)
        except ChildFailed as error:
            await self.step(ran.append, "alert")
            raise JobFailed("billing is incomplete") from error
        await self.wait("1 day")
        return [-1 if isinstance(total, ChildFailed) else total for total in totals]


async def prune(cron):
    await pruning.prune_jobs(cron._lifecycle.connected().reports)


async def test_results_come_in_order_and_outlast_pruning(cron, clock):
    parent, childless = await Everyone(tenants=[1, 2, 3]).schedule(), await Everyone(tenants=[]).schedule()
    await clock.advance("8h")
    record = await cron.jobs.get(parent)
    assert (record.phase, record.reason) == ("sleeping", "3 children")
    await clock.advance("2h")
    await prune(cron)
    assert [job.parent_id for job in await cron.jobs.list(Bill)] == [parent] * 3
    await clock.advance("2 days")
    assert ran == [3, 2, 1]
    assert await cron.jobs.result(parent) == [Decimal("0.1"), Decimal("0.2"), Decimal("0.3")]
    assert (await cron.jobs.get(parent)).result == ["0.1", "0.2", "0.3"]
    assert await cron.jobs.result(childless) == []
    await prune(cron)
    assert await cron.jobs.list(Bill) == []


async def test_retrying_the_parent_retries_just_the_children_that_failed(cron, clock, quietly):
    broken.update({1, 3})
    parent = await Everyone(tenants=[1, 2, 3]).schedule()
    errors = await quietly("1 day")
    assert "2 of 3 children failed" in str(errors[-1].__cause__)
    assert "no card for 1" in str(errors[-1].__cause__)
    with pytest.raises(JobFailed, match="billing is incomplete"):
        await cron.jobs.result(parent)
    await prune(cron)
    broken.clear()
    with pytest.raises(ValueError, match="it has saved the step append"):
        await cron.jobs.retry(parent)
    await cron.jobs.retry(parent, anyway=True)
    await clock.advance("2 days")
    assert ran == [3, 2, 1, "alert", 1, 3]
    assert len(await cron.jobs.result(parent)) == 3


@pytest.mark.parametrize("lenient", [True, False])
@pytest.mark.parametrize("then", ["nothing", "step", "gather", "signal"])
async def test_retrying_the_parent_repeats_later_work_only_if_told_to(cron, clock, quietly, lenient, then):
    class Careful(Job, name="children: careful"):
        async def run(self):
            try:
                [failure] = await self.context.gather([Bill(tenant=1)], return_exceptions=lenient)
            except ChildFailed as raised:
                failure = raised
            if then == "step":
                await self.step(ran.append, "step")
            elif then == "gather":
                await self.context.gather([Bill(tenant=2)])
            elif then == "signal":
                assert await self.wait("1h", signal="go")
            if isinstance(failure, ChildFailed):
                raise failure

    broken.add(1)
    parent = await Careful().schedule()
    await cron.jobs.signal(parent, "go")
    await quietly("1 day")
    broken.clear()
    ran.clear()
    if has_acted := then in ("step", "gather"):
        with pytest.raises(ValueError, match=r"is not retried.*anyway=True.*afresh=True"):
            await cron.jobs.retry(parent)
    await cron.jobs.retry(parent, anyway=has_acted)
    await quietly("1 day")
    assert (await cron.jobs.get(parent)).state == "succeeded"
    assert ran == {"step": [1, "step"], "gather": [1, 2]}.get(then, [1])


async def test_a_retry_after_another_error_keeps_how_the_parent_answered_its_children(cron, quietly):
    class Resourceful(Job, name="children: resourceful", max_attempts=1):
        async def run(self):
            try:
                await self.context.gather([Bill(tenant=1)])
            except ChildFailed:
                if 2 in ran and "mended" not in ran:
                    raise OSError("the look-up is down") from None
                await self.context.gather([Bill(tenant=2)])

    broken.add(1)
    parent = await Resourceful().schedule()
    await quietly("1 day")
    ran.append("mended")
    await cron.jobs.retry(parent)
    await quietly("1 day")
    assert ((await cron.jobs.get(parent)).state, ran) == ("succeeded", [1, 2, "mended"])


async def test_a_replay_sees_the_same_failures(cron, clock, quietly):
    broken.add(2)
    parent = await Everyone(tenants=[1, 2], lenient=True).schedule()
    await quietly("12h")
    broken.clear()
    await cron.jobs.retry((await cron.jobs.list(Bill, state="failed"))[0].id)
    await clock.advance("1 day")
    assert await cron.jobs.result(parent) == [Decimal("0.1"), -1]


async def test_a_child_retried_in_time_is_waited_for(cron, clock, quietly):
    broken.add(9)
    parent = await Everyone(tenants=[1, 9]).schedule()
    await quietly("2h")
    broken.clear()
    await cron.jobs.retry((await cron.jobs.list(Bill, state="failed"))[0].id)
    await clock.advance("2 days")
    assert await cron.jobs.result(parent) == [Decimal("0.1"), Decimal("0.9")]


async def test_cancelling_goes_down_the_family_and_so_does_a_retry(cron, clock):
    class Top(Job, name="children: top"):
        async def run(self) -> int:
            return len((await self.context.gather([Everyone(tenants=[1, 9])]))[0])

    top = await Top().schedule()
    await clock.advance("2h")
    await cron.jobs.cancel(top)
    assert [job.state for job in await cron.jobs.list()] == ["succeeded", "cancelled", "cancelled", "cancelled"]
    with pytest.raises(JobFailed, match="was cancelled"):
        await cron.jobs.result(top)
    await cron.jobs.retry(top)
    await clock.advance("2 days")
    assert (await cron.jobs.result(top), ran) == (2, [9, 1])


async def test_a_cancelled_child_wakes_its_parent_and_a_replace_drops_its_children(cron, clock, quietly):
    parent = await Everyone(tenants=[1], lenient=True).schedule(key="k")
    await clock.advance()
    await Everyone(tenants=[2], lenient=True).schedule(key="k", replace=True)
    await clock.advance()
    second, first = await cron.jobs.list(Bill)
    assert (first.state, second.state) == ("cancelled", "waiting")
    await cron.jobs.cancel(second.id)
    await clock.advance("1 day")
    assert (await cron.jobs.result(parent), ran) == ([-1], [])


async def test_a_running_parent_that_is_replaced_by_a_recurring_one_drops_its_children(cron, clock):
    class Fickle(Job, name="children: fickle"):
        async def run(self):
            await Fickle().schedule(key="k", repeat="every day")
            await self.context.gather([Bill(tenant=1)])

    parent = await Fickle().schedule(key="k")
    await clock.advance("1h")
    assert [job.state for job in await cron.jobs.list(Bill)] == ["cancelled"]
    assert (await cron.jobs.get(parent)).phase == "between_turns"


async def test_cancelling_many_passes_over_a_locked_child_and_no_other(cron, clock, cluster):
    parent = await Everyone(tenants=[1, 2]).schedule()
    await clock.advance()
    user = await asyncpg.connect(cluster.url)
    try:
        await user.execute("begin")
        await cron.jobs.cancel(parent + 1, connection=user)
        outcome = await asyncio.wait_for(cron.jobs.cancel_all(Bill), 20)
    finally:
        user.terminate()
    assert (outcome.done, outcome.skipped) == (1, 1)


async def test_but_not_one_that_is_locked_for_a_moment(cron, clock, cluster, monkeypatch):
    parent, cancel = await Everyone(tenants=[1]).schedule(), bulk.cancel
    await clock.advance()
    user = await asyncpg.connect(cluster.url)
    await user.execute("begin")
    await cron.jobs.cancel(parent + 1, connection=user)

    async def then_unlock(*arguments):
        rows = await cancel(*arguments)
        await user.execute("rollback")
        return rows

    monkeypatch.setattr(bulk, "cancel", then_unlock)
    outcome = await cron.jobs.cancel_all(Bill)
    await user.close()
    assert (outcome.done, outcome.skipped) == (1, 0)


async def test_each_turn_of_a_recurring_parent_has_its_own_children(cron, clock, quietly):
    broken.add(9)
    parent = await Everyone(tenants=[8, 9]).schedule(repeat="every monday at 9am", key="k")
    await quietly("5 days")
    await prune(cron)
    broken.clear()
    await cron.jobs.retry(parent, anyway=True)
    await clock.advance("8 days")
    assert ran == [9, 8, "alert", 9, 9, 8]
    await prune(cron)
    assert await cron.jobs.list(Bill) == []


async def test_misuse_is_named(quietly, monkeypatch):
    monkeypatch.setattr(children, "MOST_CHILDREN", 5)
    growing = []

    async def in_step(job):
        await job.step(job.context.gather, [Bill(tenant=9)])

    async def in_transaction(job):
        async with transaction():
            await job.context.gather([])

    async def changing(job):
        growing.append(Bill(tenant=9))
        await job.context.gather(growing)

    scripts = {
        "inside a step": in_step,
        "inside transaction": in_transaction,
        "Work out the list in a step": changing,
        "at most 5": lambda job: job.context.gather(Bill(tenant=9) for _ in iter(int, 1)),
        "list of jobs": lambda job: job.context.gather(Bill(tenant=9)),
        "not a job": lambda job: job.context.gather([Bill]),
        "Pass a number": lambda job: job.context.progress("half"),
    }

    class Misuser(Job, name="children: misuser"):
        message: str

        async def run(self):
            await scripts[self.message](self)

    for message in scripts:
        await Misuser(message=message).schedule()
        (error,) = await quietly("2h")
        assert isinstance(error, JobFailed)
        assert message in str(error)


async def test_a_result_that_cannot_be_saved_fails_only_whoever_asks(cron, clock, caplog):
    class Odd(Job, name="children: odd"):
        async def run(self):
            await self.context.progress(3, 4, "nearly")
            return asyncio.Event()

    job_id = await Odd().schedule()
    with pytest.raises(TimeoutError, match="not finished"):
        await cron.jobs.result(job_id, timeout=0.01)
    await clock.advance()
    record = await cron.jobs.get(job_id)
    assert (record.state, record.progress) == ("succeeded", {"done": 3, "total": 4, "note": "nearly"})
    assert "result was not saved" in caplog.text
    with pytest.raises(ValueError, match="was not saved"):
        await cron.jobs.result(job_id)
    with pytest.raises(LookupError):
        await cron.jobs.result(job_id + 1)
    with pytest.raises(RuntimeError, match="inside transaction"):
        async with transaction():
            await cron.jobs.result(job_id)


class Large(Job, name="children: large"):
    size: int

    async def run(self) -> str:
        return "x" * self.size


class Collector(Job, name="children: collector"):
    rounds: list[list[int]]

    async def run(self) -> list[int]:
        gathered = [await self.context.gather(Large(size=size) for size in sizes) for sizes in self.rounds]
        return [len(text) for texts in gathered for text in texts]


@pytest.fixture
def pages_read(monkeypatch):
    read, of_children = [], results.of_children

    async def counted(*args, **keywords):
        read.append(len(page := await of_children(*args, **keywords)))
        return page

    monkeypatch.setattr(results, "of_children", counted)
    return read


async def test_a_replay_reads_no_children_of_earlier_gathers(cron, clock, pages_read):
    parent = await Collector(rounds=[[n] for n in range(20)]).schedule()
    await clock.advance()
    assert (await cron.jobs.result(parent), pages_read) == (list(range(20)), [])


async def test_large_results_come_a_page_at_a_time_up_to_a_limit(cron, clock, pages_read, monkeypatch):
    monkeypatch.setattr(children, "_MOST_RESULT_BYTES", 4_000_000)
    parent = await Collector(rounds=[[600_000] * 6]).schedule()
    await clock.advance()
    assert (await cron.jobs.result(parent), pages_read) == ([600_000] * 6, [2, 2])
    await Collector(rounds=[[600_000] * 8]).schedule()
    with pytest.raises(JobFailed, match="take 5 MB, and the limit is 4 MB"):
        await clock.advance()
    assert pages_read == [2, 2]


class Link(Job, name="children: link"):
    depth: int

    async def run(self):
        await (self.context.gather([Link(depth=self.depth - 1)]) if self.depth else self.wait(signal="end"))


async def test_a_deep_chain_of_parents_is_cancelled_and_retried(cron, clock, rows):
    root = await Link(depth=120).schedule()
    await clock.advance()
    async with transaction():
        await rows("set local max_stack_depth = 100")
        await cron.jobs.cancel(root)
        assert len(await cron.jobs.list(state="cancelled", limit=200)) == 121
        await cron.jobs.retry(root)
    assert len(await cron.jobs.list(state="waiting", limit=200)) == 121


async def test_a_child_goes_when_its_retention_has_ended_and_its_parent_can_do_without_it(cron, clock):
    await Everyone(tenants=[9]).schedule()
    replaced = await Everyone(tenants=[1]).schedule(key="k")
    await clock.advance("2h")
    await Everyone(tenants=[]).schedule(key="k", replace=True, delay="1 day")
    await clock.advance(1)
    await prune(cron)
    [needed] = await cron.jobs.list(Bill)
    assert needed.parent_id != replaced
    await clock.advance("23h")
    await prune(cron)
    assert await cron.jobs.list(Bill) == []
