"""Where one of the store's statements runs: on a connection of ours, or inside the user's transaction."""

import re
from datetime import datetime
from functools import cache
from typing import Any, Protocol

from elements_cron.store.connections.database import Database
from elements_cron.store.connections.statements import bind

_PARAMETER = re.compile(r"\$([a-z_]+)")


class Session(Protocol):
    async def fetch(self, template: str, /, *args: object) -> list[Any]: ...


async def fetch(session: Session, template: str, /, **values: object) -> list[Any]:
    """Runs a statement whose parameters have names, like `$job_id`."""
    numbered, names = _numbered(template)
    return await session.fetch(numbered, *[values[name] for name in names])


@cache
def _numbered(template: str) -> tuple[str, list[str]]:
    names = list(dict.fromkeys(_PARAMETER.findall(template)))
    return _PARAMETER.sub(lambda match: f"${names.index(match[1]) + 1}", template), names


class UserSession:
    """An asyncpg connection that the user's code has too, and so may be in the user's transaction."""

    def __init__(self, database: Database, connection: Any) -> None:
        self._database = database
        self._connection = connection

    async def fetch(self, template: str, /, *args: object) -> list[Any]:
        query, values = bind(template, self._database.schema, args)
        return list(await self._connection.fetch(query, *values))


async def read_clock(session: Session) -> datetime:
    now: datetime = (await session.fetch("select {schema}.clock() as now"))[0]["now"]
    return now


async def has_written(session: Session) -> bool:
    """In its open transaction. To lock a row is not to write."""
    query = """
        select 1 as found from pg_locks
        where pg_current_xact_id_if_assigned() is not null and pid = pg_backend_pid() and mode = 'RowExclusiveLock'
    """
    return bool(await session.fetch(query))


async def has_schema(session: Session) -> bool:
    return bool(await session.fetch("select 1 as found where to_regnamespace('{schema}') is not null"))
