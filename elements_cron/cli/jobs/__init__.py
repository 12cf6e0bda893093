"""`elements jobs`."""

import click

from elements_cron.cli.jobs.check import check
from elements_cron.cli.jobs.finding import failures, list_jobs, show
from elements_cron.cli.jobs.steering import STEERING


@click.group(commands=[list_jobs, failures, show, check, *STEERING])
def jobs() -> None:
    """See and steer the app's jobs."""
