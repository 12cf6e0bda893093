"""The CRM in headless Chromium, served by uvicorn, with a real mail server."""

import asyncio
import re

import pytest
from playwright.async_api import expect

from tests.support.browser import chromium
from tests.support.processes import REPOSITORY
from tests.support.waiting import eventually

PHONE = {"width": 320, "height": 640}

pytestmark = pytest.mark.timeout(300)


@pytest.fixture
async def page(processes, proxy, mailbox):
    settings = {"DATABASE_URL": proxy.url, "ELEMENTS_DEV": "on"}
    server = processes.uvicorn("index:app", env=settings, cwd=REPOSITORY / "example_app")
    async with chromium() as browser:
        context = await browser.new_context(base_url=(await server.ready(60)).url)
        errors = []
        context.on("weberror", errors.append)
        yield await context.new_page()
    assert errors == []


async def press(where, button):
    await where.get_by_role("button", name=button).click()


def row_of(page, company):
    return page.locator("tr", has_text=company)


async def move(page, company, stage):
    await row_of(page, company).get_by_role("combobox").select_option(stage)
    await press(row_of(page, company), "Move")


async def test_the_pipeline(page, db, mailbox):
    await clicking_again_adds_one_deal(page, db)
    await a_move_from_a_stale_page_is_refused(page, mailbox)
    await an_export_shows_its_progress_from_the_stream(page)
    await every_deal_can_be_reached(page, db)
    await a_phone_shows_everything_at_its_width(page, db)


async def an_export_shows_its_progress_from_the_stream(page):
    page = await page.context.new_page()
    await page.add_init_script("setInterval = () => {}")  # So that only the stream can change the page.
    await page.goto("/reps/2")
    await press(page, "Export my deals")
    await expect(page.get_by_role("progressbar")).to_have_js_property("value", 3)
    await expect(page.get_by_role("link", name="deals.csv")).to_be_visible()
    await page.close()


async def clicking_again_adds_one_deal(page, db):
    await page.goto("/")
    await page.get_by_label("Company", exact=True).fill("Twice Told Tales")
    await page.get_by_label("Dollars").fill("20")
    # The lock makes the server slow, and an impatient rep clicks until at least two requests are waiting there.
    button = page.get_by_role("button", name="Add a deal")
    await button.evaluate("it => { let gap = 50; it.onclick = () => { setTimeout(() => it.click(), gap *= 2) } }")
    async with db.transaction():
        await db.execute("lock crm.deals in share mode")
        clicking = asyncio.create_task(button.click(timeout=60_000))
        waiting = """
            select count(*) >= 2 from pg_locks join pg_database on database = pg_database.oid
            where datname = current_database() and relation = 'crm.submissions'::regclass
        """
        await eventually(lambda: db.fetchval(waiting), 45)
    await clicking
    await expect(row_of(page, "Twice Told Tales")).to_have_count(1)
    await expect(page.get_by_role("status")).to_have_text("Saved. Twice Told Tales is at lead.")
    assert await db.fetchval("select count(*) from crm.deals where company = 'Twice Told Tales'") == 1


async def a_move_from_a_stale_page_is_refused(page, mailbox):
    colleague = await page.context.new_page()
    await colleague.goto("/")
    await move(colleague, "Fictional Freight", "won")
    await expect(row_of(colleague, "Fictional Freight").locator(".stage")).to_have_text("won")
    await row_of(colleague, "Fictional Freight").get_by_label("Who signed").fill("A. Customer")
    await press(row_of(colleague, "Fictional Freight"), "Signed")
    await eventually(lambda: any("A. Customer signed it" in message.get_content() for message in mailbox.messages))
    # Chromium may ignore a request to close a page that is still navigating.
    await expect(row_of(colleague, "Fictional Freight")).to_contain_text("signed by A. Customer")
    await colleague.wait_for_load_state()
    await colleague.close()
    await move(page, "Fictional Freight", "lost")
    await expect(page.get_by_role("alert")).to_contain_text("went from lead to won")
    await expect(row_of(page, "Fictional Freight").locator(".stage")).to_contain_text("won")
    await press(row_of(page, "Fictional Freight"), "Move")  # The choice was kept.
    await expect(row_of(page, "Fictional Freight").locator(".stage")).to_have_text("lost")


async def every_deal_can_be_reached(page, db):
    await db.execute(
        "insert into crm.deals (rep_id, company, dollars) select 1, 'Bulk ' || n, 1 from generate_series(1, 205) n"
    )
    await page.goto("/")
    seen = []
    for number in range(1, 6):
        await expect(page.locator(".pager")).to_contain_text(f"Page {number}")
        seen += await page.locator(".deals td:first-child").all_inner_texts()
        if number < 5:
            await page.locator("a[rel=next]").click()
    assert sorted(seen) == sorted(row["company"] for row in await db.fetch("select company from crm.deals"))
    await move(page, "Storybook Shipping", "trial")
    await expect(row_of(page, "Storybook Shipping").locator(".stage")).to_contain_text("trial until")
    await expect(page.locator(".pager")).to_contain_text("Page 5")
    await page.goto("/")
    await move(page, "Bulk 205", "lost")  # It goes to the last page.
    await expect(page.get_by_role("status")).to_have_text("Saved. Bulk 205 is at lost.")
    await expect(page.get_by_role("status")).to_be_in_viewport()
    await page.get_by_role("searchbox").fill(" pretend  POT")
    await press(page, "Find")
    await expect(page.locator(".deals td:first-child")).to_have_text(["Pretend Pottery"])


async def a_phone_shows_everything_at_its_width(page, db):
    await db.execute("update crm.deals set company = repeat('W', 120), dollars = 1000000000 where id = 1")
    await page.set_viewport_size(PHONE)
    for path in ("/reps/1", "/outbox", "/?page=5"):
        await page.goto(path)
        assert await page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], path
    for role in ("combobox", "button"):
        box = await row_of(page, "WWW").get_by_role(role).bounding_box()
        assert box["x"] + box["width"] <= PHONE["width"]
        assert min(box["width"], box["height"]) >= 44


async def test_a_reps_page(page, db, mailbox, proxy):
    await page.set_viewport_size(PHONE)
    await page.goto("/reps/3")
    await a_schedule_is_refused_in_place_and_then_explained(page)
    await mail_is_sent_now_or_shown_as_refused(page, mailbox)
    await cancelled_mail_is_not_promised(page, db)
    await a_follow_up_outlasts_a_refusal_and_an_outage(page, proxy)
    await a_double_tap_finishes_one_follow_up_which_can_be_undone(page, db)


async def a_schedule_is_refused_in_place_and_then_explained(page):
    field = page.get_by_label("When, in plain words")
    await field.fill("fridays at 5")
    await field.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("morning or afternoon")
    await expect(page.get_by_role("alert")).to_be_in_viewport()
    await expect(field).to_have_value("fridays at 5")
    await expect(field).to_be_focused()
    await field.fill("fridays at 5pm")
    await page.get_by_label("Time zone").fill("asia/seoul")
    await field.press("Enter")
    await expect(page.locator("#outlook")).to_contain_text("every friday at 17:00")
    await expect(page.locator("#outlook li")).to_have_text([re.compile("Fri .*, 17:00 KST")] * 3)


async def mail_is_sent_now_or_shown_as_refused(page, mailbox):
    await eventually(lambda: sum("Welcome" in message["Subject"] for message in mailbox.messages) == 3)
    await press(page, "Send it now")
    await expect(page.get_by_role("status")).to_contain_text("It has been sent")
    await page.get_by_role("button", name="Send it now").hover()
    await page.mouse.down(click_count=2)  # A double click's second half, on the page that the first has brought.
    await page.mouse.up(click_count=2)
    await eventually(lambda: any("security questions" in message.get_content() for message in mailbox.messages))
    mailbox.refusals["chika@example.com"] = "530 Authentication required"
    await page.go_back()
    await press(page, "Send it now")
    await expect(page.locator("#deliveries")).to_contain_text(re.compile("Not sent.*530.*Authentication required"))
    assert sum("security questions" in message.get_content() for message in mailbox.messages) == 1


async def cancelled_mail_is_not_promised(page, db):
    job_id = await db.fetchval("select id from elements.jobs where name = 'SendMorningEmail' and key = '3'")
    assert (await page.request.post(f"/_elements/cron/jobs/{job_id}/cancel")).ok
    await page.reload()
    await expect(page.locator("#outlook")).to_have_text("No mail is scheduled. Save a schedule to start it again.")
    await press(page, "Save and start the mail")
    await expect(page.locator("#outlook li")).to_have_count(3)


async def a_follow_up_outlasts_a_refusal_and_an_outage(page, proxy):
    await page.get_by_label("Deal").select_option(label="Storybook Shipping")
    await page.get_by_label("To do").fill("   ")
    await page.get_by_label("Due").fill("2031-02-03")
    await press(page, "Add a follow-up")
    await expect(page.get_by_role("alert")).to_be_in_viewport()
    await expect(page.get_by_label("To do")).to_be_in_viewport()
    await page.get_by_label("To do").fill('Say "<hello>"')
    proxy.lose_reply_to(b"insert into crm.follow_ups")
    await press(page, "Add a follow-up")
    await expect(page.get_by_role("alert")).to_contain_text("database is not answering")
    await press(page, "Send the form again")
    await expect(row_of(page, 'Say "<hello>"')).to_contain_text("Storybook Shipping, due 2031-02-03")


async def a_double_tap_finishes_one_follow_up_which_can_be_undone(page, db):
    phone = await page.context.browser.new_page(viewport=PHONE, has_touch=True, is_mobile=True)
    await phone.goto(page.url)
    await phone.wait_for_function("performance.now() > 700")
    await phone.get_by_role("button", name="Done: Say").tap()
    undo = phone.get_by_role("button", name="Undo: Say")
    await expect(undo).to_be_in_viewport()
    await phone.wait_for_load_state()
    second_tap = """button => {
        const tap = new PointerEvent("click", { pointerType: "touch", detail: 1, bubbles: true, cancelable: true });
        return button.dispatchEvent(Object.defineProperty(tap, "timeStamp", { value: 250 }));
    }"""
    assert not await phone.get_by_role("button", name="Done: ").first.evaluate(second_tap)
    assert await db.fetchval("select count(*) from crm.follow_ups where done_at is not null") == 1
    await undo.press("Enter")
    await expect(phone.get_by_role("button", name="Done: Say")).to_be_visible()
