"""The page in headless Chromium. The tests share one browser and one server, and each leaves it as it was."""

import re

import pytest
import pytest_asyncio
from playwright.async_api import expect

from tests.admin.browsing import FITS, LOGIN, WIDE_FONT, button, opened, refresh, served
from tests.support.apps import runs, until_job, until_runs
from tests.support.waiting import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def site(cluster, tmp_path_factory):
    async with served("tests.admin.troubled:app", cluster, tmp_path_factory.mktemp("site")) as site:
        await until_job(site.db, 1, "waiting")
        yield site


@pytest_asyncio.fixture(loop_scope="module")
async def page(site):
    await site.db.execute("delete from elements.jobs where id > 1; delete from elements.cron_runs")
    async with opened(site) as page:
        yield page


async def enqueue(site, name, *customers, timer=None):
    query = """
        with jobs as (
            insert into elements.jobs (name, queue, fields, phase, state, run_at, created_at)
            select $1, 'default', jsonb_build_object('customer', customer),
                   case when $3::jsonb is null then 'queued' else 'between_turns' end,
                   case when $3::jsonb is null then 'pending' else 'waiting' end, now(), now()
            from unnest($2::text[]) customer returning id
        ), timers as (
            insert into elements.job_timers (job_id, name, spec, armed_at, due)
            select id, '', $3, now(), now() from jobs where $3 is not null
        )
        select id, pg_notify('elements_jobs', '') from jobs order by id
    """
    return [row["id"] for row in await site.db.fetch(query, name, customers, timer)]


async def fail_uploads(site, *customers):
    ids = await enqueue(site, "Upload", *customers)
    for job_id in ids:
        await until_job(site.db, job_id, "failed")
    return ids


async def retried(site):
    query = "select job_id from elements.job_actions where action = 'retry' and job_id > 1 order by job_id"
    return [row[0] for row in await site.db.fetch(query)]


async def test_read_a_failure_and_mend_it(page, site):
    await page.goto(site.home)
    verdict = page.get_by_role("heading", level=1)
    await expect(verdict).to_have_text("3 tasks on time, 1 inactive")
    run_now = button(page, "Run now: backup/nightly")
    await run_now.hover()
    place = await run_now.bounding_box()
    await run_now.dblclick()
    await expect(verdict).to_have_text("1 task failing, 1 failed job")
    assert await run_now.bounding_box() == pytest.approx(place, abs=1)  # Though two problems have come above it.
    [failed] = await runs(site.db, "backup/nightly")

    problem = page.locator("article", has_text="backup/nightly")
    await problem.locator("summary").press("Enter")
    site.mended.touch()
    await button(page, "Retry: Upload").press("Enter")
    await expect(verdict).to_have_text("1 failing")
    await button(page, "Run this tick again").press("Enter")
    [again] = await until_runs(site.db, "backup/nightly")
    assert (again["scheduled_at"], again["requested_by"]) == (failed["scheduled_at"], "ops at 127.0.0.1")
    await expect(verdict).to_have_text("3 tasks on time, 1 inactive")
    await expect(problem.locator("pre")).to_contain_text('raise OSError("the <disk> is full")')
    await expect(problem.locator("pre")).to_be_visible()  # It is mended, and the traceback is still open.
    await button(page, "Update").click()
    await expect(problem).to_have_count(0)


async def test_a_list_holds_still_under_the_pointer_and_takes_quick_clicks(page, site):
    first = await fail_uploads(site, *"abc")
    await page.goto(f"{site.home}/jobs?state=failed")
    await page.locator(f"#job-{first[0]}").scroll_into_view_if_needed()
    boxes = [await page.locator(f"#job-{job_id} button").bounding_box() for job_id in first]
    points = [(box["x"] + 10, box["y"] + 10) for box in boxes]
    await page.mouse.move(*points[0])
    later = await fail_uploads(site, *"de")
    await refresh(page)
    site.mended.touch()
    for count, point in enumerate(points, 1):  # A browser counts quick clicks as one series.
        await page.mouse.move(*point)
        await page.mouse.down(click_count=count)
        await page.mouse.up(click_count=count)
        if count == 1:
            await until_job(site.db, first[0], "succeeded")
            await refresh(page)
    for job_id in first:
        await until_job(site.db, job_id, "succeeded")
    assert await retried(site) == first
    await button(page, "Update").click()
    await expect(page.locator("#jobs tbody tr")).to_have_count(len(later))

    name = page.locator(f"#job-{later[0]} a.name")
    await name.select_text()
    await site.db.execute("delete from elements.jobs where id = $1", later[0])
    async with page.expect_response(re.compile("state=failed")):
        await page.evaluate("document.getElementById('live').click(); document.getElementById('live').click()")
    await expect(page.locator("#live")).to_contain_text("Frozen")
    assert await page.evaluate("getSelection().toString()") == f"Upload #{later[0]}"


async def test_on_a_touch_screen_a_list_holds_still_unasked(site):
    phone = await site.browser.new_page(http_credentials=LOGIN, has_touch=True, is_mobile=True)
    await site.db.execute("delete from elements.jobs where id > 1")
    [first] = await enqueue(site, "Unknown", "a")
    await phone.goto(f"{site.home}/jobs?state=pending")
    await enqueue(site, "Unknown", "b")
    await refresh(phone)
    await expect(phone.locator("#jobs tbody tr")).to_have_count(1)
    await button(phone, f"Cancel: Unknown #{first}").tap()
    await until_job(site.db, first, "cancelled")
    await phone.close()


async def test_find_one_customer_then_pause_a_class_and_retry_an_outage(page, site):
    ids = await fail_uploads(site, "ACME Ltd", *"bcd")
    await page.goto(site.home)
    await page.get_by_label("Find a job").fill("acme")
    await page.keyboard.press("Enter")
    await expect(page.locator("#jobs tbody tr")).to_have_count(1)
    await page.get_by_role("link", name=f"Upload #{ids[0]}").press("Enter")
    await page.get_by_role("link", name="Upload").press("Enter")
    await expect(page.get_by_role("img", name="Failed attempts").locator("rect")).not_to_have_count(0)
    await button(page, "Pause class").press("Enter")
    await expect(page.locator("#warnings")).to_contain_text("by ops at 127.0.0.1")

    await page.get_by_role("link", name="Overview").press("Enter")
    await expect(page.get_by_role("heading", level=1)).to_have_text("4 failed jobs")
    await page.get_by_role("link", name="Retry 4").press("Enter")
    await expect(page.get_by_role("heading", level=1)).to_have_text("Retry 4 jobs?")
    assert await retried(site) == []
    async with site.db.transaction():
        await site.db.execute("select 1 from elements.jobs where id = $1 for update", ids[3])
        await button(page, "Retry 4 jobs").press("Enter")
        await expect(page.get_by_role("heading", level=1)).to_have_text("Retried 3 jobs, skipped 1")
    await expect(page.locator("#outcome")).to_contain_text("another transaction has it locked")

    site.mended.touch()
    await page.goto(f"{site.home}/jobs/{ids[0]}")
    await expect(page.locator("#facts")).to_contain_text("Its class is paused")
    await page.goto(site.home)
    await button(page, "Resume: Upload").press("Enter")
    await until_job(site.db, ids[0], "succeeded")
    await page.goto(f"{site.home}/jobs/{ids[0]}")
    events = ["Enqueued", "Attempt 1", "Retried by ops at 127.0.0.1", "Attempt 2"]
    await expect(page.locator("#timeline td.lead")).to_contain_text(events)


async def test_pause_resume_and_cancel_a_timer_on_a_phone(page, site):
    await page.set_viewport_size({"width": 320, "height": 640})
    [upload] = await fail_uploads(site, "x" * 300)
    await page.goto(site.home)
    await button(page, "Run now: Llanfair").click()
    [run] = await until_runs(site.db, "Llanfair" * 25)
    paths = ["", "/jobs", "/jobs?state=failed", "/jobs/1", f"/jobs/{upload}", "/jobs/activity", f"/runs/{run['id']}"]
    for path in (*paths, f"/tasks/{run['name']}", f"/jobs/preview?q={run['name']}&action=cancel"):
        await page.goto(site.home + path)
        await page.evaluate(WIDE_FONT)
        assert await page.evaluate(FITS), path

    await page.goto(site.home)
    await page.locator("#job-1").get_by_role("button", name="Cancel").click()
    await until_job(site.db, 1, "cancelled")
    await page.goto(f"{site.home}/jobs/1")
    await button(page, "Retry").click()
    await until_job(site.db, 1, "waiting")

    await page.goto(f"{site.home}/tasks/archive old rows")
    yours = re.compile("10:00 your time")
    await expect(page.locator("#schedule time.clock").first).to_have_attribute("data-yours", yours)
    await expect(page.locator("footer")).to_contain_text("Your time is Asia/Tokyo")
    note = page.get_by_label("A note")
    await note.fill("moving the disk")
    await note.press("Enter")
    await refresh(page)
    await expect(note).to_be_focused()
    await page.keyboard.press("Tab")
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await expect(page.locator("#pause")).to_contain_text("by ops at 127.0.0.1: “moving the disk”")
    await expect(button(page, "Pause")).to_be_focused()
    await page.keyboard.press("Enter")
    await refresh(page)
    await expect(page.locator("#title .badge")).to_have_text("paused")
    await button(page, "Resume").click()
    await expect(page.locator("#title .badge")).to_have_text("on time")
    actions = await site.db.fetch(
        "select action from elements.cron_actions where name = 'archive old rows' order by id"
    )
    assert [row[0] for row in actions] == ["pause", "resume"]


HISTORY = """
    insert into elements.cron_runs (
        name, scheduled_at, ran_at, duration_ms, status, error, replica, requested_by, missed_count, missed_until)
    select 'archive old rows', tick::timestamptz, now(), 5, status, error, 'gone:1', asker, missed, until::timestamptz
    from (values
        ('2012-02-29 01:00Z', 'missed', null, null, 138, '2016-02-29 01:00Z'),
        ('2020-02-29 01:00Z', 'timed_out', E'It ran for longer than its timeout of 1 second.\\n\\nTraceback:\\n'
            '  File "app.py", line 1\\nasyncio.exceptions.CancelledError', null, null, null),
        ('2016-02-29 01:00Z', 'succeeded', null, 'ann', null, null)
    ) runs(tick, status, error, asker, missed, until);
    insert into elements.processes (id, kind, name, started_at, seen_at, alive_until, backend)
    values (gen_random_uuid(), 'replica', 'gone:1', now(), now() - interval '16 s', now() + interval '1 h', 0);
"""


async def test_the_page_tells_the_truth_after_a_bad_night(page, site):
    await site.db.execute(HISTORY)
    await fail_uploads(site, *"abcdefghijk")
    [orphan], [call] = await enqueue(site, "Unknown", ""), await enqueue(site, "Call", "")
    daily = '{"description": "every day", "seconds": 86400, "reason": null, "max_fires": null}'
    [invoice] = await enqueue(site, "Invoice", "", timer=daily)
    await eventually(lambda: site.db.fetchval("select count(*) = 2 from elements.job_turns"))
    await page.goto(site.home)
    await expect(page.get_by_role("heading", level=1)).to_have_text("1 task failing, 12 failed jobs")
    await expect(page.locator("#missed")).to_contain_text("missed 138 ticks, from Wed 29 Feb 2012, 02:00 CET")
    await expect(page.locator("#replicas li", has_text="gone:1").locator(".badge")).to_have_text("silent")
    await expect(page.locator(f"#job-{call}")).to_contain_text("Fires once")

    await page.goto(f"{site.home}/tasks/archive old rows?status=failed")
    await expect(page.locator("#history summary")).to_have_text("It ran for longer than its timeout of 1 second.")
    await page.locator("#history td.lead a").click()
    await expect(page.locator("#facts")).to_contain_text("Sat 29 Feb 2020, 02:00 CET")

    await page.goto(f"{site.home}/tasks/excluded")
    await button(page, "Run now").click()
    await button(page, "Withdraw").click()
    await eventually(lambda: site.db.fetchval("select count(*) = 0 from elements.cron_requests"))

    site.mended.touch()
    for path in (f"/jobs/{orphan}", "/jobs?state=failed"):
        await page.goto(site.home + path)
        await expect(page.locator("#warnings")).to_contain_text("“Unknown” jobs are due, and no live worker knows")
    await expect(page.locator("#failed-turns")).to_contain_text("OSError: the <disk> is full")
    await button(page, f"Retry: turn 1 of Invoice #{invoice}").click()
    await eventually(lambda: site.db.fetchval("select every(status = 'succeeded') from elements.job_turns"))

    stranger = await site.browser.new_page(extra_http_headers={"authorization": "Bearer guess"})
    assert "The token is wrong" in await (await stranger.request.get(site.home)).text()
    await stranger.close()


async def test_a_server_that_stops_answering_is_not_called_live(page, site):
    await page.clock.install()
    await page.goto(site.home)
    await expect(page.locator("#live")).to_have_text("Live")
    site.server.freeze()
    try:
        await page.clock.run_for(12_000)
        await expect(page.locator("#live")).to_have_text(re.compile(r"^\d+ s old"))
        await expect(page.locator("#stale")).to_contain_text("This is how things stood at")
        await expect(page.locator("main")).to_have_css("filter", "grayscale(1)")
        await expect(page).to_have_title(re.compile("^Out of date"))
    finally:
        site.server.thaw()
    await expect(page.locator("#live")).to_have_text("Live")
    await eventually(page.locator("#stale").is_hidden)
