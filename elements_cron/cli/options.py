"""The options that several commands share."""

import click

from elements_cron.jobs.directory import LARGEST_ID, LONGEST_LIST

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
limit_option = click.option(
    "--limit", type=click.IntRange(1, LONGEST_LIST), default=20, metavar="N", help="How many to show (20)."
)
before_option = click.option(
    "--before", type=click.IntRange(0, LARGEST_ID), metavar="ID", help="For the next page: the last id shown."
)
