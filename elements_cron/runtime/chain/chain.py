"""The links, from the outside in:

    tracing, Sentry | the timeout, the lease, an atomic task's transaction | Django's connections, async `around`,
    plain `around`, dependencies | the user's function

`execute` has those that see how the run ended, and `call` has those that are part of it.
"""

from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack, ExitStack
from contextvars import copy_context
from datetime import timedelta
from functools import partial
from inspect import isasyncgenfunction
from typing import Any

from elements_cron.runtime.chain.dependencies import Dependencies
from elements_cron.runtime.chain.links import AsyncLink, CurrentRun, PlainLink
from elements_cron.runtime.chain.own_thread import LinkInThread, OwnThread, like_a_thread
from elements_cron.runtime.containment import django_connections
from elements_cron.runtime.containment.threads import is_async
from elements_cron.runtime.runs.ending import Ending
from elements_cron.runtime.runs.execution import Execution
from elements_cron.runtime.runs.leases import Hold
from elements_cron.runtime.runs.workload import Workload
from elements_cron.runtime.runtime import Around
from elements_cron.runtime.telemetry.subject import Subject

Function = Callable[..., Any]
Caller = Callable[[Any], Awaitable[Any]]


def execute(
    workload: Workload,
    execution: Execution,
    hold: Hold | None,
    body: Callable[[], Coroutine[Any, Any, None]],
    timeout: timedelta | None,
    subject: Callable[[], Subject],
) -> Awaitable[Ending]:
    running: Awaitable[Ending] = workload.execute(execution, hold, body, timeout)
    for link in execution.runtime.telemetry.links:
        running = link(subject(), running)
    return running


def has_links(execution: Execution, dependencies: Dependencies | None) -> bool:
    """Whether anything goes around the function. If not, callers skip `call`, which saves most runs its cost."""
    return bool(execution.runtime.arounds or dependencies) or django_connections.is_set_up()


def plain_among(arounds: list[Around]) -> list[Around]:
    return [around for around in arounds if not isasyncgenfunction(around)]


def call_in_child(arounds: list[Around], run: CurrentRun, function: Function) -> Any:
    with ExitStack() as links:
        if django_connections.is_set_up():
            links.enter_context(PlainLink(django_connections.in_a_lasting_thread()))
        for around in arounds:
            links.enter_context(PlainLink(around(run)))
        return function()


async def call(
    execution: Execution, run: CurrentRun, function: Function | None, dependencies: Dependencies | None, caller: Caller
) -> Any:
    """`caller` is the innermost link, and gets the function with its arguments bound.

    There is no `function` for a job that runs in a child process, whose plain links are left to `call_in_child`.
    """
    arounds = execution.runtime.arounds
    async with AsyncExitStack() as links:
        if django_connections.is_set_up():
            await links.enter_async_context(AsyncLink(django_connections.on_the_loop()))
        for around in filter(isasyncgenfunction, arounds):
            await links.enter_async_context(AsyncLink(around(run)))
        plain = plain_among(arounds)
        if function is None or not (plain or dependencies):
            return await _innermost(execution, caller, function)
        in_thread = not _wraps_async(function)
        rest = _inner_links(execution, run, plain, function, dependencies, caller, in_thread=in_thread)
        return await (like_a_thread(rest, execution.threads) if in_thread else rest)


async def _inner_links(
    execution: Execution,
    run: CurrentRun,
    arounds: list[Around],
    function: Function,
    dependencies: Dependencies | None,
    caller: Caller,
    *,
    in_thread: bool,
) -> Any:
    async with AsyncExitStack() as links:
        thread = links.enter_context(OwnThread()) if in_thread else None
        for around in arounds:
            if thread:
                await links.enter_async_context(LinkInThread(PlainLink(around(run)), thread))
            else:
                links.enter_context(PlainLink(around(run)))
        if dependencies:
            solved = await links.enter_async_context(AsyncLink(dependencies.opened(execution.runtime)))
            function, execution.dependencies = partial(function, **solved.arguments), solved.values
        return await _innermost(execution, caller, partial(thread.call, function) if thread else function)


async def _innermost(execution: Execution, caller: Caller, function: Function | None) -> Any:
    try:
        result = await caller(function)
        if execution.stopped:  # The function caught its cancellation, and what it did must not be committed.
            execution.abort(execution.stopped)
    except BaseException:
        execution.failed_in = copy_context()  # Before the links take away what they have bound.
        raise
    return result


def _wraps_async(function: Any) -> bool:
    """A plain decorator of an async function only hands on its coroutine."""
    inner = function.func if isinstance(function, partial) else getattr(function, "__wrapped__", None)
    return is_async(function) or (inner is not None and _wraps_async(inner))
