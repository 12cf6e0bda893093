"""Calls that differ only in a carried variable, or in a value that is easy to overlook, are told apart."""

from contextvars import ContextVar
from functools import cached_property
from ipaddress import IPv4Address
from pathlib import Path
from types import MappingProxyType
from uuid import uuid4

import attrs
import pytest
from pydantic import Field

from elements_cron import Cron, Job, RetryLater

tenant = ContextVar("tenant", default="")
request_id = ContextVar("request_id", default="")
shop = ContextVar("shop")  # Not carried.
billed = []


@pytest.fixture
def cron(database_url):
    billed.clear()
    cron = Cron(database_url=database_url, carry=[tenant, request_id])

    @cron.around
    async def new_request_id(run):
        request_id.set(uuid4().hex)
        yield

    return cron


class Bill(Job, name="identity: bill"):
    address: IPv4Address | None = None
    lines: list[str] = Field(default_factory=list)

    async def run(self):
        billed.append(tenant.get() or str(self.address or self.lines[0]))
        return tenant.get()


class BillShop(Job, name="identity: bill a shop"):
    direct: str = Field(default_factory=shop.get)
    request: str = Field(default_factory=request_id.get)
    unique: str = Field(default_factory=lambda: f"{shop.get()} {uuid4()}")

    async def run(self):
        billed.append(self.direct)


class BillLabel(Job, name="identity: bill a label"):
    label: str = Field(default_factory=lambda: shop.get().upper())

    async def run(self):
        billed.append(self.label)


class Driver(Job, name="identity: driver"):
    async def run(self):
        await Driver.script(self)


@pytest.fixture
def run(cron, clock):
    async def run(script):
        Driver.script = script
        job_id = await Driver().schedule()
        await clock.advance("1m")
        assert (await cron.jobs.get(job_id)).state == "succeeded"

    return run


async def by_tenant(name):
    tenant.set(name)
    await Bill().schedule()


async def many_by_tenant(name):
    tenant.set(name)
    await Job.schedule_many([Bill()])


async def by_address(name):
    await Bill(address=name).schedule()


async def by_changed_default(name):
    bill = Bill()
    bill.lines.append(name)
    await bill.schedule()


async def by_default_from_context(name):
    shop.set(name)
    await BillShop().schedule()


async def by_default_made_from_context(name):
    shop.set(name)
    await BillLabel().schedule()


@pytest.mark.parametrize(
    "send",
    [by_tenant, many_by_tenant, by_address, by_changed_default, by_default_from_context, by_default_made_from_context],
)
async def test_a_list_that_has_grown_by_the_replay_schedules_each_item_once(run, send):
    names = ["10.0.0.1", "10.0.0.2"]

    async def script(job):
        for name in list(names):
            await send(name)
        names[:] = ["10.0.0.3", "10.0.0.1", "10.0.0.2"]
        await job.wait(1)

    await run(script)
    assert sorted(billed) == sorted(names)


async def by_step(job):
    return await job.step(tenant.get)


async def by_child(job):
    return (await job.context.gather([Bill()]))[0]


@pytest.mark.parametrize("ask", [by_step, by_child])
async def test_each_tenant_gets_its_own_saved_result(run, ask):
    names, answers = ["acme", "globex"], {}

    async def script(job):
        for name in list(names):
            tenant.set(name)
            answers[name] = await ask(job)
        names[:] = ["globex", "acme"]
        await job.wait(1)

    await run(script)
    assert answers == {"acme": "acme", "globex": "globex"}


async def test_a_value_that_middleware_makes_anew_does_not_repeat_a_call(run):
    async def script(job):
        await by_tenant("acme")
        await job.wait(1)

    await run(script)
    assert billed == ["acme"]


async def test_a_value_that_a_step_has_set_does_not_repeat_a_call(run):
    async def call_provider():
        request_id.set(uuid4().hex)

    async def script(job):
        for name in ("acme", "globex"):
            await job.step(call_provider)
            await by_tenant(name)
        await job.wait(1)

    await run(script)
    assert billed == ["acme", "globex"]


@pytest.mark.parametrize("name", ["acme", None])
async def test_a_value_that_a_step_and_then_run_have_set_does_not_repeat_a_call(run, name):
    async def choose():
        tenant.set("globex")

    async def script(job):
        if name:
            tenant.set(name)
        await job.step(choose)
        assert tenant.get() == (name or "")
        await by_tenant("globex")
        await job.wait(1)

    await run(script)
    assert billed == ["globex"]


class BillsEach(Job, name="identity: bills each", process=True):
    """Its list grows between two passes."""

    marker: Path

    def run(self):
        is_replay = self.marker.exists()
        for name in ["initech"] * is_replay + ["acme", "globex"]:
            tenant.set(name)
            Bill().schedule_sync()
        if not is_replay:
            self.marker.touch()
            raise RetryLater(1)


async def test_a_child_process_bills_each_tenant_once(clock, tmp_path):
    await BillsEach(marker=tmp_path / "marker").schedule()
    await clock.advance("1m")
    assert sorted(billed) == ["acme", "globex", "initech"]


class Comparable:
    def __init__(self, name):
        self._name = name

    def __eq__(self, other):
        return self._name == other._name

    def __hash__(self):
        return hash(self._name)

    @cached_property
    def memo(self):
        return uuid4()


class Slotted:
    __slots__ = ("__weakref__", "_name")
    __init__, __eq__, __hash__ = Comparable.__init__, Comparable.__eq__, Comparable.__hash__


class Shown(Comparable):
    def __repr__(self):
        self.noise = uuid4()
        return f"Shown({self._name})"


@attrs.frozen
class WithAttrs:
    _name: str


@pytest.mark.parametrize("make", [Comparable, Slotted, Shown, WithAttrs, lambda name: MappingProxyType({name: 1})])
async def test_each_value_of_a_class_with_its_own_equality_gets_its_own_saved_result(run, make):
    names, answers = ["acme", "globex"], {}

    def look_up(value):
        return getattr(value, "_name", None) or next(iter(value))

    async def script(job):
        for name in list(names):
            getattr(value := make(name), "memo", None)
            answers[name] = await job.step(look_up, value)
        names[:] = ["globex", "acme"]
        await job.wait(1)

    await run(script)
    assert answers == {"acme": "acme", "globex": "globex"}
