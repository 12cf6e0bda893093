"""The page in headless Chromium, against the example app with one task and one job that fail until mended."""

import re

import pytest
from playwright.async_api import async_playwright, expect

from tests.support.apps import runs, until_job, until_runs
from tests.support.processes import REPOSITORY, require_program

FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
TROUBLED_APP = """
from pathlib import Path
from elements_cron import Job
from index import app

def check():
    if not Path(__file__).with_name("mended").exists():
        raise OSError("the <disk> is full")

class Upload(Job, max_attempts=1):
    async def run(self):
        check()

@app.cron("every year", "backup/nightly")
async def backup():
    await Upload().schedule()
    check()
"""


@pytest.fixture
async def page(processes, database_url, tmp_path):
    chromium = require_program("chromium")
    (tmp_path / "troubled.py").write_text(TROUBLED_APP)
    settings = {"DATABASE_URL": database_url, "ELEMENTS_WORKER": "on", "ELEMENTS_ADMIN_TOKEN": "token"}
    server = processes.uvicorn("troubled:app", "--app-dir", tmp_path, env=settings, cwd=REPOSITORY / "example_app")
    expect.set_options(timeout=30_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=[*FLAGS.split(), "--disable-sync"])
        login = {"username": "ops", "password": "token"}
        page = await browser.new_page(http_credentials=login, timezone_id="Asia/Tokyo")
        errors = []
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        await page.goto(f"{(await server.ready(60)).url}/_elements/cron")
        yield page
        await browser.close()
    assert errors == []


def button(page, name):
    return page.get_by_role("button", name=name)


async def test_read_a_failure_and_mend_it(page, db, tmp_path):
    verdict = page.get_by_role("heading", level=1)
    await expect(verdict).to_have_text("All 5 tasks on time")
    await button(page, "Run now: backup/nightly").dblclick()
    await expect(verdict).to_have_text("1 task failing, 1 failed job")
    [failed] = await runs(db, "backup/nightly")

    problem = page.locator("article", has_text="backup/nightly").first
    await problem.locator("summary").focus()
    await page.keyboard.press("Enter")
    await expect(problem.locator("pre")).to_contain_text('raise OSError("the <disk> is full")')

    (tmp_path / "mended").touch()
    job_id = await db.fetchval("select id from elements.jobs where name = 'Upload'")
    await button(page, "Retry: Upload").click()
    await until_job(db, job_id, "succeeded")
    await expect(verdict).to_have_text("1 failing")
    await expect(problem.locator("pre")).to_be_visible()  # Refreshing has not closed it.

    await button(page, "Run this tick again").click()
    [again] = await until_runs(db, "backup/nightly")
    assert (again["scheduled_at"], again["requested_by"]) == (failed["scheduled_at"], "ops at 127.0.0.1")
    await expect(verdict).to_have_text("All 5 tasks on time")


async def test_pause_resume_and_cancel_a_timer_on_a_phone(page, db):
    await page.set_viewport_size({"width": 360, "height": 700})
    fits = "document.documentElement.scrollWidth <= innerWidth"
    timer = page.locator("#timers tbody tr").first
    await expect(timer).to_contain_text("Wakes")
    assert await page.evaluate(fits)
    job_id = int((await timer.get_attribute("id")).removeprefix("job-"))
    await page.locator(f"#job-{job_id}").get_by_role("button", name="Cancel").click()
    await until_job(db, job_id, "cancelled")

    await page.locator("table.tasks").get_by_role("link", name="archive old rows").click()
    await expect(page.locator("#schedule time.clock").first).to_have_attribute(
        "data-yours", re.compile("11:00 your time")
    )
    assert await page.evaluate(fits)
    note = page.get_by_label("A note")
    await note.fill("moving the disk")
    await note.press("Enter")
    footer = page.locator("footer")
    await expect(footer).not_to_have_text(await footer.text_content())  # One poll later.
    await expect(note).to_be_focused()
    await button(page, "Pause").click()
    await expect(page.locator("#pause")).to_contain_text("by ops at 127.0.0.1: “moving the disk”")
    await button(page, "Resume").click()
    await expect(page.locator("#title .badge")).to_have_text("on time")
    assert await runs(db, "archive old rows") == []
