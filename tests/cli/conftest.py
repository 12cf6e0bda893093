import importlib
import json
import sys
from textwrap import dedent

import pytest
from click.testing import CliRunner

from elements_cron.cli import main
from elements_cron.jobs.declaring.registry import JOB_CLASSES


class Shell:
    """The `elements` command, in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, source, name="index.py"):
        (self.folder / name).write_text(dedent(source))
        sys.modules.pop(name.removesuffix(".py"), None)
        importlib.invalidate_caches()

    def __call__(self, *args, exit_code=0):
        result = CliRunner().invoke(main, [str(arg) for arg in args], prog_name="elements", catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result

    def json(self, *args):
        return json.loads(self(*args, "--json").stdout)

    def refusal(self, *args, exit_code=1):
        result = self(*args, exit_code=exit_code)
        assert result.stdout == ""
        return result.stderr

    def rows(self, query):
        return self.json("db", "-sql", query)


@pytest.fixture
def elements(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    classes = dict(JOB_CLASSES)
    yield Shell(tmp_path)
    for file in tmp_path.glob("*.py"):
        sys.modules.pop(file.stem, None)
    JOB_CLASSES.clear()
    JOB_CLASSES.update(classes)


@pytest.fixture
def empty_database(database_url, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", database_url)
    return database_url
