"""`elements jobs`."""

import click

from elements_cron.cli.jobs.check import check
from elements_cron.cli.jobs.finding import failures, list_jobs, show
from elements_cron.cli.jobs.steering import cancel, cancel_all, pause, resume, retry, retry_all, signal


@click.group(commands=[list_jobs, failures, show, check, retry, retry_all, cancel, cancel_all, pause, resume, signal])
def jobs() -> None:
    """See and steer the app's jobs."""
