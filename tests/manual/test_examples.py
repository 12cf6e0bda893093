"""The manual's examples do what it says. tests/test_docs.py shows that they load, and runs those that are tests."""

import re
import shlex
import sys

import click
import httpx2
import pytest

from elements_cron.cli import main
from tests.support.processes import REPOSITORY, reserved_port
from tests.test_docs import PAGES, code_of

WITH_SCENARIOS = ("readme", "tasks", "jobs", "timers", "workflows", "retrying", "deploying", "migrating", "admin")


@pytest.mark.parametrize("page", [page for page in PAGES if page.stem.lower() in WITH_SCENARIOS], ids=lambda p: p.name)
async def test_the_examples_work(page, processes, database_url):
    (processes.folder / "example.py").write_text(code_of(page))
    command = [sys.executable, "-m", "tests.manual.scenarios", page.stem.lower()]
    assert await processes.start(command, env={"DATABASE_URL": database_url}).exited(90) == 0


async def test_a_worker_serves_its_metrics(processes, database_url):
    blocks = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs/monitoring.md").read_text(), re.DOTALL)
    recipe = next(block for block in blocks if "METRICS_PORT" in block)
    (processes.folder / "index.py").write_text(recipe.replace("int(port)", "int(port), '127.0.0.1'"))
    with reserved_port() as port:
        worker = processes.elements("worker", "index:app", env={"DATABASE_URL": database_url, "METRICS_PORT": port})
        await worker.logged("is ready", 60)
        assert "elements_runs_total" in httpx2.get(f"http://127.0.0.1:{port}", trust_env=False).text


def test_every_command_has_the_flags_that_the_manual_gives_it():
    lines = [
        line for page in PAGES for line in re.findall(r"(?:^ *|`)elements ([^`\n]+)", page.read_text(), re.MULTILINE)
    ]
    assert lines
    for line in lines:
        command, words = main, shlex.split(re.sub(r"[][]", " ", line), comments=True)
        while isinstance(command, click.Group) and words and not words[0].startswith("-"):
            command = command.get_command(click.Context(command), words.pop(0))
            assert command, line
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert {word for word in words if word.startswith("-")} <= flags, line
