"""docs/tutorial.md as its reader would follow it: its two files, its requests, its test and the page's button."""

import re
import shlex
import sys

import httpx2
import pytest

from tests.support.processes import REPOSITORY
from tests.support.waiting import eventually
from tests.test_docs import code_of

TUTORIAL = REPOSITORY / "docs/tutorial.md"


@pytest.fixture(autouse=True)
def files(processes):
    app, test = code_of(TUTORIAL).split("# test_index.py\n")
    (processes.folder / "index.py").write_text(app)
    (processes.folder / "test_index.py").write_text(test)


async def test_its_test_passes(processes, database_url):
    [command] = re.findall(r"^pytest .*", TUTORIAL.read_text(), re.MULTILINE)
    process = processes.start([sys.executable, "-m", *shlex.split(command)], env={"DATABASE_URL": database_url})
    assert await process.exited(90) == 0


async def test_the_failed_job_is_retried_from_the_page_and_opens_no_second_account(processes, database_url):
    greet, sign_up = re.findall(r"^curl -X POST http://127.0.0.1:8000(.*)", TUTORIAL.read_text(), re.MULTILINE)
    server = await processes.uvicorn("index:app", env={"ELEMENTS_DEV": 1, "DATABASE_URL": database_url}).ready(60)
    async with httpx2.AsyncClient(base_url=server.url, trust_env=False, timeout=30) as client:
        await client.post(greet)
        await server.logged("hello, ada")
        (outage := processes.folder / "mail-is-down").touch()
        job = f"/_elements/cron/jobs/{(await client.post(sign_up)).json()['job']}"

        async def state_is(state):
            return (await client.get(job)).json()["job"]["state"] == state

        await eventually(lambda: state_is("failed"), 30, "the job did not fail")
        assert len((await client.get(job)).json()["errors"]) == 3
        page = (await client.get("/_elements/cron", headers={"Accept": "text/html"})).text
        assert "The mail server is down." in page
        assert re.search(r">\s*Retry\s*<", page)

        outage.unlink()
        await client.post(f"{job}/retry")
        await eventually(lambda: state_is("waiting"), 30, "the job did not reach its wait")
    assert "sent a welcome to ada" in server.output
    assert server.output.count("opened an account for ada") == 1
    await server.logged("tick 2")
