"""The options that several commands share, and who gives them."""

import getpass
import os
import socket

import click

from elements_cron.jobs.finding.directory import LONGEST_LIST
from elements_cron.store.jobs.search import LARGEST_ID

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
limit_option = click.option(
    "--limit", type=click.IntRange(1, LONGEST_LIST), default=20, metavar="N", help="How many to show (20)."
)
before_option = click.option(
    "--before", type=click.IntRange(0, LARGEST_ID), metavar="ID", help="For the next page: the last id shown."
)
note_option = click.option("--note", help="Why. It is kept with who asked.")


def who() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user that has no name.
        user = str(os.getuid())
    return f"{user}@{socket.gethostname()}"
