"""Making the log visible under plain uvicorn, which configures only its own loggers."""

import logging
import re
import sys

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

log = logging.getLogger("elements_cron")


def printable(text: str) -> str:
    """Escapes what a terminal would obey."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


class _UnlessConfigured(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if not logging.root.handlers and len(log.handlers) == 1:
            sys.stderr.write(f"{record.levelname + ':':<9} {printable(self.format(record))}\n")


def show_unless_configured() -> None:
    if not log.hasHandlers():
        log.addHandler(_UnlessConfigured())
        log.setLevel(log.level or logging.INFO)
