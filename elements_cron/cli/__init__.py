"""The `elements` command."""

import click

from elements_cron.cli import cron, db, jobs, worker
from elements_cron.cli.failures import Explaining


@click.group(
    cls=Explaining,
    commands=[cron.cron, db.db, jobs.jobs, worker.worker],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="elements_cron", message="%(version)s")
def main() -> None:
    """Cron, jobs and durable timers on Postgres."""
