"""`sql` and `transaction`, and the way from the caller's transaction to the store."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from functools import partial
from typing import Any

import asyncpg

from elements_cron.runtime import scope
from elements_cron.runtime.calls.calling import from_thread, must_be_awaited
from elements_cron.runtime.calls.given import GivenSession
from elements_cron.runtime.open_transaction import Transaction
from elements_cron.store.connections.failures import REFUSES_A_TRANSACTION
from elements_cron.store.session import Session, UserSession


@must_be_awaited
async def sql(query: str, *args: object) -> list[asyncpg.Record]:
    """Runs one statement, with `$1`, `$2`... for `args`, and returns its rows."""
    here = scope.current()
    async with borrow(here) as connection:
        if here.runtime.database.pooled and not here.transaction:
            # Only a transaction keeps a pooler's backend until it has been cleared.
            with suppress(*REFUSES_A_TRANSACTION):
                return await Transaction(connection).run_alone(query, args)
        return await connection.fetch(query, *args)


def sql_sync(query: str, *args: object) -> list[asyncpg.Record]:
    """`sql` for plain functions, which run in a thread."""
    return from_thread("sql", partial(sql, query, *args))


@asynccontextmanager
async def transaction() -> AsyncIterator[asyncpg.Connection]:
    """Makes the `sql` and `schedule` calls inside it one transaction. Nested, it is a savepoint."""
    here = scope.current()
    async with borrow(here) as connection, (opened := Transaction(connection, here.transaction)).begun():
        with scope.entered(here._replace(transaction=opened)):
            yield connection


def borrow(here: scope.Scope) -> AbstractAsyncContextManager[asyncpg.Connection]:
    return here.transaction.borrowed() if here.transaction else here.runtime.pool.connection()


class _InTransaction:
    def __init__(self, here: scope.Scope) -> None:
        self._here = here

    async def fetch(self, template: str, /, *args: object) -> list[Any]:
        async with borrow(self._here) as connection:
            return await UserSession(self._here.runtime.database, connection).fetch(template, *args)


def session_for(here: scope.Scope, connection: object) -> Session:
    """The connection that the user gave, else the current transaction, else the pool."""
    if here.transaction and (connection is None or connection is here.transaction.connection):
        return _InTransaction(here)
    if connection is not None and here.runtime.on_given:
        here.runtime.on_given(connection)
    return here.runtime.pool if connection is None else GivenSession(here.runtime.database.schema, connection)
