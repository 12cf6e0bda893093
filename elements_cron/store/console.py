"""What the command line runs: the user's own SQL, and migrations on request."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

import asyncpg

from elements_cron.errors import SetupError
from elements_cron.store import migrations
from elements_cron.store.connections.database import CONNECT_TIMEOUT, Database
from elements_cron.store.connections.failures import OUTAGES, REFUSES_A_TRANSACTION
from elements_cron.store.connections.lent import LentConnection

_BEGINS = re.compile(r"(begin|start)\b", re.IGNORECASE)
_ENDS = re.compile(r"commit|end|rollback", re.IGNORECASE)
_STREAMS = re.compile(r"copy\b.*\b(from\s+stdin|to\s+stdout)\b", re.IGNORECASE | re.DOTALL)
_read_json = partial(json.loads, parse_float=Decimal, parse_int=Decimal)  # Postgres keeps every digit there too.


class StatementResult(NamedTuple):
    """`status` is Postgres's own, like "UPDATE 3". A statement that can return no rows has no columns."""

    status: str
    columns: list[str]
    rows: list[list[Any]]


async def execute(database: Database, statements: list[str]) -> list[StatementResult]:
    """Several statements are one transaction, unless they begin their own. One alone may be a VACUUM."""
    if any(map(_STREAMS.match, statements)):
        raise SetupError("COPY can't use standard input or output here. Use psql, or a select with --json.")
    wrapped = len(statements) > 1 and not any(map(_BEGINS.match, statements))
    async with connected(database) as connection:
        # Intervals are read as text, because a timedelta has no months.
        await connection.set_type_codec("interval", schema="pg_catalog", encoder=str, decoder=str, format="text")
        connection.lend(to_user=True)
        if wrapped:
            await connection.execute("begin")
        results = [await _execute_one(connection, statement) for statement in statements]
        if wrapped:
            await connection.execute("commit")
        if connection.is_in_transaction():
            raise SetupError("The SQL left a transaction open, so it was rolled back. End it with commit.")
        return results


async def _execute_one(connection: LentConnection, statement: str) -> StatementResult:
    """A pooler's backend is cleared as a transaction ends, and only if `execute` ends it."""
    try:
        if _BEGINS.match(statement) or _ENDS.fullmatch(statement):
            return StatementResult(await connection.execute(statement), [], [])
        if connection.pooled and not connection.is_in_transaction():
            with suppress(*REFUSES_A_TRANSACTION):
                async with connection.transaction():
                    return await _fetch(connection, statement)
        return await _fetch(connection, statement)
    except asyncpg.PostgresError as error:
        error.query = statement  # type: ignore[attr-defined]
        raise


async def _fetch(connection: asyncpg.Connection, statement: str) -> StatementResult:
    try:
        prepared = await connection.prepare(statement, name="")  # Unnamed, for PgBouncer.
        if prepared.get_parameters():
            raise SetupError("The SQL has a parameter like $1, which nothing fills. Write the value in its place.")
        records = await prepared.fetch()
    except (UnicodeError, OverflowError, ValueError, asyncpg.UnsupportedClientFeatureError) as error:
        raise SetupError(f"A value can't pass between Postgres and Python: {error}. Cast it with ::text.") from None
    columns: list[str] = []
    for attribute in prepared.get_attributes():
        columns.append(f"{attribute.name}_{len(columns) + 1}" if attribute.name in columns else attribute.name)
    is_json = [attribute.type.name in ("json", "jsonb") for attribute in prepared.get_attributes()]
    rows = [
        [_read_json(value) if parse and value else value for value, parse in zip(record, is_json, strict=True)]
        for record in records
    ]
    return StatementResult(prepared.get_statusmsg() or "", columns, rows)


async def version(database: Database) -> int:
    async with connected(database) as connection:
        return await migrations.version(connection, database.schema)


async def migrate(database: Database) -> int:
    """Returns the version that it found."""
    found = await version(database)
    migrating = Database(database.url, database.schema, migrate=True)
    while True:
        with suppress(migrations.StillUpgrading):
            async with connected(migrating):
                return found


@asynccontextmanager
async def connected(database: Database) -> AsyncIterator[LentConnection]:
    connection = await database.connect(statement_cache_size=0, connection_class=LentConnection)
    assert isinstance(connection, LentConnection)
    try:
        yield connection
    except OUTAGES as error:
        if isinstance(error, asyncpg.PostgresError) and not connection.is_closed():
            raise  # A statement timeout or a full disk: Postgres is there, and has said why.
        raise database.unavailable(error) from None
    finally:
        # Closing waits for the cancellation that Ctrl-C sent, so that the statement does not run on.
        with suppress(*OUTAGES):
            await connection.close(timeout=CONNECT_TIMEOUT)
