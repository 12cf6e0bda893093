import asyncio
from uuid import uuid4

from starlette.testclient import TestClient

from elements_cron import sql
from elements_cron.testing import harness
from tests.example_app.conftest import daily_in

DEAL = {"rep_id": 1, "company": "Unreal Umbrellas", "dollars": 500}
FOLLOW_UP = {"deal_id": 1, "title": "Call", "due_on": "2030-01-01"}
PAGES = {
    "/": "Imaginary Ironworks",
    "/reps/1": "Walk through the quote",
    "/outbox": "Welcome to Example CRM",
    "/static/style.css": "color-scheme",
}


async def test_pages_through_an_async_client(running):
    async with running("*") as (clock, browser):
        await clock.advance()
        for path, text in PAGES.items():
            assert text in (await browser.get(path)).text


async def test_pages_and_forms_through_starlettes_test_client(app):
    async with harness(app) as clock:
        await clock.advance()
        with TestClient(app) as browser:
            for path, text in PAGES.items():
                assert text in browser.get(path).text
            assert (
                'value="Asia/Kolkata" list' in browser.post("/reps/1/mail/schedule", data=daily_in("Asia/Kolkata")).text
            )
            assert "not ready" in browser.post("/reps/2/exports").text
            await clock.advance("7s")
            assert "deals.csv" in browser.get("/reps/2").text
        [job] = await app.cron.jobs.list("SendMorningEmail", key="1")
        assert "Asia/Kolkata" in job.repeat


async def test_bad_input_is_refused_with_the_cause(running):
    refusals = [
        ("/deals", {}, 400, "Choose a rep. Give the company"),
        ("/deals", DEAL | {"company": "  "}, 400, "name, in up to 120 characters"),
        ("/deals", DEAL | {"company": "a\0b"}, 400, "NUL"),
        ("/deals", DEAL | {"company": "x" * 20_000}, 413, "10,000 bytes"),
        ("/deals", DEAL | {"dollars": "1,50"}, 400, "in whole dollars"),
        ("/deals", DEAL | {"dollars": 10**12}, 400, "in whole dollars"),
        ("/deals", DEAL | {"rep_id": 99}, 404, "There is no rep 99."),
        ("/deals/1/stage", {"stage": "maybe"}, 400, "proposal"),
        (f"/deals/{10**30}/stage", {"stage": "won"}, 404, "There is no deal"),
        ("/follow-ups", FOLLOW_UP | {"due_on": "2030-02-30"}, 400, "the day on which it is due"),
        ("/follow-ups", FOLLOW_UP | {"deal_id": 99}, 404, "There is no deal 99."),
        ("/follow-ups/99/done", {}, 404, "There is no follow-up 99."),
        ("/reps/1/mail/schedule", daily_in("EST"), 400, "America/New_York"),
        ("/reps/1/mail/schedule", daily_in("../UTC"), 400, "zone"),
        ("/reps/1/mail/schedule", {"schedule": "every second", "zone": "UTC"}, 400, "more than one mail a minute"),
        ("/reps/1/mail/schedule", {"schedule": "daily until 2020-01-01", "zone": "UTC"}, 400, "has ended already"),
        ("/reps/1/mail/schedule", {"schedule": "daily at 8am Asia/Tokyo", "zone": "UTC"}, 400, "make the two agree"),
        ("/follow-ups?rep=99", FOLLOW_UP | {"title": ""}, 400, "Say what is to be done"),
        ("/reps/99/exports", {}, 404, "There is no rep 99."),
    ]
    async with running("*") as (_, browser):
        for path, form, status, cause in refusals:
            response = await browser.post(path, data=form)
            assert (response.status_code, cause in response.text) == (status, True), (path, response.text)


async def test_a_form_sent_twice_at_once_counts_once_and_one_edited_since_counts_again(app, running):
    token = {"token": uuid4()}
    forms = {"/deals": DEAL, "/follow-ups": FOLLOW_UP, "/reps/2/exports": {}, "/reps/2/mail/now": {}}
    async with running("*") as (_, browser):
        twins = [browser.post(path, data=form | token) for path, form in [*forms.items()] * 2]
        assert {response.status_code for response in await asyncio.gather(*twins)} == {303}
        await browser.post("/deals", data=DEAL | token | {"dollars": " $1,501"})
        for rows, count in [
            ("deals where company = 'Unreal Umbrellas'", 2),
            ("follow_ups where title = 'Call'", 1),
            ("exports where rep_id = 2", 1),
        ]:
            assert len(await sql(f"select 1 from crm.{rows}")) == count
        assert len(await app.cron.jobs.list("SendFollowUpsNow")) == 1


async def test_another_site_cannot_send_any_form(app, running):
    async with running("*") as (_, browser):
        paths = [route.path_format.format(id=1) for route in app.routes if getattr(route, "methods", None) == {"POST"}]
        assert paths
        for path in paths:
            assert (await browser.post(path, headers={"Sec-Fetch-Site": "cross-site"})).status_code == 403


async def test_users_text_stays_text(running):
    company = "=<b>O'Brien</b>; --"
    async with running("ChaseProposal, WatchExport") as (clock, browser):
        await browser.post("/deals", data=DEAL | {"company": company})
        [deal] = await sql("select id from crm.deals where company = $1", company)
        await browser.post(f"/deals/{deal['id']}/stage", data={"stage": "proposal"})
        await clock.advance("3 days")
        for path in ("/", "/reps/1", "/outbox"):
            page = (await browser.get(path)).text
            assert "=&lt;b&gt;O&#39;Brien" in page
            assert company not in page
        [export] = await sql("select id from crm.exports")
        assert f"\n'{company}," in (await browser.get(f"/exports/{export['id']}")).text
