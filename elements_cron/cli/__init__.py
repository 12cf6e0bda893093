"""The `elements` command."""

import click

from elements_cron.cli.failures import Explaining
from elements_cron.cli.worker import worker


@click.group(cls=Explaining, commands=[worker], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="elements_cron", message="%(version)s")
def main() -> None:
    """Cron, jobs and durable timers on Postgres."""
