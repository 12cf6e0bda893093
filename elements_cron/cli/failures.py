"""Turning what the user can repair into a message and an exit code, with no traceback."""

from typing import Any

import asyncpg
import click

from elements_cron.errors import NotFound, SetupError, Unavailable
from elements_cron.runtime.logs import printable
from elements_cron.schedule import ScheduleError


class Failure(click.ClickException):
    """Exits with 1. click gives 2 to a command that is written wrong."""

    def __init__(self, message: object) -> None:
        super().__init__(printable(str(message)))


class _Unknown(Failure):
    exit_code = 3


class _Outage(Failure):
    exit_code = 4


class Explaining(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (SetupError, ScheduleError) as error:
            raise Failure(error) from None
        except NotFound as error:
            raise _Unknown(error) from None
        except Unavailable as error:
            advice = "Check that it is running, and the host and port in the URL."
            raise _Outage(f"{error}\n{advice}") from None


def refused_by_postgres(error: asyncpg.PostgresError, schema: str) -> Failure:
    said = error.as_dict()
    lines = [f"Postgres refused: {said.get('message', error)}"]
    if (query := getattr(error, "query", None)) and said.get("position"):
        lines += _pointing_at(query, int(said["position"]) - 1)
    lines += [said[part] for part in ("detail", "hint") if part in said]
    if isinstance(error, asyncpg.UndefinedTableError):
        lines.append(
            f"The app's own tables are written like {schema}.cron_runs and {schema}.jobs. "
            "They exist once it has started, or after `elements db migrate`."
        )
    if isinstance(error, asyncpg.InsufficientPrivilegeError):
        lines.append("Grant this role the right, or name another role with --database-url.")
    return Failure("\n".join(lines))


def _pointing_at(query: str, position: int) -> list[str]:
    before = query[:position].rpartition("\n")[2].replace("\t", " ")
    return [f"    {before}{query[position:].partition(chr(10))[0]}", f"    {' ' * len(before)}^"]
