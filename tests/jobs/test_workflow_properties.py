"""A random workflow, cut off at any point, does what one straight run of the same source does in plain Python.

WORKFLOW_SEEDS=100:400 tries other workflows.
"""

import asyncio
import itertools
import os
import sys
import zlib
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from random import Random

import asyncpg
import pytest

from elements_cron import ChildFailed, Job, RetryLater, sql, step
from tests.jobs.random_workflows import OPTIONAL, Writer

SEEDS = range(*map(int, os.environ.get("WORKFLOW_SEEDS", "0:6").split(":")))
ATTEMPTS = 3


class Refused(Exception):
    def __init__(self, key, *, code):
        super().__init__(f"{key} was refused")
        self.code = code


class World:
    """What one run of a workflow does outside the job. `cut` is called when it first comes to the point `cut_at`."""

    def __init__(self, seed, table=None, cut_at=None, cut=None):
        self.random, self.table, self.cut_at, self.cut = Random(f"{seed} {cut_at}"), table, cut_at, cut
        self.points = {}
        self.calls = Counter()
        self.arguments = defaultdict(set)
        self.writes = Counter()
        self.tickets = defaultdict(set)
        self.now = itertools.count().__next__
        self.unconfirmed = set()  # The steps that this pass has called, without having had their results.
        self.may_repeat = set()

    def begin(self):
        self.unconfirmed = set()
        return "start"

    async def reach(self, point):
        is_new = point not in self.points
        self.points[point] = None
        if is_new and point == self.cut_at:
            self.may_repeat = self.unconfirmed
            await self.cut()

    async def dawdle(self):
        await asyncio.sleep(self.random.choice([0, 0, 0.001, 0.003]))

    def shuffled(self, count):
        return self.random.sample(range(count), count)

    async def act(self, key, given, behaviour):
        call = self.calls[key] = self.calls[key] + 1
        self.arguments[key].add(given)
        self.unconfirmed.add(key)
        await self.dawdle()
        await self.reach(f"{key}, call {call}")
        if behaviour == "refused":
            raise Refused(key, code=402)
        if behaviour == "down" or (behaviour == "flaky" and call < ATTEMPTS):
            raise ConnectionError(f"{key} is down")
        if behaviour == "busy" and call == 1:
            raise RetryLater("10s")
        return f"{key}: {given}"

    def got(self, result):
        self.unconfirmed.discard(result.partition(":")[0])
        return folded([result])

    def spend(self, key, ticket):
        self.tickets[key].add(ticket)


world = World(0)


def described(value):
    if isinstance(value, ExceptionGroup):
        return described(value.exceptions[0])
    if isinstance(value, ChildFailed):
        return "a child failed"
    return f"{type(value).__name__} {value} {getattr(value, 'code', '')}"


def folded(values):
    return f"{zlib.crc32(repr([described(value) for value in values]).encode()):x}"


@step(give_up_on=Refused)
async def work(key, given, behaviour, now=None):
    return await world.act(key, given, behaviour)


@step(give_up_on=Refused, backoff=["1s", "1m"])
async def other_work(key, given, behaviour, now=None):
    return await world.act(key, given, behaviour)


@step(give_up_on=Refused, atomic=True)
async def write(key, given, behaviour, now=None):
    if world.table:
        await sql(f"insert into {world.table} values ($1)", key)
    result = await world.act(key, given, behaviour)
    world.writes[key] += 1
    return result


async def draw_ticket():
    await world.dawdle()
    return world.now()


class Child(Job, name="a workflow's child", max_attempts=ATTEMPTS):
    key: str
    given: str
    behaviour: str

    async def run(self):
        world.begin()
        return await self.step(work, self.key, self.given, self.behaviour)


class PlainJob:
    """What a job's methods mean, with nothing saved and nothing started again."""

    def __init_subclass__(cls, **_): ...

    @property
    def context(self):
        return self

    async def step(self, function, *args, **keywords):
        for _ in range(ATTEMPTS - 1):
            with suppress(ConnectionError, RetryLater):
                return await function(*args, **keywords)
        return await function(*args, **keywords)

    async def wait(self, duration, signal=None): ...

    async def gather(self, children, return_exceptions):
        results = await asyncio.gather(*(child.run() for child in children), return_exceptions=True)
        results = [ChildFailed("It failed.", 0) if isinstance(each, Exception) else each for each in results]
        for result in results:
            if isinstance(result, ChildFailed) and not return_exceptions:
                raise result
        return results


@dataclass
class PlainChild(PlainJob):
    key: str
    given: str
    behaviour: str

    run = schedule = Child.run


class CurrentWorld:
    def __getattr__(self, name):
        return getattr(world, name)


def defined(source, **classes):
    names = globals() | {"world": CurrentWorld()} | classes
    exec(source, names)
    return names["Workflow"]


async def straight_run(source):
    job, before = defined(source, Job=PlainJob, Child=PlainChild)(), asyncio.all_tasks()
    try:
        outcome = "succeeded", await job.run()
    except (Refused, ConnectionError, ChildFailed, ExceptionGroup) as error:
        await job.on_failure(str(error))
        outcome = "failed", None
    await asyncio.gather(*asyncio.all_tasks() - before, return_exceptions=True)  # Those that a gather left behind.
    return outcome


def required(by_key):
    return {key: value for key, value in by_key.items() if not key.startswith(OPTIONAL)}


def compare(actual, expected, writes):
    assert required(actual.arguments) == required(expected.arguments)
    assert all(len(arguments) == 1 for arguments in actual.arguments.values())
    for key, calls in required(expected.calls).items():
        assert calls <= actual.calls[key] <= calls + (key in actual.may_repeat), f"the calls of step {key}"
    assert required(writes) == required(expected.writes)
    assert set(writes.values()) <= {1}
    assert required(actual.tickets).keys() == required(expected.tickets).keys()
    assert all(len(tickets) == 1 for tickets in actual.tickets.values()), "a replay got another ticket"
    assert len(set().union(*actual.tickets.values())) == len(actual.tickets), "two calls got one ticket"


@pytest.fixture
async def elsewhere(cluster, cron, clock):
    """Runs a statement on the harness's schema, outside any transaction of the job's."""
    connection = await asyncpg.connect(cluster.url)
    yield lambda query: connection.fetch(cron._lifecycle.connected().database.query(query))
    connection.terminate()


@pytest.mark.parametrize("seed", SEEDS)
async def test_a_workflow_that_is_cut_off_anywhere_does_what_a_straight_run_does(
    seed, cron, clock, elsewhere, monkeypatch
):
    def enter(*args):
        monkeypatch.setattr(sys.modules[__name__], "world", World(seed, *args))
        return world

    def take_the_job_away():
        """As when its lease is gone. The attempt runs on until it next tries to write."""
        return elsewhere(
            "update {schema}.jobs set phase = 'queued', state = 'pending', token = null, revision = revision + 1 "
            "where phase = 'running'"
        )

    print(source := Writer(seed).source())
    expected = enter()
    outcome = await straight_run(source)
    workflow = defined(source)
    await elsewhere("create table {schema}.writes (key text)")
    table = cron._lifecycle.connected().database.query("{schema}.writes")

    for point in [None, *expected.points]:
        print("Cut off at", point)
        actual = enter(table, point, take_the_job_away)
        job_id = await workflow().schedule()
        await clock.advance("1 day", raise_errors=False)
        job = await cron.jobs.get(job_id)
        assert (job.state, job.result) == outcome, job.error
        assert "Mismatch" not in (job.error or ""), job.error
        assert point is None or point.startswith(OPTIONAL) or point in actual.points
        written = await elsewhere("delete from {schema}.writes returning key")
        compare(actual, expected, Counter(key for (key,) in written))
