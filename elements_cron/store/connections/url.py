"""Database URLs as hosts hand them out, rewritten into what asyncpg accepts."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Self
from urllib.parse import parse_qsl, quote, unquote, urlencode

from elements_cron.errors import SetupError
from elements_cron.settings import SWITCH
from elements_cron.store.connections import tls
from elements_cron.store.connections.defaults import defaults_for

_EXAMPLE = "postgresql://user:password@host:5432/database"
_URL = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+_.-]*)://(?:(?P<login>[^@/?]*)@)?(?P<hosts>[^/?]*)"
    r"(?P<path>[^?]*)(?:\?(?P<query>.*))?",
    re.IGNORECASE | re.DOTALL,
)
_HOST = re.compile(r"(?P<name>\[[\w:.%]+\]|[\w.%-]*)(?::(?P<port>.*))?")
_BARE_IPV6 = re.compile(r"[0-9a-f]*(:[0-9a-f.]*){2,}(%\w+)?", re.IGNORECASE)
_SAFE_TO_SHOW = ("host", "port", "sslmode")
_MAY_HOLD_AT_SIGN = re.compile(r"user|password|passfile|host|options|application_name|ssl\w+")
# Postgres keeps 63 bytes of application_name, and the pool's label and PgBouncer's suffix must fit too.
_LONGEST_NAME = 24

# asyncpg sends each parameter that it doesn't know to the server, which refuses the connection.
# So these are dropped, but no others: a misspelt `sslmode` must fail, not pass unnoticed.
_FOR_OTHER_CLIENTS = {
    # libpq
    *("connect_timeout", "fallback_application_name", "load_balance_hosts"),
    *("keepalives", "keepalives_count", "keepalives_idle", "keepalives_interval", "tcp_user_timeout"),
    *("sslcompression", "sslsni"),
    # Prisma
    *("connection_limit", "max_connection_lifetime", "max_idle_connection_lifetime", "pool_timeout"),
    *("schema", "socket_timeout", "statement_cache_size"),
    # Supabase, SQLAlchemy and node-postgres
    *("supa", "workaround", "async_fallback", "prepared_statement_cache_size", "uselibpqcompat"),
}
_READ_ALREADY = {"service", "servicefile"}


class Address(NamedTuple):
    """None leaves it to asyncpg, which looks at the PG* variables and the usual places."""

    host: str | None
    port: int | None


@dataclass(frozen=True)
class DatabaseUrl:
    """`dsn` is for asyncpg, `shown` is safe to log, and `pooled` says that PgBouncer is in between.

    `ignored` names the harmless parameters that were dropped, and `warnings` tells of those that asked for security.
    """

    dsn: str = field(repr=False)
    shown: str
    addresses: tuple[Address, ...]
    application_name: str
    pooled: bool
    ignored: tuple[str, ...]
    warnings: tuple[str, ...]
    password: Callable[[], Awaitable[str]] | None = field(default=None, repr=False)  # It wins over that of `dsn`.

    @classmethod
    def parse(cls, text: str, *, is_whole: bool = False) -> Self:
        """Raises `SetupError`, which quotes only the scheme: in a broken URL any part may be the password.

        Unless it `is_whole`, a service and the PG* variables fill in what it leaves out.
        """
        parts = _split(text)
        query = _parameters(parts["query"], for_sqlalchemy="+" in parts["scheme"])
        given: dict[str, str] = {}
        for source in (*([] if is_whole else defaults_for(query)), _before_query(parts), query):  # The last wins.
            given |= tls.in_libpq_words(_with_ports_apart(source))
        parameters = {name: value for name, value in given.items() if name not in _FOR_OTHER_CLIENTS | _READ_ALREADY}
        user, password, database = (quote(parameters.pop(name, ""), safe="") for name in ("user", "password", "dbname"))
        path = f"/{database}" if database else ""
        pooled = _take_pooled(parameters)
        warnings = tls.adapt(parameters)
        addresses = _take_addresses(parameters)
        hosts = _write_hosts(addresses, parameters)
        name = re.sub(r"[^ -~]", "?", parameters.get("application_name", "elements_cron"))[:_LONGEST_NAME]

        def written(login: str, query: dict[str, str]) -> str:
            address = f"postgresql://{login}{'@' if login else ''}{hosts}{path}"
            return f"{address}?{urlencode(query, safe='/', quote_via=quote)}" if query else address

        return cls(
            dsn=written(f"{user}:{password}" if password else user, parameters),
            shown=written(user, {name: value for name, value in parameters.items() if name in _SAFE_TO_SHOW}),
            addresses=addresses,
            application_name=name,
            pooled=pooled,
            ignored=tuple(sorted(given.keys() & _FOR_OTHER_CLIENTS)),
            warnings=tuple(warnings),
        )

    def __str__(self) -> str:
        return self.shown


def _split(text: str) -> dict[str, str]:
    text = text.strip()
    if text[:1] in ("'", '"') and text.endswith(text[0]):
        text = text[1:-1].strip()
    match = _URL.fullmatch(text)
    if not match:
        raise SetupError(f'The database URL does not start with "postgresql://". Write it like {_EXAMPLE}')
    parts = match.groupdict(default="")
    if parts["scheme"].lower().partition("+")[0] not in ("postgres", "postgresql"):
        raise SetupError(
            f'The database URL starts with "{parts["scheme"]}://", but only Postgres is supported. '
            f"Write it like {_EXAMPLE}"
        )
    if not text.isprintable():
        raise SetupError("The database URL holds a line break or a control character. Write it on one line.")
    if "#" in text or "@" in parts["hosts"] + parts["path"]:
        raise _unescaped()
    return parts


def _unescaped() -> SetupError:
    return SetupError(
        "The database URL has an unescaped character, most likely in the password. "
        'Write "@" as %40, "/" as %2F, "?" as %3F, "#" as %23 and "%" as %25.'
    )


def _before_query(parts: dict[str, str]) -> dict[str, str]:
    """The login, the hosts and the database, as the parameters that could say the same."""
    user, _, password = parts["login"].partition(":")
    if password == "[YOUR-PASSWORD]":
        raise SetupError("The database URL still has a placeholder for its password. Put in the real one.")
    if "\ufffd" in unquote(parts["login"]):
        raise _unescaped()
    hosts, ports = _split_hosts(parts["hosts"])
    written = {"user": user, "password": password, "host": hosts, "port": ports, "dbname": parts["path"][1:]}
    return {name: unquote(value) for name, value in written.items() if value}


def _parameters(query: str, *, for_sqlalchemy: bool) -> dict[str, str]:
    """To SQLAlchemy "+" is a space, and to libpq a plus."""
    parameters: dict[str, str] = {}
    for name, value in parse_qsl(query if for_sqlalchemy else query.replace("+", "%2B"), keep_blank_values=True):
        # An unescaped "?" in the password makes a query of the rest of it and the host.
        if "@" in name + value and not _MAY_HOLD_AT_SIGN.fullmatch(name):
            raise _unescaped()
        if name == "options":  # Form encoding writes "-c+a=1+-c+b=2", where a plus can mean nothing else.
            value = re.sub(r"(?<=-c)\+|\+(?=-[c-])", " ", value)
        if name == "host" and name in parameters:  # SQLAlchemy's way to name several.
            value = f"{parameters[name]},{value}"
        if value:
            parameters[name] = value
    return parameters


def _with_ports_apart(parameters: dict[str, str]) -> dict[str, str]:
    """SQLAlchemy and asyncpg take host=a:5432."""
    if "host" not in parameters:
        return parameters
    items = [f"[{item}]" if _BARE_IPV6.fullmatch(item) else item for item in parameters["host"].split(",")]
    hosts, ports = _split_hosts(",".join(items))
    return ({"port": ports} if ports else {}) | parameters | {"host": hosts}


def _take_addresses(parameters: dict[str, str]) -> tuple[Address, ...]:
    """As in libpq, one port serves every host."""
    hosts, ports = parameters.pop("host", "").split(","), parameters.pop("port", "").split(",")
    if "hostaddr" in parameters:
        hosts = _in_place_of(hosts, parameters.pop("hostaddr").split(","), parameters.get("sslmode"))
    if not all(re.fullmatch(r"[0-9]{1,5}", port) and 0 < int(port) < 65536 for port in ports if port):
        raise SetupError(f"The database URL's port is not a number from 1 to 65535. Write it like {_EXAMPLE}")
    if len(ports) == 1 or not any(ports):
        ports = ports[:1] * len(hosts)
    if len(ports) != len(hosts):
        raise SetupError(
            f"The database URL has {len(ports)} ports for {len(hosts)} hosts. Give one port, or one for each host."
        )
    return tuple(Address(host or None, int(port) if port else None) for host, port in zip(hosts, ports, strict=True))


def _split_hosts(text: str) -> tuple[str, str]:
    """From "a:1,b:2" to "a,b" and "1,2"."""
    hosts, ports = [], []
    for item in text.split(","):
        if item.startswith("/"):
            host, port = item, ""
        elif match := _HOST.fullmatch(item):
            host, port = match["name"].strip("[]"), match["port"] or ""
        else:
            raise SetupError(f"The database URL's host is not a name or an address. Write it like {_EXAMPLE}")
        hosts.append(host)
        ports.append(port)
    return ",".join(hosts), ",".join(ports) if any(ports) else ""


def _in_place_of(hosts: list[str], numeric: list[str], sslmode: str | None) -> list[str]:
    if not any(hosts):
        return numeric
    if len(numeric) != len(hosts):
        raise SetupError("The database URL's hostaddr must have one address for each host. Add them, or take it out.")
    if sslmode == "verify-full" and numeric != hosts:
        raise SetupError(
            "The database URL has hostaddr and sslmode=verify-full, but asyncpg can check a certificate only "
            "against the host that it connects to. Take hostaddr out, and map the name in /etc/hosts if you must."
        )
    return [address or host for address, host in zip(numeric, hosts, strict=True)]


def _write_hosts(addresses: tuple[Address, ...], parameters: dict[str, str]) -> str:
    """The part of the URL after the login. A socket's folder goes into `parameters` instead, to be legible."""
    host, port = addresses[0]
    if len(addresses) == 1 and (not host or host.startswith("/")):
        parameters |= {name: str(value) for name, value in (("host", host), ("port", port)) if value}
        return ""
    return ",".join(
        (f"[{host}]" if ":" in host else quote(host, safe="")) + (f":{port}" if port else "")
        for host, port in addresses
        if host
    )


def _take_pooled(parameters: dict[str, str]) -> bool:
    pooled = SWITCH.get(parameters.pop("pgbouncer", "false").lower())
    if pooled is None:
        raise SetupError('The database URL\'s "pgbouncer" is neither true nor false. Write ?pgbouncer=true.')
    return pooled
