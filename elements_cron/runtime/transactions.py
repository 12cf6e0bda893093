"""`transaction()`: one connection that the `sql` and `schedule` calls inside it take turns on."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Literal

import asyncpg

from elements_cron.runtime import scope
from elements_cron.store.database import OUTAGES

_ROLLBACK_TIMEOUT = 0.5


class Transaction:
    """A transaction, or a savepoint if its connection is in one."""

    def __init__(self, connection: asyncpg.Connection) -> None:
        self.connection = connection
        self.lost_connection = False
        self._turn = asyncio.Lock()
        self._ended = False
        self._saw_error = False

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[asyncpg.Connection]:
        async with self._turn:
            if self._ended:
                raise RuntimeError(
                    "This code belongs to a transaction that has ended. Await it inside the `async with "
                    "transaction():` block or the atomic task, or start it outside."
                )
            try:
                yield self.connection
            except BaseException:
                self._saw_error = True
                raise

    @asynccontextmanager
    async def begun(self, isolation: Literal["read_committed"] | None = None) -> AsyncIterator[None]:
        block = self.connection.transaction(isolation=isolation)
        await block.start()
        try:
            with scope.entered(scope.current()._replace(transaction=self)):
                yield
            await self.close()
        except BaseException as error:
            self._ended = True
            await self._roll_back(block, patient=not isinstance(error, asyncio.CancelledError))
            raise
        await block.commit()

    async def close(self) -> None:
        """Lets the calls that are waiting finish, and refuses later ones."""
        async with self._turn:
            self._ended = True
        if self._saw_error:
            # COMMIT answers an aborted transaction with a silent rollback. Any other statement raises.
            try:
                await self.connection.execute("select")
            except asyncpg.InFailedSQLTransactionError:
                raise RuntimeError(
                    "A statement failed and its error was caught, so Postgres rolled the whole transaction back. "
                    "To carry on after an error, put that statement in its own `async with transaction():`."
                ) from None
            self._saw_error = False

    async def _roll_back(self, block: asyncpg.transaction.Transaction, *, patient: bool) -> None:
        try:
            async with asyncio.timeout(None if patient else _ROLLBACK_TIMEOUT), self._turn:
                await block.rollback()
        except (*OUTAGES, asyncpg.PostgresError):
            self.lost_connection = True
            with suppress(asyncpg.InterfaceError):  # The pool has taken it back already.
                self.connection.terminate()


def borrow(here: scope.Scope) -> AbstractAsyncContextManager[asyncpg.Connection]:
    return here.transaction.turn() if here.transaction else here.runtime.pool.connection()


@asynccontextmanager
async def transaction() -> AsyncIterator[asyncpg.Connection]:
    """Makes the `sql` and `schedule` calls inside it one transaction. Nested, it is a savepoint."""
    async with borrow(scope.current()) as connection, Transaction(connection).begun():
        yield connection
