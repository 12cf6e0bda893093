"""Finding the same database as the app, and opening it without creating or migrating anything."""

import asyncio
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import asyncpg
import click

from elements_cron.cli.failures import Failure, refused_by_postgres
from elements_cron.cli.target import default_target, load_target
from elements_cron.errors import SetupError
from elements_cron.runtime.runtime import Runtime
from elements_cron.settings import EMBEDDED, Settings
from elements_cron.store import console
from elements_cron.store.connections.choice import database_url
from elements_cron.store.connections.database import Database
from elements_cron.store.migrations import LATEST

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")


@dataclass
class Location:
    """What the command line says about where the database is."""

    app: str | None = None
    database_url: str | None = None
    schema: str | None = None

    def settings(self) -> Settings:
        # Given a URL and a schema, the app has nothing to add, and may not even import on this machine.
        target = self.app or (None if self.database_url and self.schema else default_target())
        with redirect_stdout(sys.stderr):  # What the app prints must not end up in our JSON.
            keywords = load_target(target).lifecycle.keywords if target else {}
        return Settings.load(keywords | ({"schema": self.schema} if self.schema else {})).at(self.database_url)

    def run(self, work: Callable[[Runtime], Awaitable[T]]) -> T:
        """Does `work` on a schema that is up to date."""

        async def connected() -> T:
            async with opened(settings) as database:
                _check_version(database, await console.version(database))
                async with Runtime(settings, database, []).opened() as runtime:
                    return await work(runtime)

        settings = self.settings()
        try:
            return asyncio.run(connected())
        except ValueError as error:  # How the controls and `cron.jobs` refuse.
            raise Failure(error) from None


def located(command: F) -> F:
    """Adds the options that fill the `Location`, and passes it first."""
    for option in (
        _option("--schema", "NAME", "The app's schema."),
        _option("--database-url", "URL", "The app's database."),
        _option("--app", "MODULE:APP", "Take settings from this app (index:app).", envvar="ELEMENTS_APP"),
    ):
        command = option(command)
    return click.make_pass_decorator(Location, ensure=True)(command)  # type: ignore[return-value]


def _option(flag: str, metavar: str, text: str, envvar: str | None = None) -> Callable[[F], F]:
    def keep(ctx: click.Context, parameter: click.Parameter, value: str | None) -> None:
        location, name = ctx.ensure_object(Location), str(parameter.name)
        if value is not None and not value.strip():
            # An unset shell variable must not fall back to some other database.
            raise click.BadParameter("it is empty. Give it a value, or leave it out.")
        setattr(location, name, getattr(location, name) or value)

    return click.option(flag, metavar=metavar, help=text, envvar=envvar, expose_value=False, callback=keep)


@asynccontextmanager
async def opened(settings: Settings, *, create: bool = False) -> AsyncIterator[Database]:
    if settings.database_url in (None, EMBEDDED) and _has_embedded_database():
        settings = replace(settings, database_url=EMBEDDED)
    elif settings.database_url is None:
        raise SetupError(
            "There is no database. Run this from the app's folder, name the app with --app module:app, "
            "or set DATABASE_URL."
        )
    elif settings.database_url == EMBEDDED and not create:
        raise SetupError(
            f"There is no embedded database in {Path.cwd()} yet. Start the app there, or run `elements db migrate`."
        )
    async with database_url(settings) as url:
        try:
            yield Database(url, settings.schema, migrate=None)
        except asyncpg.PostgresError as error:
            raise refused_by_postgres(error, settings.schema) from None


def _has_embedded_database() -> bool:
    if sys.platform == "win32":
        return False
    from elements_cron.store import embedded

    return embedded.exists(Path.cwd())


def _check_version(database: Database, found: int) -> None:
    if not found:
        raise SetupError(
            f'No app has used the schema "{database.schema}" at {database.url}. '
            "Name the right one with --app or --schema, or set it up with `elements db migrate`."
        )
    if found < LATEST:
        raise SetupError(
            f'The schema "{database.schema}" is at version {found}, and this release needs {LATEST}. '
            "Run `elements db migrate`."
        )
