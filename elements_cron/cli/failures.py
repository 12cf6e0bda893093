"""Turning what the user can repair into a message and an exit code, with no traceback."""

from typing import Any

import click

from elements_cron.errors import SetupError
from elements_cron.runtime.logs import printable


class Failure(click.ClickException):
    def __init__(self, message: object) -> None:
        super().__init__(printable(str(message)))


class Explaining(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SetupError as error:
            raise Failure(error) from None
