"""Telling an outage from a mistake, and naming the cause of either."""

import ssl

import asyncpg

from elements_cron.errors import SetupError, Unavailable
from elements_cron.store.connections.url import DatabaseUrl

# What a connection raises when the primary, or the way to it, is gone.
OUTAGES = (
    OSError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.IdleInTransactionSessionTimeoutError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.exceptions.TargetServerAttributeNotMatched,
)
# What Postgres says of values that it will never take.
REJECTIONS = (
    asyncpg.DataError,
    asyncpg.IntegrityConstraintViolationError,
    asyncpg.ProgramLimitExceededError,
    asyncpg.RaiseError,
)
# What Postgres says of a VACUUM, or of a procedure that commits, inside a transaction.
REFUSES_A_TRANSACTION = (asyncpg.ActiveSQLTransactionError, asyncpg.InvalidTransactionTerminationError)

_PARAMETER = "Correct that parameter, or take it out. It is in the URL, its service or a variable such as PGOPTIONS."
_MISTAKES: dict[type[Exception], str] = {
    asyncpg.InvalidAuthorizationSpecificationError: "Check the user and the password in the URL, or database_password.",
    asyncpg.InvalidCatalogNameError: "Create that database, or correct its name in the URL.",
    asyncpg.InsufficientPrivilegeError: "Grant the role CONNECT on that database.",
    asyncpg.UndefinedObjectError: _PARAMETER,
    asyncpg.InvalidParameterValueError: _PARAMETER,
    asyncpg.PostgresSyntaxError: _PARAMETER,
    asyncpg.exceptions.ClientConfigurationError: "Correct that parameter of the URL.",
    ssl.SSLCertVerificationError: "Name the server's root certificate with ?sslrootcert=/path/to/it.",
}
# PgBouncer gives all of its refusals one error code, and asyncpg gives a refusal of TLS none.
_MISTAKES_IN_WORDS = {
    "authentication failed": _MISTAKES[asyncpg.InvalidAuthorizationSpecificationError],
    "no such user": _MISTAKES[asyncpg.InvalidAuthorizationSpecificationError],
    "no such database": _MISTAKES[asyncpg.InvalidCatalogNameError],
    "does not exist": _MISTAKES[asyncpg.InvalidCatalogNameError],
    "unsupported startup parameter": _PARAMETER,
    "rejected SSL upgrade": "Turn TLS on at the server, or take out sslmode, channel_binding or their PG* variables.",
}


class Obstructed(Unavailable):
    """An outage whose cause is known. The message names the setting."""


class Full(Obstructed):
    """No new connection is let in. Those that are open still work."""


def refusal(url: DatabaseUrl, error: Exception) -> Exception:
    """Why a connection could not be opened."""
    repairs = [repair for kind, repair in _MISTAKES.items() if isinstance(error, kind)]
    repairs += [repair for words, repair in _MISTAKES_IN_WORDS.items() if words in str(error)]
    if repairs:
        return SetupError(f"Can't use the database at {url}: {error}. {repairs[0]}")
    return outage(url, error)


def outage(url: DatabaseUrl, error: BaseException) -> Unavailable:
    if isinstance(error, Unavailable):
        return error
    if isinstance(error, asyncpg.ReadOnlySQLTransactionError):
        return read_only(url)
    if isinstance(error, asyncpg.TooManyConnectionsError) or "max_client_conn" in str(error):
        return Full(
            f"Postgres at {url} takes no more connections: {error}. Raise max_connections, the CONNECTION LIMIT of "
            "the role or database, or PgBouncer's max_client_conn; or lower the setting pool_size."
        )
    if "query_wait_timeout" in str(error):
        return no_backend(url)
    return Unavailable(f"Postgres at {url} is not answering: {str(error) or type(error).__name__}")


def read_only(url: DatabaseUrl) -> Obstructed:
    return Obstructed(
        f"Postgres at {url} is read-only: it is a standby, or default_transaction_read_only is on. "
        "Unless a failover is under way, point the URL, or its pooler, at the primary."
    )


def no_backend(url: DatabaseUrl) -> Obstructed:
    return Obstructed(
        f"Postgres at {url} lets us log in, and then answers nothing. A pooler does that when Postgres is away, or "
        "when transactions fill its pool: then raise PgBouncer's default_pool_size, or lower the setting pool_size."
    )
