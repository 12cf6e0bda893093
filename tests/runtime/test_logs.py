import io
import logging
import subprocess
import sys

import pytest

from elements_cron.runtime.logs import log, printable, show_unless_configured

INDEX = """
from elements_cron import App

app = App()

@app.cron("every second")
def broken():
    raise ValueError("\\x1b[2J no luck")
"""


@pytest.fixture
def unconfigured(monkeypatch):
    """Called from the test itself, since pytest adds its own handlers after the fixtures have run."""
    level = log.level

    def reset():
        monkeypatch.setattr(logging.root, "handlers", [])
        monkeypatch.setattr(log, "handlers", [])
        log.setLevel(logging.NOTSET)

    yield reset
    log.setLevel(level)


async def test_the_log_shows_under_plain_uvicorn(processes, database_url):
    (processes.folder / "index.py").write_text(INDEX)
    replica = processes.uvicorn("index:app", env={"DATABASE_URL": database_url})
    await replica.logged(r"ValueError: \x1b[2J no luck", 60)
    assert "ERROR:    Task 'broken'" in replica.output
    assert replica.output.count("is ticking") == 1


@pytest.mark.parametrize("logger", [logging.root, log], ids=["root", "ours"])
@pytest.mark.parametrize("early", [True, False], ids=["before start-up", "after start-up"])
def test_configured_logging_is_not_doubled(unconfigured, capsys, logger, early):
    unconfigured()
    if not early:
        show_unless_configured()
    logger.addHandler(logging.StreamHandler(sys.stderr))
    show_unless_configured()
    log.warning("once")
    assert capsys.readouterr().err == "once\n"


def test_the_users_level_is_kept(unconfigured, capsys):
    unconfigured()
    log.setLevel(logging.ERROR)
    show_unless_configured()
    log.warning("quiet")
    log.error("loud")
    assert capsys.readouterr().err == "ERROR:    loud\n"


def test_a_broken_pipe_does_not_reach_the_caller(unconfigured, monkeypatch):
    class Broken(io.StringIO):
        def write(self, _):
            raise BrokenPipeError

    unconfigured()
    show_unless_configured()
    monkeypatch.setattr(sys, "stderr", Broken())
    log.error("unheard")


def test_only_what_a_terminal_would_obey_is_escaped():
    assert printable("é 日本\t\n\r\x00\x9b\u202e\ud800") == "é 日本\t\n" + r"\r\x00\x9b\u202e\ud800"


CONFIGURING = """
import io, sys
from logging import getLogger
from logging.config import dictConfig, fileConfig
import elements_cron

def say(words):
    getLogger("elements_cron").error(words)

dictConfig({"version": 1})
say("with no handler")
handlers = {"console": {"class": "logging.StreamHandler"}}
dictConfig({"version": 1, "handlers": handlers, "root": {"handlers": ["console"]}})
say("after dictConfig")
fileConfig(io.StringIO(sys.argv[1]))
say("after fileConfig")
getLogger("elements_cron").disabled = True
say("turned off by hand")
dictConfig({"version": 1, "loggers": {"elements_cron": {"level": "CRITICAL"}}})
say("turned off by name")
"""
INI = """
[loggers]
keys = root
[logger_root]
level = WARN
handlers = console
[handlers]
keys = console
[handler_console]
class = StreamHandler
[formatters]
keys =
"""


def test_only_a_configuration_that_names_our_logger_silences_it():
    ran = subprocess.run([sys.executable, "-c", CONFIGURING, INI], capture_output=True, text=True)
    assert ran.stderr.splitlines() == ["with no handler", "after dictConfig", "after fileConfig"]
