"""Making the log visible under plain uvicorn, which configures only its own loggers, and after `dictConfig`."""

import logging
import re
import sys

# Control characters, those that reverse the direction of text, and lone surrogates, which can't be written.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

log = logging.getLogger("elements_cron")


class _NeverDisabledInPassing:
    """`dictConfig` and `fileConfig` disable each logger that they don't name. Alembic calls one at any time."""

    _disabled = False

    @property
    def disabled(self) -> bool:
        return self._disabled

    @disabled.setter
    def disabled(self, disabled: bool) -> None:
        if not disabled or sys._getframe(1).f_globals.get("__name__") != "logging.config":
            self._disabled = disabled


log.__class__ = type("Logger", (_NeverDisabledInPassing, type(log)), {})


def printable(text: str) -> str:
    """Escapes what a terminal would obey."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


class _UnlessConfigured(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if not logging.root.handlers and len(log.handlers) == 1:
            try:
                sys.stderr.write(f"{record.levelname + ':':<9} {printable(self.format(record))}\n")
            except Exception:
                self.handleError(record)  # A closed pipe must not end the ticker.


def show_unless_configured() -> None:
    if not log.hasHandlers():
        log.addHandler(_UnlessConfigured())
        log.setLevel(log.level or logging.INFO)
