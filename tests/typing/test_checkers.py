"""Mypy and pyright read a user's code, with the package as it is installed."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from elements_cron.agents.options import AgentKeywords, AgentOptions
from elements_cron.jobs.declaring.options import JobOptions
from elements_cron.jobs.declaring.typed import JobKeywords
from tests.support.processes import REPOSITORY

SHOP = Path(__file__).with_name("shop.py")
MYPY = ["mypy", "--strict"]
CHECKERS = {"mypy": MYPY, "pyright": ["pyright", "--pythonpath", sys.executable]}

# Only the plugin knows a default that is given by position.
FOR_THE_PLUGIN = """
from pydantic import Field

from elements_cron import Job

class Page(Job):
    number: int
    size: int = Field(3)

Page(number=1)
Page(size=1)  # wrong
"""
PLUGIN_CONFIG = """
[mypy]
plugins = pydantic.mypy
always_false = CHECK_JOB_KEYWORDS
# The plugin has no need of these, and reading them would take most of the test's time.
[mypy-django.*,fastapi.*,holidays.*,icalendar.*,lark.*,opentelemetry.*,psycopg.*,rich.*,sentry_sdk.*,sqlalchemy.*]
follow_imports = skip
"""

pytestmark = pytest.mark.timeout(300)


def assert_objects_where_marked(command, path, monkeypatch):
    monkeypatch.setenv("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1")  # Or it asks PyPI whether there is a newer one.
    result = subprocess.run([sys.executable, "-m", *command, path], cwd=REPOSITORY, capture_output=True, text=True)
    objections = {int(line) for line in re.findall(rf"{path.name}:(\d+)(?::\d+ -|:) error", result.stdout)}
    marked = {number for number, line in enumerate(path.read_text().splitlines(), 1) if line.endswith("# wrong")}
    assert objections == marked, result.stdout + result.stderr


@pytest.mark.parametrize("checker", CHECKERS)
def test_a_checker_finds_the_mistakes_and_nothing_else(checker, monkeypatch):
    assert_objects_where_marked(CHECKERS[checker], SHOP, monkeypatch)


def test_pydantics_plugin_can_be_left_in_charge(tmp_path, monkeypatch):
    (tmp_path / "mypy.ini").write_text(PLUGIN_CONFIG)
    (tmp_path / "pages.py").write_text(FOR_THE_PLUGIN)
    command = [*MYPY, "--config-file", tmp_path / "mypy.ini", "--cache-dir", REPOSITORY / ".mypy_cache" / "plugin"]
    assert_objects_where_marked(command, tmp_path / "pages.py", monkeypatch)


def test_the_checkers_know_every_keyword():
    assert set(JobOptions.__slots__) <= JobKeywords.__optional_keys__
    assert set(AgentOptions.__slots__) <= AgentKeywords.__optional_keys__
