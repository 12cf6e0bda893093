"""Importing the user's app from `module:attribute`."""

import sys
from pathlib import Path

from uvicorn.importer import ImportFromStringError, import_from_string

from elements_cron.app import Cron, cron_of
from elements_cron.errors import SetupError


def load_cron(target: str) -> Cron:
    sys.path.insert(0, str(Path.cwd()))
    try:
        found = import_from_string(target)
    except ImportFromStringError as error:
        raise SetupError(str(error)) from None
    if cron := cron_of(found):
        return cron
    raise SetupError(f"{target} has no Cron. Name an App, an app that a Cron is attached to, or the Cron itself.")
