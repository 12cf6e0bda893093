"""Running a statement on a connection of the user's, whichever library made it. None of them is imported unasked.

The user may have set row factories and JSON codecs. So a statement that comes here casts each parameter, passes and
returns JSON as text, and has its rows read by the columns' names.
"""

import re
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import timezone
from typing import Any, NamedTuple

from elements_cron.internals import as_if_flushing
from elements_cron.store.text import as_array

Arguments = Sequence[object]

_IN_TRANSACTION = 2  # libpq's PQTRANS_INTRANS.


class Driver(NamedTuple):
    """Each function takes the connection, a query with `$1`, `$2`... and the arguments, and gives the rows."""

    blocking: Callable[[Any, str, Arguments], list[Any]] | None = None
    awaited: Callable[[Any, str, Arguments], Awaitable[list[Any]]] | None = None


def resolved(connection: Any) -> Any:
    """What a stand-in means in this thread and this asyncio task. In any other it would mean another transaction."""
    if _is_instance(connection, "django.utils.connection", "ConnectionProxy"):
        return sys.modules["django.db"].connections[connection.alias]
    if _is_instance(connection, "sqlalchemy.orm", "scoped_session"):
        return connection()
    if _is_instance(connection, "sqlalchemy.ext.asyncio", "async_scoped_session"):
        try:
            return connection()
        except RuntimeError as error:
            raise TypeError(
                f"connection= got an async_scoped_session that has no session here ({error}). "
                "In the async code that it belongs to, pass `session()` on in its place."
            ) from None
    return connection


def driver_of(connection: object) -> Driver:
    """`connection` has been `resolved`."""
    for module, name, driver in _DRIVERS:
        if _is_instance(connection, module, name):
            return driver
    # By its methods, because asyncpg's pool hands out proxies.
    if hasattr(connection, "fetch") and hasattr(connection, "execute"):
        return Driver(awaited=_asyncpg)
    kind = f"{type(connection).__module__.partition('.')[0]} {type(connection).__name__}".removeprefix("builtins ")
    raise TypeError(
        "connection= takes an asyncpg connection, one of psycopg, psycopg2 or Django, or SQLAlchemy's Session, "
        f"Connection, AsyncSession or AsyncConnection, and got a {kind}. Pass the one that holds your transaction."
    )


def transaction_around(connection: Any) -> Any:
    """The transaction of the connection that a SQLAlchemy session is bound to, which its commit leaves open."""
    bind: Any = getattr(_sync_twin(resolved(connection)), "bind", None)
    return bind.get_transaction() if _is_instance(bind, "sqlalchemy.engine", "Connection") else None


def has_unflushed_changes(value: Any) -> bool:
    session = _sync_twin(value)
    return _is_instance(session, "sqlalchemy.orm", "Session") and bool(
        session.new or session.deleted or any(map(session.is_modified, session.dirty))
    )


def is_in_postgres_transaction(value: Any) -> bool:
    """False for anything that is not a session or a connection."""
    twin = _sync_twin(value)
    if _is_instance(twin, "sqlalchemy.orm", "Session"):
        with suppress(TypeError):
            return bool(twin.in_transaction()) and _bind_for_writes(twin).dialect.name == "postgresql"
    elif _is_instance(twin, "sqlalchemy.engine", "Connection"):
        return bool(twin.in_transaction()) and twin.dialect.name == "postgresql"
    elif _is_instance(twin, "asyncpg", "Connection"):
        return not twin.is_closed() and bool(twin.is_in_transaction())
    elif _is_instance(twin, "psycopg", "BaseConnection") or _is_instance(twin, "psycopg2.extensions", "connection"):
        return bool(twin.info.transaction_status == _IN_TRANSACTION)
    return False


def _sync_twin(value: Any) -> Any:
    if _is_instance(value, "sqlalchemy.ext.asyncio", "AsyncSession"):
        return value.sync_session
    return value.sync_connection if _is_instance(value, "sqlalchemy.ext.asyncio", "AsyncConnection") else value


def sqlstate_of(error: BaseException | None) -> str | None:
    """Postgres's code for the error. SQLAlchemy and Django raise their own from the driver's."""
    if error is None:
        return None
    return getattr(error, "sqlstate", None) or getattr(error, "pgcode", None) or sqlstate_of(error.__cause__)


def _is_instance(connection: object, module: str, name: str) -> bool:
    return (loaded := sys.modules.get(module)) is not None and isinstance(connection, getattr(loaded, name))


async def _asyncpg(connection: Any, query: str, args: Arguments) -> list[Any]:
    return list(await connection.fetch(query, *args))


def _psycopg(connection: Any, query: str, args: Arguments) -> list[Any]:
    from psycopg import Cursor, rows

    # Not connection.cursor(), whose class may take other placeholders. Nothing is prepared, for PgBouncer's sake.
    with Cursor(connection, row_factory=rows.dict_row) as cursor:
        _keep_offsets(cursor)
        return cursor.execute(*_with_percents(query, args), prepare=False).fetchall()


async def _psycopg_async(connection: Any, query: str, args: Arguments) -> list[Any]:
    from psycopg import AsyncCursor, rows

    async with AsyncCursor(connection, row_factory=rows.dict_row) as cursor:
        _keep_offsets(cursor)
        await cursor.execute(*_with_percents(query, args), prepare=False)
        return await cursor.fetchall()


def _psycopg2(connection: Any, query: str, args: Arguments) -> list[Any]:
    with connection.cursor(cursor_factory=sys.modules["psycopg2.extensions"].cursor) as cursor:
        return _rows_from(cursor, query, args)


def _django(connection: Any, query: str, args: Arguments) -> list[Any]:
    _refuse_unless_postgres(connection.vendor)
    with connection.cursor() as cursor:
        _keep_offsets(cursor.cursor)
        return _rows_from(cursor, query, args)


async def _django_async(connection: Any, query: str, args: Arguments) -> list[Any]:
    from asgiref.sync import sync_to_async

    # The one that async code gets is never opened. Its queries run on that of the thread of its sync code.
    if connection.connection is None:
        connections = sys.modules["django.db"].connections
        return await sync_to_async(lambda: _django(connections[connection.alias], query, args))()
    connection.inc_thread_sharing()  # Its own thread may be the one that runs this event loop.
    try:
        return await sync_to_async(_django)(connection, query, args)
    finally:
        connection.dec_thread_sharing()


def _sqlalchemy(connection: Any, query: str, args: Arguments) -> list[Any]:
    from sqlalchemy import exc, text

    # Through SQLAlchemy, not its driver: it begins its transaction only at its first statement.
    _refuse_unless_postgres(connection.dialect.name)
    named, values = _with_names(query, args, ":{}")
    try:
        return list(connection.execute(text(named), values).mappings())
    except exc.StatementError as error:
        error.hide_parameters = True  # They hold the job's fields.
        raise


def _sqlalchemy_session(session: Any, query: str, args: Arguments) -> list[Any]:
    return _sqlalchemy(session.connection(bind_arguments={"bind": _bind_for_writes(session)}), query, args)


def _bind_for_writes(session: Any) -> Any:
    """A session that routes takes our statements for reads, since each begins with SELECT."""
    from sqlalchemy import exc, table, update

    try:
        with as_if_flushing(session):
            return session.get_bind(mapper=None, clause=update(table("jobs")))
    except (exc.UnboundExecutionError, AssertionError):  # The second is ShardedSession's.
        if len(binds := set(getattr(session, "binds", {}).values())) == 1:
            return binds.pop()
    raise TypeError(
        "connection= got a session that has no default database. Say which one holds the jobs: pass "
        'session.connection(bind_arguments={"bind": engine}), and await that for an AsyncSession.'
    )


async def _sqlalchemy_async(connection: Any, query: str, args: Arguments) -> list[Any]:
    return list(await connection.run_sync(_sqlalchemy, query, args))


async def _sqlalchemy_async_session(session: Any, query: str, args: Arguments) -> list[Any]:
    return list(await session.run_sync(_sqlalchemy_session, query, args))


_DRIVERS = [
    ("psycopg", "Connection", Driver(blocking=_psycopg)),
    ("psycopg", "AsyncConnection", Driver(awaited=_psycopg_async)),
    ("psycopg2.extensions", "connection", Driver(blocking=_psycopg2)),
    ("django.db.backends.base.base", "BaseDatabaseWrapper", Driver(_django, _django_async)),
    ("sqlalchemy.engine", "Connection", Driver(blocking=_sqlalchemy)),
    ("sqlalchemy.orm", "Session", Driver(blocking=_sqlalchemy_session)),
    ("sqlalchemy.ext.asyncio", "AsyncConnection", Driver(awaited=_sqlalchemy_async)),
    ("sqlalchemy.ext.asyncio", "AsyncSession", Driver(awaited=_sqlalchemy_async_session)),
]


def _rows_from(cursor: Any, query: str, args: Arguments) -> list[Any]:
    cursor.execute(*_with_percents(query, args))
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def _keep_offsets(cursor: Any) -> None:
    """Django with USE_TZ off, for one, has its connection drop the offset from each instant."""
    if hasattr(cursor, "tzinfo_factory"):
        cursor.tzinfo_factory = timezone
    else:
        from psycopg.types.datetime import TimestamptzLoader

        cursor.adapters.register_loader("timestamptz", TimestamptzLoader)


def _with_percents(query: str, args: Arguments) -> tuple[str, dict[str, object]]:
    return _with_names(query.replace("%", "%%"), args, "%({})s")


def _with_names(query: str, args: Arguments, placeholder: str) -> tuple[str, dict[str, object]]:
    """A list goes as the text of an array, since users have their drivers send lists as JSON."""

    def named(match: re.Match[str]) -> str:
        name = placeholder.format(f"p{match[1]}")
        return f"(({name})::text)" if isinstance(args[int(match[1]) - 1], list) else f"({name})"

    values = {f"p{number}": as_array(arg) if isinstance(arg, list) else arg for number, arg in enumerate(args, 1)}
    return re.sub(r"\$(\d+)", named, query), values


def _refuse_unless_postgres(name: str) -> None:
    if name != "postgresql":
        raise TypeError(f"connection= leads to {name}, and jobs are kept in Postgres. Pass one to the app's database.")
