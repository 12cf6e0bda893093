"""A slow statement may take as long as it likes, but one whose reply will never come must not."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import asyncpg

from elements_cron.errors import SetupError
from elements_cron.store.connections.connection import Connection
from elements_cron.store.connections.database import CONNECT_TIMEOUT, Database
from elements_cron.store.connections.failures import OUTAGES
from elements_cron.store.session import fetch

_REPLY_TIME = 1.0

# A pooler hides the backend's id. Most pass application_name on, and some add to it. Where that is hidden
# too, any statement of this role's that has been running for a while may be ours.
_BUSY = """
    select 1 from pg_stat_activity
    where state not like 'idle%' and pid <> pg_backend_pid()
      and (strpos(application_name, $name) > 0 or pid = $pid
           or $nameless and usename = session_user and query_start < now() - interval '0.5 seconds')
"""
_END_TRANSACTION = """
    select pg_terminate_backend(pid) from pg_stat_activity
    where strpos(application_name, $name) > 0 and state like 'idle in%'
"""


class StoodStill(asyncpg.QueryCanceledError):
    """The statement ran out of time because of this process, and not because it was slow."""


async def _telling_who_was_slow(statement: Awaitable[Any], limit: float) -> Any:
    """A new statement takes two round trips, and Postgres's statement_timeout goes on counting between them."""
    loop = asyncio.get_running_loop()
    began, woke = loop.time(), list[float]()
    halfway = loop.call_later(limit / 2, lambda: woke.append(loop.time()))
    try:
        return await statement
    except asyncpg.QueryCanceledError as error:
        if min(woke, default=loop.time()) - began < limit * 0.9:
            raise
        raise StoodStill(f"{error}, while this process was frozen or its event loop was blocked") from error
    finally:
        halfway.cancel()


def _watched(method: Callable[..., Awaitable[Any]]) -> Any:
    async def call(self: "WatchedConnection", *args: Any, **keywords: Any) -> Any:
        if not self.patience:
            return await method(self, *args, **keywords)
        watchers: list[asyncio.Task[None]] = []
        timer = asyncio.get_running_loop().call_later(
            self.patience, lambda: watchers.append(asyncio.create_task(self.end_if_dead()))
        )
        try:
            statement, limit = method(self, *args, **keywords), self.server.statement_timeout
            return await (_telling_who_was_slow(statement, limit) if limit else statement)
        finally:
            timer.cancel()
            for watcher in watchers:
                watcher.cancel()

    return call


class WatchedConnection(Connection):
    database: Database
    patience = 0.0  # Not watched until the pool has finished opening it.

    execute = _watched(asyncpg.Connection.execute)
    executemany = _watched(asyncpg.Connection.executemany)
    fetch = _watched(asyncpg.Connection.fetch)
    fetchrow = _watched(asyncpg.Connection.fetchrow)
    fetchval = _watched(asyncpg.Connection.fetchval)

    async def end_if_dead(self) -> None:
        while True:
            with suppress(*OUTAGES, SetupError, asyncpg.PostgresError):
                await self._look()
            await asyncio.sleep(self.patience)

    async def _look(self) -> None:
        pid = None if self.pooled else self.get_server_pid()
        backend = {"name": self.name, "pid": pid, "nameless": self.pooled and not self.server.shows_names}
        other = await self.database.connect()
        try:
            for _ in range(2):  # The reply may be on its way, and its arrival cancels this.
                if await asyncio.wait_for(fetch(other, _BUSY, **backend), CONNECT_TIMEOUT):
                    return
                await asyncio.sleep(_REPLY_TIME)
            await asyncio.wait_for(fetch(other, _END_TRANSACTION, name=self.name), CONNECT_TIMEOUT)
            self.terminate()
        finally:
            other.terminate()
