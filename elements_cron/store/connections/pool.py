"""Connections for the app's own statements. None is opened before it is needed."""

import asyncio
import math
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from datetime import timedelta
from typing import Any, cast

import asyncpg

from elements_cron.store.connections import failures
from elements_cron.store.connections.database import Database
from elements_cron.store.connections.failures import OUTAGES
from elements_cron.store.connections.lent import LentConnection
from elements_cron.store.connections.statements import bind

LABEL_PATTERN = " [0-9a-f]{12}"  # The end of a pool connection's application_name, which a `Link`'s lacks.

_IDLE_LIFETIME = 30.0
_CANCEL_TIMEOUT = 1.0
_SHORTEST_PATIENCE = 2.0

# The statement did nothing, and the server is not what it was when the connection was opened.
_SERVER_CHANGED = (
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.SerializationError,
    asyncpg.QueryCanceledError,
    asyncpg.LockNotAvailableError,
)


class _PoolConnection(LentConnection):
    _fresh_until = math.inf

    async def rest(self) -> None:
        await self.clear()
        # Well before idle_session_timeout, which could strike just as a statement is sent.
        self._fresh_until = time.monotonic() + (self.server.idle_timeout / 2 or math.inf)

    def is_stale(self) -> bool:
        return self.has_own_codecs or self.primary != self.database.primary or time.monotonic() > self._fresh_until


class Pool:
    """`before_lending` is awaited only behind a pooler."""

    def __init__(
        self,
        database: Database,
        size: int,
        patience: timedelta,
        before_lending: Callable[["Pool"], Awaitable[None]] | None = None,
    ) -> None:
        self.database = database
        self.in_use = self.returned = 0
        self._size = size
        self._patience = patience.total_seconds()
        self._before_lending = before_lending
        self._loop = asyncio.get_running_loop()

    async def open(self) -> None:
        self._pool = await asyncpg.create_pool(
            min_size=0,
            max_size=self._size,
            max_inactive_connection_lifetime=_IDLE_LIFETIME,
            connect=self._connect,
            reset=cast(Any, _PoolConnection.rest),
        )

    def close(self) -> None:
        self._pool.terminate()

    def connection(self) -> AbstractAsyncContextManager[LentConnection]:
        """For the user's code. Behind a pooler, only what runs in a transaction is cleared up after."""
        return self._borrowed(lent=True)

    @asynccontextmanager
    async def _borrowed(self, *, lent: bool) -> AsyncIterator[LentConnection]:
        # A test client serves requests on a loop of its own, where pooled connections can't be used.
        if asyncio.get_running_loop() is not self._loop:
            single = await self._connect()
            single.lend(lent)
            try:
                yield single
            finally:
                single.terminate()
            return
        while (borrowed := cast(_PoolConnection, await self._pool.acquire())).is_stale():
            borrowed.terminate()
        borrowed.lend(lent)
        self.in_use += 1
        try:
            if self._before_lending and self.database.pooled:
                await self._before_lending(self)
                # Once it has closed, asyncpg's proxy for it answers our own methods with an AttributeError.
                if borrowed.is_closed():
                    raise asyncpg.ConnectionDoesNotExistError("connection is closed")
            yield borrowed
        except asyncpg.ReadOnlySQLTransactionError:
            await self._start_afresh()
            raise
        finally:
            self.in_use -= 1
            self.returned += 1
            # Past the timeout the pool drops the connection, which frees its place all the same.
            with suppress(*OUTAGES, asyncpg.PostgresError):
                await self._pool.release(cast(Any, borrowed), timeout=_CANCEL_TIMEOUT)

    async def fetch(self, template: str, *args: object) -> list[Any]:
        """Runs one of the store's own statements, raising `Unavailable` for any kind of outage."""
        query, values = bind(template, self.database.schema, args)
        try:
            try:
                return await self._run(query, values)
            except _SERVER_CHANGED:
                await self._start_afresh()
                return await self._run(query, values)
        except OUTAGES as error:
            raise self.database.unavailable(error) from None

    async def check_writable(self) -> None:
        """Raises `Unavailable` unless a server takes writes."""
        query = "select 1 where current_setting('transaction_read_only')::boolean"
        if await self.fetch(query):
            await self._start_afresh()
            if await self.fetch(query):
                raise failures.read_only(self.database.url)

    async def _run(self, query: str, values: list[object]) -> list[Any]:
        async with self._borrowed(lent=False) as connection:
            return await connection.run(query, values, max(self._patience, _SHORTEST_PATIENCE))

    async def _start_afresh(self) -> None:
        self.database.look_again()
        await self._pool.expire_connections()

    async def _connect(self, *_: object, **__: object) -> LentConnection:
        label = secrets.token_hex(6)
        connection = await self.database.connect(label=label, may_queue=True, connection_class=_PoolConnection)
        assert isinstance(connection, _PoolConnection)
        connection.database, connection.patience = self.database, self._patience
        return connection


class ReportPool(Pool):
    """Runs only our own statements, and always with our own settings."""

    async def _connect(self, *_: object, **__: object) -> LentConnection:
        connection = await super()._connect()
        connection.needs_transaction = True
        try:
            await connection.take_over_session()
        except BaseException:
            connection.terminate()
            raise
        return connection
