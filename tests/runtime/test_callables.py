"""Whatever Python can call works as a task, or is refused at import."""

import asyncio
import functools
import gc
import sys
import threading
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest

from elements_cron import App, Tick
from elements_cron.runtime.calls.calling import call
from elements_cron.testing import harness

START = datetime(2027, 1, 1, 0, 0, 30, tzinfo=UTC)


def decorator(wrap):
    return lambda function: functools.wraps(function)(wrap(function))


passes_on = decorator(lambda function: lambda *args, **keywords: function(*args, **keywords))
by_position = decorator(lambda function: lambda *args, **keywords: function("db", *args, **keywords))
by_keyword = decorator(lambda function: lambda *args, **keywords: function(*args, db="db", **keywords))
takes_nothing = decorator(lambda function: lambda: function("db"))
takes_the_tick = decorator(lambda function: lambda tick: function("db", tick))
takes_only_args = decorator(lambda function: lambda *args: function("db", *args))


async def test_decorators_may_supply_arguments(database_url):
    app, seen = App(database_url=database_url), []

    async def annotated(db: str):
        seen.append((db,))

    async def bare(db):
        seen.append((db,))

    async def with_tick(db: str, tick: Tick):
        seen.append((db, type(tick)))

    async def keyword_last(tick, db):
        seen.append((db, type(tick)))

    async def only_the_tick(now):
        seen.append(("db", type(now)))

    alone = [wrap(annotated) for wrap in (by_position, by_keyword, takes_nothing, takes_only_args)]
    alone += [takes_nothing(bare), takes_only_args(bare)]
    ticked = [wrap(with_tick) for wrap in (by_position, by_keyword, takes_the_tick, takes_only_args)]
    ticked += [by_keyword(keyword_last), passes_on(only_the_tick), passes_on(by_position(with_tick))]
    for number, task in enumerate([*alone, passes_on(takes_nothing(bare)), *ticked]):
        app.cron("every minute", f"task {number}", task)
    async with harness(app, START) as clock:
        await clock.advance("2m")
    assert seen == ([("db",)] * (len(alone) + 1) + [("db", Tick)] * len(ticked)) * 2


async def test_a_type_error_of_the_tasks_own_is_reported_and_changes_nothing(cron):
    ticks = []

    @cron("every minute")
    @passes_on
    async def report(now):
        ticks.append(now)
        if len(ticks) == 1:
            (lambda now: None)(1, now=now)

    async with harness(cron, START) as clock:
        with pytest.raises(TypeError, match="multiple values for argument 'now'"):
            await clock.advance("1m")
        await clock.advance("1m")
    assert [type(tick) for tick in ticks] == [Tick, Tick]


async def test_only_our_own_tick_is_filled_in_and_never_over_a_bound_value(cron):
    market, seen = SimpleNamespace(Tick=type("Tick", (), {})), []
    last = market.Tick()

    def quote(last: market.Tick = None, *, ours: "Tick | None" = None):
        seen.append((last, type(ours)))

    def needs_a_quote(last: market.Tick): ...

    cron("every minute", "bound", functools.partial(quote, last=last))
    cron("every minute", "default", quote)
    cron("every minute", "by name", functools.partial(lambda tick: seen.append(tick), tick=last))
    with pytest.raises(TypeError, match="'last' that nothing can fill"):
        cron("every minute", needs_a_quote)
    async with harness(cron, START) as clock:
        await clock.advance("1m")
    assert seen == [(last, Tick), (None, Tick), last]


class Counter:
    def __init__(self):
        self.threads = []

    async def __call__(self, tick: Tick = None):
        self.threads.append(threading.current_thread())


async def test_mocks_partials_builtins_and_callable_objects(database_url):
    app, mocks, counter = App(database_url=database_url), [AsyncMock(), Mock()], Counter()
    tasks = [*mocks, counter, functools.partial(counter), gc.enable, functools.cache(lambda: None), {}.clear]
    for number, task in enumerate(tasks):
        app.cron("every minute", f"task {number}", task)
    async with harness(app, START) as clock:
        await clock.advance("1m")
    assert [mocks[0].await_count, mocks[1].call_count] == [1, 1]
    assert counter.threads == [threading.current_thread()] * 2
    assert await call(AsyncMock(return_value=1), 0) == await call(Mock(return_value=1), function=0) == 1
    assert await call(functools.partial(AsyncMock(side_effect=max), 3), 2) == 3


async def exits():
    sys.exit(3)


async def under_gather():
    await asyncio.gather(exits(), asyncio.sleep(0))


async def in_a_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(under_gather())


async def under_wait_for():
    await asyncio.wait_for(exits(), 30)


@passes_on
def yields():
    yield


async def test_an_exit_in_a_child_task_ends_only_that_run(database_url):
    app, finished = App(database_url=database_url), []
    app.cron.on_finish(finished.append)
    app.cron.on_finish(lambda _: under_gather())
    tasks = [under_gather, in_a_group, under_wait_for, yields]
    for minute, task in enumerate(tasks, 1):
        app.cron(f"{minute} * * * *", task)
    async with harness(app, START) as clock:
        for _ in tasks:
            with pytest.raises(BaseException):  # noqa: B017
                await clock.advance("10m")
    assert [run.status for run in finished] == ["failed"] * 4
    assert all("SystemExit: 3" in run.error for run in finished[:3])
    assert asyncio.get_running_loop().get_task_factory() is None
    assert "Take the yield out" in finished[3].error
