"""Opening connections: finding the primary among the URL's hosts, noticing a pooler, and migrating."""

import asyncio
from datetime import datetime
from typing import Any, Protocol

import asyncpg

from elements_cron.errors import SetupError, Unavailable
from elements_cron.store import migrations
from elements_cron.store.connections import failures
from elements_cron.store.connections.connection import Connection
from elements_cron.store.connections.failures import OUTAGES
from elements_cron.store.connections.server import Server
from elements_cron.store.connections.url import Address, DatabaseUrl

CONNECT_TIMEOUT = 5.0
_SHORTEST_CONNECT_TIMEOUT = 2.0


class KeptLink(Protocol):
    """What the database and its links need of each other. Any thread may use these."""

    @property
    def trouble(self) -> str | None: ...

    def follow_primary(self) -> None: ...

    def lend(self, template: str, args: tuple[object, ...]) -> "asyncio.Future[list[Any]] | None": ...


class Database:
    """One app's schema in one database. With `migrate=None` the schema is not looked at."""

    def __init__(self, url: DatabaseUrl, schema: str, *, migrate: bool | None) -> None:
        self.url = url
        self.schema = schema
        self.pooled = url.pooled
        self.primary: datetime | None = None  # The last server that took writes, known by when it was started.
        self.links: set[KeptLink] = set()  # Other threads change it, so loop over a copy.
        self.salt = ""  # This install's own, once a connection has checked the schema.
        self._addresses = url.addresses
        self._last_seen: Server | None = None
        self._migrate = migrate
        self._migrator = migrations.Migrator(schema, lambda: Database(url, schema, migrate=None).connect())
        self._checked = migrate is None

    def query(self, template: str) -> str:
        return migrations.in_schema(template, self.schema)

    def troubles(self) -> list[str]:
        """What stands between this process and Postgres now."""
        return sorted({trouble for link in self.links.copy() if (trouble := link.trouble)})

    def unavailable(self, error: BaseException) -> Unavailable:
        return failures.outage(self.url, error)

    def look_again(self) -> None:
        """The next connection takes nothing about the server for granted."""
        self._last_seen = None

    async def connect(self, *, label: str = "", may_queue: bool = False, **options: Any) -> Connection:
        """Raises `SetupError` for what waiting will not cure, and `Unavailable` for the rest.

        With `may_queue` it does not wait for one of a pooler's backends, since its statements will.
        """
        options.setdefault("connection_class", Connection)
        name = f"{self.url.application_name} {label}".strip()
        known = self._last_seen if may_queue and self.pooled else None
        connection = await self._choose(name, known, options)
        if connection.server is not known:
            self._learn(connection.server)
        connection.primary, connection.needs_transaction = self.primary, connection.server.strict
        try:
            if not self._checked:
                await self._check_schema(connection)
                self._checked = True
        except BaseException as error:
            connection.terminate()
            if isinstance(error, OUTAGES):
                raise self.unavailable(error) from None
            raise
        return connection

    def _learn(self, server: Server) -> None:
        self._last_seen = server
        if not server.read_only and server.started != self.primary:
            self.primary = server.started
            for link in self.links.copy():
                link.follow_primary()

    async def _choose(self, name: str, known: Server | None, options: dict[str, Any]) -> Connection:
        """The first host that takes writes. Failing that, one to read from, unless it may lag behind the primary."""
        readable: list[Connection] = []
        errors: list[Exception] = []
        try:
            for address in self._addresses:
                try:
                    connection = await self._open(address, name, known, options)
                except (*OUTAGES, asyncpg.PostgresError) as error:
                    errors.append(failures.refusal(self.url, error))
                    known = None
                    continue
                if not connection.server.read_only:
                    self._addresses = (address, *(other for other in self.url.addresses if other != address))
                    return connection
                readable.append(connection)
                errors.append(failures.read_only(self.url))
                known = None
            if readable and self.primary in (None, readable[0].server.started):
                return readable.pop(0)
        finally:
            for connection in readable:
                connection.terminate()
        raise max(errors, key=lambda error: (isinstance(error, SetupError), isinstance(error, failures.Obstructed)))

    async def _open(self, address: Address, name: str, known: Server | None, options: dict[str, Any]) -> Connection:
        pooled, timeout = self.pooled, max(CONNECT_TIMEOUT / len(self._addresses), _SHORTEST_CONNECT_TIMEOUT)
        own: dict[str, Any] = {"server_settings": options.get("server_settings", {}) | {"application_name": name}}
        if pooled:
            own["statement_cache_size"] = 0
        if self.url.password:
            own["password"] = await self.url.password()
        connection: Connection = await asyncpg.connect(
            self.url.dsn, host=address.host, port=address.port, timeout=timeout, **(options | own)
        )
        connection.pooled, connection.name = True, name  # The first statement finds out if there is a pooler.
        try:
            connection.server = known or await asyncio.wait_for(Server.behind(connection, name), timeout)
        except BaseException as error:
            connection.terminate()
            if isinstance(error, TimeoutError):
                raise failures.no_backend(self.url) from None
            raise
        if connection.server.pooled and not pooled:
            connection.terminate()
            self.pooled = True
            return await self._open(address, name, connection.server, options)
        connection.pooled = pooled
        return connection

    async def _check_schema(self, connection: Connection) -> None:
        if (encoding := connection.get_settings().server_encoding) not in ("UTF8", "SQL_ASCII"):
            raise SetupError(
                f"The database at {self.url} is encoded in {encoding}, which can't hold every name and "
                "traceback. Use a database made with ENCODING 'UTF8'."
            )
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT):
                found = await migrations.version(connection, self.schema)
            if found < migrations.LATEST:
                await self._upgrade(connection, found)
            self.salt = await connection.fetchval(
                self.query("select salt from {schema}.install"), timeout=CONNECT_TIMEOUT
            )
        except asyncpg.SyntaxOrAccessError as error:
            raise SetupError(
                f'Can\'t set up the schema "{self.schema}" at {self.url}: {error}. Run `elements db migrate` as '
                "a role that may create tables and grant this role the use of them, or choose another schema."
            ) from None

    async def _upgrade(self, connection: Connection, found: int) -> None:
        if connection.server.read_only:
            raise failures.read_only(self.url)
        if not self._migrate:
            raise SetupError(
                f'The schema "{self.schema}" is at version {found}, this release needs {migrations.LATEST}, '
                "and the setting migrate is off. Run `elements db migrate` as a role that may create tables."
            )
        await self._migrator.migrate(connection, found)
