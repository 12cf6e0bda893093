"""A transaction's connection, lent to one statement at a time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Literal

import asyncpg

from elements_cron.store.connections.failures import OUTAGES

_ROLLBACK_TIMEOUT = 0.5


class Transaction:
    """A transaction, or a savepoint of `outer`."""

    def __init__(self, connection: asyncpg.Connection, outer: "Transaction | None" = None) -> None:
        self.connection = connection
        self.lost_connection = False
        self._top: Transaction = outer._top if outer else self
        self._hung_up = False
        self._in_use = asyncio.Lock()
        self._ended = False

    @asynccontextmanager
    async def borrowed(self) -> AsyncIterator[asyncpg.Connection]:
        async with self._in_use:
            if self._ended:
                raise RuntimeError(
                    "This code belongs to a transaction that has ended. Await it inside the `async with "
                    "transaction():` block or the atomic task, or start it outside."
                )
            yield self.connection

    @asynccontextmanager
    async def begun(self, isolation: Literal["read_committed"] | None = None) -> AsyncIterator[None]:
        block = self.connection.transaction(isolation=isolation)
        await block.start()
        try:
            yield
            await self.close()
        except BaseException as error:
            self._ended = True
            await self._roll_back(block, patient=not isinstance(error, asyncio.CancelledError))
            raise
        await block.commit()

    async def run_alone(self, query: str, args: tuple[object, ...]) -> list[asyncpg.Record]:
        """A whole transaction of one statement."""
        try:
            async with self.begun():
                rows = await self.connection.fetch(query, *args)
                self._ended = True  # No error can have been caught, so `close` has nothing to ask.
        except asyncio.CancelledError:
            if not self._ended:  # During BEGIN, which asyncpg's pool would log as a transaction left open.
                self.connection.terminate()
            raise
        return rows

    async def close(self) -> None:
        """Lets the calls that are waiting finish, and refuses later ones."""
        async with self._in_use:
            if self._ended:
                return
            self._ended = True
        # COMMIT answers an aborted transaction with a silent rollback. Any other statement raises.
        try:
            await self.connection.execute("select")
        except asyncpg.InFailedSQLTransactionError:
            raise RuntimeError(
                "A statement failed and its error was caught, so Postgres rolled the whole transaction back. "
                "To carry on after an error, put that statement in its own `async with transaction():`."
            ) from None

    async def _roll_back(self, block: asyncpg.transaction.Transaction, *, patient: bool) -> None:
        try:
            async with asyncio.timeout(None if patient else _ROLLBACK_TIMEOUT), self._in_use:
                await block.rollback()
        except (*OUTAGES, asyncpg.PostgresError) as error:
            with suppress(asyncpg.InterfaceError):  # The pool has taken it back already.
                # An open connection refuses while it is busy with a statement that the user left running.
                self._top._hung_up = isinstance(error, asyncpg.InterfaceError) and not self.connection.is_closed()
                self.connection.terminate()
            self.lost_connection = not self._top._hung_up
