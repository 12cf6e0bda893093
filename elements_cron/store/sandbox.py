"""The test harness's throwaway schema, whose clock stands still until it is moved."""

from datetime import datetime
from typing import Any

import asyncpg

from elements_cron.store.connections.connection import Connection
from elements_cron.store.connections.database import Database
from elements_cron.store.session import Session, UserSession, fetch


class UnflushedDatabase(Database):
    """Nothing in a throwaway schema needs to outlast a crash."""

    async def connect(self, **options: Any) -> Connection:
        # At start-up, so that a reset keeps it. PgBouncer would refuse it, and the first connection finds out.
        if self.primary and not self.pooled:
            options["server_settings"] = {"synchronous_commit": "off"}
        return await super().connect(**options)


async def stop_clock(connection: asyncpg.Connection, database: Database, now: datetime) -> None:
    # A sequence, because setting one needs no commit and leaves no dead rows.
    script = """
        create sequence {schema}.microseconds minvalue -9223372036854775807;
        create or replace function {schema}.clock() returns timestamptz language sql volatile as $$
            select timestamptz 'epoch' + pg_sequence_last_value('{schema}.microseconds') * interval '1 microsecond'
        $$;
    """
    await connection.execute(database.query(script))
    await move_clock(UserSession(database, connection), now)


async def move_clock(session: Session, now: datetime) -> None:
    query = "select setval('{schema}.microseconds', (extract(epoch from $now::timestamptz) * 1000000)::bigint)"
    await fetch(session, query, now=now)


async def drop(connection: asyncpg.Connection, database: Database) -> None:
    await connection.execute(database.query("drop schema if exists {schema} cascade"))
