"""An app under uvicorn, and headless Chromium to look at its admin page."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

import asyncpg
from playwright.async_api import expect

from tests.support.browser import chromium
from tests.support.processes import Processes

LOGIN = {"username": "ops", "password": "token"}
FITS = "document.documentElement.scrollWidth <= document.documentElement.clientWidth"
WIDE_FONT = "document.body.style.cssText = 'font-family: monospace; letter-spacing: 0.15em'"


@asynccontextmanager
async def served(app, cluster, folder):
    url = cluster.create_database()
    settings = {"DATABASE_URL": url, "ELEMENTS_WORKER": "on", "ELEMENTS_ADMIN_TOKEN": "token"}
    with Processes(folder) as processes:
        server = processes.uvicorn(app, env=settings)
        async with chromium() as browser:
            home, db = f"{(await server.ready(60)).url}/_elements/cron", await asyncpg.connect(url)
            yield SimpleNamespace(browser=browser, server=server, home=home, db=db, mended=folder / "mended")
            await db.close()
    cluster.drop_database(url)


@asynccontextmanager
async def opened(site, **options):
    """A page whose scripts must raise nothing. Chromium calls a refusal that the test asks for an error too."""
    site.mended.unlink(missing_ok=True)
    page = await site.browser.new_page(http_credentials=LOGIN, timezone_id="Asia/Tokyo", **options)
    errors = []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    yield page
    await page.close()
    assert [error for error in errors if "status of 400" not in error and "status of 409" not in error] == []


def button(page, name):
    return page.get_by_role("button", name=name)


async def refresh(page):
    """As coming back to the tab does, which spares the wait for the next poll."""
    now = await page.locator("main").get_attribute("data-now")
    await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    await expect(page.locator("main")).not_to_have_attribute("data-now", now)
