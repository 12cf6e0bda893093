"""Running a statement on a connection of the user's, whichever library made it. None of them is imported unasked.

The user may have set row factories and JSON codecs. So a statement that comes here casts each parameter, passes and
returns JSON as text, and has its rows read by the columns' names.
"""

import re
import sys
from collections.abc import Awaitable, Callable, Sequence
from datetime import timezone
from typing import Any, NamedTuple

Arguments = Sequence[object]


class Driver(NamedTuple):
    """Each function takes the connection, a query with `$1`, `$2`... and the arguments, and gives the rows."""

    blocking: Callable[[Any, str, Arguments], list[Any]] | None = None
    awaited: Callable[[Any, str, Arguments], Awaitable[list[Any]]] | None = None


def driver_of(connection: object) -> Driver:
    for module, classes, driver in _DRIVERS:
        if (loaded := sys.modules.get(module)) and isinstance(connection, tuple(getattr(loaded, c) for c in classes)):
            return driver
    # By its methods, because asyncpg's pool hands out proxies.
    if hasattr(connection, "fetch") and hasattr(connection, "execute"):
        return Driver(awaited=_asyncpg)
    kind = f"{type(connection).__module__.partition('.')[0]} {type(connection).__name__}".removeprefix("builtins ")
    raise TypeError(
        "connection= takes an asyncpg connection, one of psycopg, psycopg2 or Django, or SQLAlchemy's Session, "
        f"Connection, AsyncSession or AsyncConnection, and got a {kind}. Pass the one that holds your transaction."
    )


def sqlstate_of(error: BaseException | None) -> str | None:
    """Postgres's code for the error. SQLAlchemy and Django raise their own from the driver's."""
    if error is None:
        return None
    return getattr(error, "sqlstate", None) or getattr(error, "pgcode", None) or sqlstate_of(error.__cause__)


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

    # Django has a connection for each thread, and this goes to the thread that the caller's sync code runs on.
    return await sync_to_async(_django)(connection, query, args)


def _sqlalchemy(connection: Any, query: str, args: Arguments) -> list[Any]:
    from sqlalchemy import text

    # Through SQLAlchemy, not its driver: it begins its transaction only at its first statement.
    _refuse_unless_postgres(connection.dialect.name)
    named, values = _with_names(query, args, ":{}")
    return list(connection.execute(text(named), values).mappings())


def _sqlalchemy_session(session: Any, query: str, args: Arguments) -> list[Any]:
    return _sqlalchemy(session.connection(), query, args)


async def _sqlalchemy_async(connection: Any, query: str, args: Arguments) -> list[Any]:
    return list(await connection.run_sync(_sqlalchemy, query, args))


async def _sqlalchemy_async_session(session: Any, query: str, args: Arguments) -> list[Any]:
    return await _sqlalchemy_async(await session.connection(), query, args)


_DRIVERS = [
    ("psycopg", ["Connection"], Driver(blocking=_psycopg)),
    ("psycopg", ["AsyncConnection"], Driver(awaited=_psycopg_async)),
    ("psycopg2.extensions", ["connection"], Driver(blocking=_psycopg2)),
    ("django.utils.connection", ["ConnectionProxy"], Driver(_django, _django_async)),
    ("django.db.backends.base.base", ["BaseDatabaseWrapper"], Driver(_django, _django_async)),
    ("sqlalchemy.engine", ["Connection"], Driver(blocking=_sqlalchemy)),
    ("sqlalchemy.orm", ["Session", "scoped_session"], Driver(blocking=_sqlalchemy_session)),
    ("sqlalchemy.ext.asyncio", ["AsyncConnection"], Driver(awaited=_sqlalchemy_async)),
    ("sqlalchemy.ext.asyncio", ["AsyncSession", "async_scoped_session"], Driver(awaited=_sqlalchemy_async_session)),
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

    values = {f"p{number}": _array(arg) if isinstance(arg, list) else arg for number, arg in enumerate(args, 1)}
    return re.sub(r"\$(\d+)", named, query), values


def _array(items: list[object]) -> str:
    quoted = ("null" if i is None else '"' + str(i).replace("\\", "\\\\").replace('"', '\\"') + '"' for i in items)
    return "{" + ",".join(quoted) + "}"


def _refuse_unless_postgres(name: str) -> None:
    if name != "postgresql":
        raise TypeError(f"connection= leads to {name}, and jobs are kept in Postgres. Pass one to the app's database.")
