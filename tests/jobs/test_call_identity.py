"""Calls that differ only in a carried variable, or in a value that is easy to overlook, are told apart."""

from contextvars import ContextVar
from ipaddress import IPv4Address
from uuid import uuid4

import pytest
from pydantic import Field

from elements_cron import Cron, Job

tenant = ContextVar("tenant", default="")
request_id = ContextVar("request_id", default="")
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


@pytest.mark.parametrize("send", [by_tenant, many_by_tenant, by_address, by_changed_default])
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
