"""A connection that runs our statements the same way, whatever defaults the server has."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from elements_cron.internals import PoolerSafeConnection
from elements_cron.store.connections.server import OWN_LIMIT_MS, Server

# JIT takes longer to compile a report over large tables than the report takes to run.
_FOR_SESSION = f"""
    set default_transaction_isolation = 'read committed'; set statement_timeout = {OWN_LIMIT_MS}; set lock_timeout = 0;
    set jit = off;
    select set_config('idle_session_timeout', '0', false) where current_setting('idle_session_timeout', true) <> ''
"""
_BEGIN = f"""
    begin isolation level read committed; set local statement_timeout = {OWN_LIMIT_MS}; set local lock_timeout = 0;
    set local jit = off; set local idle_in_transaction_session_timeout = {{patience_ms}}
"""


class Connection(PoolerSafeConnection):
    server: Server
    name: str
    primary: datetime | None  # `Database.primary` as it was when this was opened.
    needs_transaction: bool  # Only inside one can our statements have our settings.

    async def take_over_session(self) -> None:
        """For a connection that runs only our statements. Behind a pooler the settings would pass to others."""
        if not self.pooled:
            await self.execute(_FOR_SESSION)
            self.needs_transaction = False

    async def run(self, query: str, args: Sequence[object], patience: float, *, stay: bool = False) -> list[Any]:
        """Runs and commits one statement.

        Postgres ends a transaction of ours if this process freezes in it for `patience` seconds, so that its locks go.
        With `stay` the next one begins at once, and so a pooler leaves us the backend.
        """
        if not (self.needs_transaction or stay or self.is_in_transaction()):
            return await self.fetch(query, *args)
        begin = _BEGIN.format(patience_ms=min(round(patience * 1000), OWN_LIMIT_MS))
        try:
            if not self.is_in_transaction():
                await self.execute(begin)
            rows = await self.fetch(query, *args)
            await self.execute(f"commit; {begin}" if stay else "commit")
        except BaseException:
            self.terminate()
            raise
        return rows
