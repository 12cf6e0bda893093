"""docs/fastapi.md as its reader would run it. tests/test_docs.py runs the test that it ends with."""

import json
import os
import re
import sys
from pathlib import Path

import asyncpg
from playwright.async_api import expect

from tests.support.browser import chromium
from tests.support.processes import REPOSITORY
from tests.test_docs import code_of

GUIDE = REPOSITORY / "docs/fastapi.md"
ADDED = """
from elements_cron import JobFailed

class Picky(Warehouse):
    async def upload(self, owner, order_id, cents):
        if cents < 0:
            raise JobFailed("no refunds")

api.dependency_overrides[Warehouse] = Picky

@api.get("/url")
async def url():
    return cron.database_url
"""


async def test_the_bar_fills_on_the_embedded_database_and_a_failure_is_logged_with_its_tenant(processes):
    (processes.folder / "index.py").write_text(code_of(GUIDE) + ADDED)
    server = processes.uvicorn("index:api", env={"ELEMENTS_DEV": 1})
    async with chromium() as browser:
        page = await browser.new_page(base_url=(await server.ready(60)).url)
        db = await asyncpg.connect(await (await page.request.get("/url")).json())
        await page.goto("/")
        for cents, state in ((100, "succeeded"), (-100, "failed")):
            await db.execute("insert into orders (tenant, cents) values ('demo', $1), ('other', 1)", cents)
            await page.get_by_role("button").click()
            await expect(page.locator("output")).to_have_text(state, timeout=30_000)
            await expect(page.locator("li")).to_have_text(["Order 1 is exported."])
        await expect(page.locator("progress")).to_have_js_property("value", 0.5)
        assert (await page.request.get("/exports/1/events", headers={"Cookie": "tenant=other"})).status == 404
        await db.close()
    server.terminate()
    await server.exited()
    [record] = [json.loads(line) for line in server.output.splitlines() if "no refunds" in line]
    assert (record["tenant"], record["name"], record["id"]) == ("demo", "Export", 2)
    assert "in upload" in record["exception"]


async def test_the_worker_is_reloaded_when_a_file_changes(processes, database_url):
    (index := processes.folder / "index.py").write_text(code_of(GUIDE))
    [command] = re.findall(r"^.* watchfiles .*", GUIDE.read_text(), re.MULTILINE)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    watcher = processes.start(["sh", "-c", command], {"DATABASE_URL": database_url, "PATH": path})
    await watcher.logged("is ready (jobs: Export;", 60)
    index.write_text(code_of(GUIDE).replace("class Export(Job)", "class Export(Job, name='Edited')"))
    await watcher.logged("is ready (jobs: Edited;", 60)
    assert "is stopping" in watcher.output
