"""`elements jobs`."""

import click

from elements_cron.cli.jobs.check import check
from elements_cron.cli.jobs.finding import failures, list_jobs, show
from elements_cron.cli.jobs.steering import (
    cancel,
    cancel_all,
    dismiss,
    dismiss_all,
    pause,
    resume,
    retry,
    retry_all,
    run,
    run_all,
    signal,
    stop_timer,
)

_STEERING = [
    retry,
    retry_all,
    cancel,
    cancel_all,
    dismiss,
    dismiss_all,
    pause,
    resume,
    run,
    run_all,
    signal,
    stop_timer,
]


@click.group(commands=[list_jobs, failures, show, check, *_STEERING])
def jobs() -> None:
    """See and steer the app's jobs."""
