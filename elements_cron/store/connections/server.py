"""What a new connection finds out about the server behind it, and about the defaults that its host has chosen."""

from datetime import datetime
from typing import NamedTuple, Self

import asyncpg

# However short the host's limits are, one of our statements may take this long.
OWN_LIMIT_MS = 60_000

_PROBE = """
    select pg_postmaster_start_time() as started, pg_backend_pid() as pid,
           current_setting('transaction_read_only')::boolean as read_only,
           current_setting('application_name') as application_name,
           current_setting('default_transaction_isolation') as isolation,
           current_setting('statement_timeout')::interval as statement_timeout,
           current_setting('lock_timeout')::interval as lock_timeout,
           coalesce(current_setting('idle_session_timeout', true), '0')::interval as idle_timeout
"""


class Server(NamedTuple):
    started: datetime  # Tells one server from another, even where both answer to one name.
    pooled: bool
    read_only: bool
    shows_names: bool  # Some poolers put a name of their own in place of application_name.
    strict: bool  # Its default isolation or timeouts would break our statements.
    statement_timeout: float  # In seconds, like the next, and 0 for none.
    idle_timeout: float

    @classmethod
    async def behind(cls, connection: asyncpg.Connection, application_name: str) -> Self:
        # Unnamed, since this may be a pooler's shared backend.
        (row,) = await (await connection.prepare(_PROBE, name="")).fetch()
        limits = [row[name].total_seconds() * 1000 for name in ("statement_timeout", "lock_timeout")]
        pooled = row["pid"] != connection.get_server_pid()  # A pooler makes up the backend's id.
        return cls(
            started=row["started"],
            pooled=pooled,
            read_only=row["read_only"],
            shows_names=application_name in row["application_name"],
            strict=row["isolation"] != "read committed" or any(0 < limit < OWN_LIMIT_MS for limit in limits),
            statement_timeout=row["statement_timeout"].total_seconds(),
            idle_timeout=0 if pooled else row["idle_timeout"].total_seconds(),
        )
