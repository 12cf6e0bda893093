"""The test harness's throwaway schema, whose clock stands still until it is moved, and the database that it goes in."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from typing import Any

import asyncpg

from elements_cron.errors import SetupError
from elements_cron.settings import EMBEDDED, Settings
from elements_cron.store import console
from elements_cron.store.connections.choice import database_url
from elements_cron.store.connections.connection import Connection
from elements_cron.store.connections.database import Database
from elements_cron.store.connections.url import DatabaseUrl
from elements_cron.store.migrations import in_schema
from elements_cron.store.session import Session, UserSession, fetch

# The schemas of every app in the database, but not a harness's throwaway ones.
_REAL_SCHEMAS = """
    select nspname from pg_namespace n join pg_class c on c.relnamespace = n.oid
    where relname in ('processes', 'cron_tasks', 'jobs')
      and nspname ~ '^[a-z0-9_]+$' and nspname !~ '_test_[0-9a-f]{12}$'
    group by nspname having count(*) = 3 order by nspname
"""
# A process deletes its row when it stops, and a restored dump has no statistics. So each of these may be the only sign.
_HAS_RUN = """
    select 1 from {schema}.processes
    union all select 1 from {schema}.cron_tasks
    union all select 1 from {schema}.jobs where attempts > 0 or state = 'succeeded'
    union all select 1 where pg_stat_get_tuples_inserted('{schema}.processes'::regclass) > 0
    limit 1
"""
_IDLE_HOLDERS = """
    select 1 from pg_locks l join pg_class c on c.oid = l.relation join pg_stat_activity a using (pid)
    where relnamespace = to_regnamespace('{schema}') and datname = current_database()
      and starts_with(state, 'idle in transaction')
"""
_UNCOMMITTED = _IDLE_HOLDERS + "and mode = 'RowExclusiveLock'"
_LOOK_EVERY = 0.25


@asynccontextmanager
async def safe_database_url(settings: Settings) -> AsyncIterator[DatabaseUrl]:
    """A throwaway database on the embedded server, or else the app's, unless that is in real use."""
    async with database_url(settings) as url:
        database = Database(url, settings.schema, migrate=None)
        if settings.database_url != EMBEDDED:
            await _refuse_real_use(database)
            yield url
            return
        name = f"elements_test_{secrets.token_hex(6)}"
        await console.execute(database, [f"create database {name}"])
        try:
            yield DatabaseUrl.parse(f"{url.dsn}&dbname={name}", is_whole=True)
        finally:
            await console.execute(database, [f"drop database {name} with (force)"])


async def _refuse_real_use(database: Database) -> None:
    async with console.connected(database) as connection:
        for (schema,) in await connection.fetch(_REAL_SCHEMAS):
            with suppress(asyncpg.InsufficientPrivilegeError):  # Then it is another role's, and no test made it.
                if not await connection.fetch(in_schema(_HAS_RUN, schema)):
                    continue
            raise SetupError(
                f'A real replica or worker has run in the schema "{schema}" at {database.url}, and the harness would '
                "run your tasks and jobs on that database's tables. Point the app at a test database, or give it no "
                "URL for a throwaway one. If this is a test database, name it: harness(app, database_url=...)."
            )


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


async def has_uncommitted_jobs(session: Session) -> bool:
    return bool(await fetch(session, _UNCOMMITTED))


async def drop(connection: asyncpg.Connection, database: Database) -> None:
    """Closes the connection. If a transaction of the test's is in the way, Postgres drops the schema once that ends."""
    # A notice to a client that has gone would end the statement.
    script = "set local client_min_messages = error; drop schema if exists {schema} cascade"
    dropping = asyncio.create_task(connection.execute(database.query(script)))
    try:
        while not (await asyncio.wait([dropping], timeout=_LOOK_EVERY))[0]:
            async with console.connected(database) as other:
                if await UserSession(database, other).fetch(_IDLE_HOLDERS):
                    dropping.add_done_callback(asyncio.Task.exception)
                    return
        dropping.result()
    finally:
        connection.terminate()  # Closing it politely would cancel the statement.
