"""The code blocks of docs/handoff.md, so that the tests run what the page says."""

import re
import textwrap
from datetime import UTC, datetime

from tests.support.processes import REPOSITORY
from tests.support.waiting import eventually

TICK = datetime(2030, 1, 7, 2, tzinfo=UTC)
JUST_BEFORE = datetime(2030, 1, 7, 1, 59, tzinfo=UTC)

DIE_THE_FIRST_TIME = """
import os, pathlib
if not (died := pathlib.Path("died")).exists():
    died.write_text(tick.idempotency_key)
    os._exit(1)
"""


def block(heading, file_name):
    page = (REPOSITORY / "docs/handoff.md").read_text("utf-8")
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.search(rf"```python\n(# {file_name}\n.*?)```", section, re.DOTALL)[1]


def index(heading, then=""):
    """The block ends with its task, so `then` becomes that task's last lines."""
    return block(heading, "index.py") + textwrap.indent(then, "    ") + "\n"


def app_of(heading, then=""):
    namespace = {"__name__": "recipe"}
    exec(index(heading, then), namespace)
    return namespace["app"]


async def key_of_a_tick_that_outlived_its_replica(heading, processes, db):
    """Kills a real replica between its enqueue and its commit, and waits until another has run that tick."""
    source = index(heading, DIE_THE_FIRST_TIME).replace("every day at 2am", "every second")
    (processes.folder / "index.py").write_text(source)
    await processes.uvicorn("index:app", env={"ELEMENTS_LEASE": 2}).exited(60)
    survivor = processes.uvicorn("index:app", env={"ELEMENTS_LEASE": 2})
    rerun = """
        select 1 from elements.cron_runs as died join elements.cron_runs as again using (scheduled_at)
        where died.status = 'interrupted' and again.status = 'succeeded'
    """
    await eventually(lambda: db.fetch(rerun), 60, "the tick did not run again")
    survivor.terminate()
    return (processes.folder / "died").read_text()
