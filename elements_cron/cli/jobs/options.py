"""The options that say which jobs a command means."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from elements_cron.store.jobs.phases import STATES

F = TypeVar("F", bound=Callable[..., Any])

id_argument = click.argument("job_id", metavar="ID", type=int)
since_option = click.option("--since", metavar="WHEN", help='Like "2h", "yesterday" or "2025-01-31 02:00Z".')


def filter_options(command: F) -> F:
    for option in (
        click.option("--until", metavar="WHEN", help="Both go by when a job finished, or else when it was enqueued."),
        since_option,
        click.option("--error", metavar="KIND", help="Only errors of this kind, as `jobs failures` prints it."),
        click.option("--search", "-q", metavar="TEXT", help="An id, or part of a key, name, field, reason or error."),
        click.option("--parent", metavar="ID", type=int, help="Only the children of this job."),
        click.option("--queue", help="Only jobs in this queue."),
        click.option("--key", help="Only jobs scheduled with this key."),
        click.option("--state", type=click.Choice(STATES, case_sensitive=False)),
        click.argument("name", required=False),
    ):
        command = option(command)
    return command
