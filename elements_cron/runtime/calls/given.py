"""A call that is given `connection=`. It runs there, and so needs no running app."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import closing
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

from elements_cron.errors import SetupError
from elements_cron.runtime import scope
from elements_cron.runtime.calls.calling import call, from_thread, on_a_loop
from elements_cron.store.connections.statements import bind
from elements_cron.store.drivers import driver_of, resolved, sqlstate_of

T = TypeVar("T")

# No such schema, table, function or column.
_NOT_SET_UP = ("3F000", "42P01", "42883", "42703")

# By the connection's id. Most libraries let it serve one call at a time, and a sync session doesn't check.
_IN_USE: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()


class GivenSession:
    def __init__(self, schema: str, connection: object) -> None:
        self._schema = schema
        self._connection = resolved(connection)
        self._driver = driver_of(self._connection)

    async def fetch(self, template: str, /, *args: object) -> list[Any]:
        try:
            return await self._fetch(*bind(template, self._schema, args))
        except Exception as error:
            if sqlstate_of(error) not in _NOT_SET_UP:
                raise
            raise SetupError(
                f'The database of this connection has no up-to-date schema "{self._schema}". If it is the app\'s '
                "database, start the app once or run `elements db migrate`. If the app has another schema, import "
                "the module that makes the app, or set ELEMENTS_SCHEMA."
            ) from error

    async def _fetch(self, query: str, args: list[object]) -> list[Any]:
        if self._driver.blocking and not on_a_loop():
            return self._driver.blocking(self._connection, query, args)
        async with _IN_USE.setdefault(id(self._connection), asyncio.Lock()):
            return await self._fetch_on_loop(query, args)

    async def _fetch_on_loop(self, query: str, args: list[object]) -> list[Any]:
        blocking, awaited = self._driver
        if awaited:
            return await awaited(self._connection, query, args)
        assert blocking
        statement = asyncio.ensure_future(call(blocking, self._connection, query, args))
        try:
            return list(await asyncio.shield(statement))
        finally:
            # Even when cancelled: the statement must not come after its owner's rollback.
            await asyncio.wait([statement])


def run_sync(name: str, connection: object, start: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Runs the async twin of `name`_sync: on this thread if the connection blocks, and else on the app's loop."""
    execution = scope.current_execution()
    if connection is None or on_a_loop() or (execution and execution.stopped):
        return from_thread(name, start)  # It raises on an event loop, and for a run that is over.
    if driver_of(resolved(connection)).blocking:
        return _finish(start())
    try:
        scope.current()
    except RuntimeError:
        raise TypeError(
            f"{name}_sync() got an async connection ({type(connection).__name__}), and no app is running whose "
            f"event loop it could belong to. In async code write `await {name}(...)`, or pass a sync connection."
        ) from None
    return from_thread(name, start)


def _finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that never suspends, with no event loop, since Django refuses to run a statement under one."""
    with closing(coroutine):
        try:
            coroutine.send(None)
        except StopIteration as returned:
            return cast(T, returned.value)
    raise AssertionError("A call on a blocking connection waited for the event loop.")
