"""`elements db`: running SQL on the app's database, and migrating it."""

import asyncio

import click

from elements_cron.admin.documents.wording import counted
from elements_cron.cli.location import Location, located, opened
from elements_cron.cli.options import json_option
from elements_cron.cli.output import remark, say, show_change, show_json, show_table
from elements_cron.settings import Settings
from elements_cron.store import console, migrations
from elements_cron.store.splitting import split


@click.group(invoke_without_command=True, subcommand_metavar="[migrate]")
@click.option("-sql", "--sql", "script", metavar="SQL", help="Statements to run, as one transaction.")
@json_option
@located
def db(location: Location, script: str | None, as_json: bool) -> None:
    """Query the app's database, or migrate it.

    \b
    elements db -sql "select * from elements.cron_runs order by ran_at desc limit 20"
    """
    if click.get_current_context().invoked_subcommand:
        if script is not None or as_json:
            raise click.UsageError("migrate takes its options after its name: elements db migrate --sql")
        return
    if not (statements := split(script or "")):
        raise click.UsageError('There is no SQL to run. Write it like: elements db -sql "select now()"')
    results = asyncio.run(_execute(location.settings(), statements))
    for result in results:
        if not result.columns:
            (remark if as_json else say)(result.status)
        elif not as_json:
            show_table(result.columns, result.rows)
            remark(f"({counted(len(result.rows), 'row')})")
    if as_json:
        last = next((result for result in reversed(results) if result.columns), results[-1])
        show_json([dict(zip(last.columns, row, strict=True)) for row in last.rows])


@db.command()
@click.option("-sql", "--sql", "only_print", is_flag=True, help="Print the SQL instead. Needs no database.")
@json_option
@located
def migrate(location: Location, only_print: bool, as_json: bool) -> None:
    """Bring the app's schema up to date. It works even when the migrate setting is off."""
    settings = location.settings()
    report: dict[str, object] = {"schema": settings.schema}
    if only_print:
        text = migrations.script(settings.schema)
        report |= {"version": migrations.LATEST, "sql": text}
    else:
        found = asyncio.run(_migrate(settings))
        report |= {"version": max(found, migrations.LATEST), "previous_version": found}
        change = "was up to date already, at" if found >= migrations.LATEST else f"went from version {found} to"
        text = f'The schema "{settings.schema}" {change} version {report["version"]}.'
    show_change(as_json, text, **report)


async def _execute(settings: Settings, statements: list[str]) -> list[console.StatementResult]:
    async with opened(settings) as database:
        return await console.execute(database, statements)


async def _migrate(settings: Settings) -> int:
    async with opened(settings, create=True) as database:
        return await console.migrate(database)
