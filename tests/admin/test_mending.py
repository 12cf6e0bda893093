"""What the page shows as stuck is mended from it, by keyboard at 320 px, and it then says what happened."""

import re
from datetime import UTC, datetime

import pytest
import pytest_asyncio
from playwright.async_api import expect

from tests.admin.browsing import FITS, button, opened, refresh, served
from tests.support.apps import runs, until_job, until_runs
from tests.support.waiting import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

MARKUP = "<i>x</i>"
BILL = f"bill {MARKUP}"
BY = "by ops at 127.0.0.1"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def site(cluster, tmp_path_factory):
    async with served("tests.admin.stuck:app", cluster, tmp_path_factory.mktemp("site")) as site:
        await eventually(lambda: site.db.fetchval("select count(*) = 2 from elements.processes"))
        yield site


@pytest_asyncio.fixture(loop_scope="module")
async def page(site):
    await site.db.execute("delete from elements.jobs; delete from elements.cron_runs")
    async with opened(site, viewport={"width": 320, "height": 640}) as page:
        yield page


async def enqueue(page, site, name, state, fields=None, **options):
    address = site.home.replace("_elements/cron", "enqueue")
    job_id = await (
        await page.request.post(address, data={"name": name, "fields": fields or {}, "options": options})
    ).json()
    await until_job(site.db, job_id, state)
    return job_id


async def check(page):
    """Before each press: the page fits a phone, and has taken no user's text for markup."""
    await page.wait_for_load_state()
    assert await page.evaluate(FITS), page.url
    assert await page.locator("main i").count() == 0


async def press(page, name, role="button"):
    control = page.get_by_role(role, name=name).first
    await expect(control).to_be_visible()
    await check(page)
    await control.press("Enter")


async def shows(page, selector, text):
    """Without waiting for the next poll, and whatever is being held still."""
    await page.reload()
    await expect(page.locator(selector)).to_contain_text(text)
    await check(page)


def heading(page):
    return page.get_by_role("heading", level=1)


async def test_find_a_waiting_job_and_send_its_signal(page, site):
    job_id = await enqueue(page, site, "Contract", "waiting", {"customer": "ACME Ltd"})
    await enqueue(page, site, "Contract", "waiting", {"customer": "ACME Ltd & Sons"})
    await page.goto(f"{site.home}/jobs")
    for label, text in {
        "Find a job": '  "customer": "ACME Ltd",',
        "Class": "contract ",
        "Since": "the other day",
    }.items():
        await page.get_by_label(label).fill(text)
    await press(page, "Search")
    await expect(page.get_by_role("alert")).to_contain_text('a day, like "yesterday"')
    await expect(page.get_by_label("Class")).to_have_value("contract ")
    await page.get_by_label("Since").fill("yesterday")
    await press(page, "Search")
    await expect(page.locator("#jobs tbody tr")).to_have_id(f"job-{job_id}")
    await page.get_by_label("Find a job").fill("not signed")
    await press(page, "Search")
    await expect(page.locator("#jobs tbody tr")).to_have_count(2)

    await page.locator(f"#job-{job_id}").get_by_role("link", name="Send it").press("Enter")
    await page.get_by_role("combobox").select_option("signed")
    await page.get_by_label("Data").fill("{by: Ann}")
    await press(page, "Send the signal")
    await expect(page.locator("#toast")).to_contain_text("The data is not JSON")
    await page.get_by_label("Data").fill("{“by”: “<i>Ann</i>”}")
    await refresh(page)
    await expect(page.get_by_role("combobox")).to_have_value("signed")
    await press(page, "Send the signal")
    await until_job(site.db, job_id, "succeeded")
    await shows(page, "#result", '"by": "<i>Ann</i>"')
    await expect(page.locator("#timeline")).to_contain_text(f"Signal signed sent {BY}")


async def test_stop_one_timer_and_be_asked_before_more_ends(page, site):
    job_id = await enqueue(page, site, "Assistant", "waiting")
    await page.goto(f"{site.home}/jobs/{job_id}")
    await press(page, f"Stop: the timer {MARKUP}")
    await expect(page.locator("#timers")).to_contain_text("it was stopped")
    await shows(page, "#timeline", f"Timer stopped {BY}")
    failed_turn = "update elements.job_turns set status = 'failed', unresolved = true, error = 'Oh' where job_id = $1"
    await site.db.execute(failed_turn, job_id)
    await shows(page, "#headline", "Turn 1 gave up")
    await press(page, "Dismiss: turn 1")
    await expect(page.locator("#timeline")).to_contain_text(f"Dismissed {BY}")
    await press(page, "Stop: the timer digest", "link")
    await expect(page.locator("#confirm li")).to_have_text([re.compile("The timer digest")])
    await until_job(site.db, job_id, "waiting")
    await press(page, "Cancel the job")
    await expect(page.locator("#title .badge")).to_have_text("cancelled")

    parent = await enqueue(page, site, "Sleepers", "waiting")
    await until_job(site.db, child := parent + 1, "waiting")
    await page.goto(f"{site.home}/jobs")
    await press(page, f"Cancel: Sleepers #{parent}", "link")
    await expect(page.locator("#confirm")).to_contain_text("2 unfinished children")
    await press(page, "Cancel the job")
    await expect(page.locator("#timeline tr", has_text="Children").locator(".badge")).to_have_text("cancelled")

    # The end of the child's wait goes by while it is cancelled.
    await site.db.execute(
        "update elements.job_journal set (until, finished_at) = (now(), now()) where job_id = $1", child
    )
    await page.goto(f"{site.home}/jobs/{child}")
    await expect(page.locator("#timeline tr", has_text="Wait").locator(".badge")).to_have_text("cancelled")
    await site.db.execute("update elements.jobs set run_at = now() where id = $1", child)
    await press(page, "Retry")
    await until_job(site.db, child, "succeeded")
    await page.reload()
    attempts = page.locator("#timeline tr", has_text="Attempt")
    await expect(attempts).to_have_text(
        [re.compile("Attempt 1.*cancelled", re.S), re.compile("Attempt 2.*succeeded", re.S)]
    )


async def test_run_jobs_now_and_hear_the_true_count(page, site):
    first = await enqueue(page, site, "Flaky", "pending")
    await eventually(lambda: site.db.fetchval("select error is not null from elements.jobs where id = $1", first))
    later = [await enqueue(page, site, "Flaky", "pending", delay="1 day") for _ in range(4)]
    site.mended.touch()
    await page.goto(f"{site.home}/jobs/{first}")
    await expect(page.locator("#headline")).to_contain_text("the bank is slow")
    await expect(page.locator("#headline")).to_be_in_viewport(ratio=1)
    await press(page, "Run now")
    await until_job(site.db, first, "succeeded")
    await shows(page, "#timeline", f"Brought forward {BY}")

    await page.goto(f"{site.home}/jobs?state=pending")
    await press(page, "Run all now", "link")
    await expect(heading(page)).to_have_text("Run 4 jobs now?")
    await page.request.post(f"{site.home}/jobs/{later[0]}/run")
    await until_job(site.db, later[0], "succeeded")
    async with page.expect_request(re.compile("/jobs/run")) as sent:
        await press(page, "Run 4 jobs")
    await expect(heading(page)).to_have_text("Brought forward 3 jobs, skipped 1")
    await shows(page, "#outcome", "changed since it was counted")
    twin = await page.request.post((await sent.value).url, data=(await sent.value).post_data)
    assert (await twin.json())["done"] == 3
    for job_id in later:
        await until_job(site.db, job_id, "succeeded")

    started, _ = [await enqueue(page, site, "Sleeper", "pending", delay="1 day") for _ in range(2)]
    await page.goto(f"{site.home}/jobs/preview?state=pending&action=cancel")
    await page.request.post(f"{site.home}/jobs/{started}/run")
    await until_job(site.db, started, "waiting")
    await press(page, "Cancel 2 jobs")
    await expect(heading(page)).to_have_text("Cancelled 1 job, skipped 1")


async def test_a_parent_tells_of_its_children_and_a_refusal_offers_its_ways(page, site):
    batch, orders = [await enqueue(page, site, name, "failed") for name in ("Batch", "Orders")]
    order, other = [await enqueue(page, site, "Order", "failed") for _ in range(2)]
    site.mended.touch()
    await page.goto(f"{site.home}/jobs/{batch}")
    await expect(page.locator("#timeline tr", has_text="Children").locator(".badge")).to_have_text("failed")
    await press(page, "2 of 5 children failed", "link")
    await press(page, "Retry all", "link")
    await press(page, "Retry 2 jobs")
    await expect(heading(page)).to_have_text("Retried 2 jobs, skipped none")
    await eventually(
        lambda: site.db.fetchval("select every(state = 'succeeded') from elements.jobs where name = 'Line'")
    )
    await page.goto(f"{site.home}/jobs/{batch}")
    await expect(page.locator("#headline h2")).to_have_text("All 5 children have succeeded since. Retry it to go on")
    await press(page, "Retry")
    await until_job(site.db, batch, "succeeded")

    await page.goto(f"{site.home}/jobs?q=Order")
    await press(page, f"Start afresh: Order #{order}")
    await until_job(site.db, order, "succeeded")
    await press(page, f"Retry: Orders #{orders}")
    await expect(page.locator("#ways-on")).to_contain_text(re.compile(r"its child #\d+ failed, it has saved the step"))
    await press(page, "Retry anyway")
    await until_job(site.db, orders, "succeeded")

    await page.goto(f"{site.home}/jobs/preview?state=failed")
    await press(page, "Retry 1 job")
    await expect(heading(page)).to_have_text("Retried 0 jobs, skipped 1")
    await press(page, "Retry anyway", "link")
    await press(page, "Retry 1 job")
    await until_job(site.db, other, "succeeded")


async def test_long_lists_lead_to_their_start_and_a_warning_names_the_queue(page, site):
    job_id = await enqueue(page, site, "Chatty", "succeeded")
    turns = """
        insert into elements.job_turns (job_id, number, status, version, started_at, finished_at)
        select $1, number, 'succeeded', 1, now(), now() from generate_series(1, 25) number
    """
    await page.goto(f"{site.home}/jobs/{job_id}")
    await page.locator("#conversation").get_by_role("link", name="Earlier").press("Enter")
    await expect(page.locator("#conversation p")).to_have_text([f"line {number}." for number in range(10)])
    await expect(page.locator("#conversation").get_by_role("link")).to_have_text(["Latest →"])
    await press(page, "Earlier steps", "link")
    await expect(page.locator("#timeline tr", has_text="Step")).to_have_count(10)
    await site.db.execute(turns, job_id)
    await page.goto(f"{site.home}/jobs/{job_id}")
    await press(page, "Earlier turns", "link")
    await expect(page.locator("#turns td.lead")).to_have_text([f"Turn {number}" for number in range(5, 0, -1)])

    await site.db.execute("""
        insert into elements.jobs (name, queue, fields, phase, state, run_at, created_at)
        values ('Mail', 'slow mail', '{}', 'queued', 'pending', now(), now())
    """)
    newer = await site.db.fetchval("""
        insert into elements.jobs (name, queue, fields, phase, state, partition_key, run_at, created_at)
        values ('Sleeper', 'default', '{}', 'held', 'pending', elements.job_left_by(999), now(), now()) returning id
    """)
    await page.goto(f"{site.home}/jobs")
    await expect(page.locator("#warnings")).to_contain_text("elements worker index:app --queue 'slow mail'")
    await expect(page.locator("#warnings")).to_contain_text("“Sleeper” jobs are due that are newer than every live")
    await press(page, "Run anyway")
    await until_job(site.db, newer, "waiting")


MISSED = """
    insert into elements.cron_runs (name, scheduled_at, ran_at, status, replica, missed_count, missed_until)
    values ($1, $2::text::timestamptz, now(), 'missed', 'gone:1', $4, $3::text::timestamptz)
"""


async def test_missed_ticks_are_run_once_each_or_dismissed(page, site):
    await site.db.execute(MISSED, BILL, "2000-02-28 23:00Z", "2004-02-28 23:00Z", 2)
    await site.db.execute(MISSED, BILL, "2012-02-28 23:00Z", "2020-02-28 23:00Z", 3)
    for number in range(11):
        await site.db.execute(MISSED, f"often {number}", "2020-01-01 00:00Z", "2020-01-02 00:00Z", 500)
    await page.goto(site.home)
    await expect(page.locator("article", has_text=BILL)).to_contain_text("missed 3 ticks, from Wed 29 Feb 2012")
    await expect(page.locator("#missed li").first).to_contain_text(f"{BILL} missed 2 ticks, from Tue 29 Feb 2000")
    await press(page, "2 more tasks", "link")
    await expect(page.locator("#missed li")).to_have_count(2)

    await page.goto(site.home)
    await press(page, f"Run them all: what {BILL} missed from Tue 28 Feb 2012")
    await until_runs(site.db, BILL, count=3)
    await page.reload()
    await press(page, f"Dismiss: what {BILL} missed from Mon 28 Feb 2000")
    await expect(page.locator("#toast")).to_contain_text("2 ticks")
    await page.reload()
    await expect(page.locator("#problems")).not_to_contain_text(BILL)

    await press(page, BILL, "link")
    await expect(page.locator("#actions")).to_contain_text("ops at 127.0.0.1 dismissed missed ticks")
    await page.get_by_label("Since").fill("2004-02-30")
    await press(page, "Show the ticks")
    await expect(page.get_by_role("alert")).to_contain_text("2004-02-30")
    await page.get_by_label("Since").fill("2004-02-29")
    await page.get_by_label("Until").fill("2012-02-29")
    await press(page, "Show the ticks")
    await expect(page.locator("#ticks .badge")).to_have_text(["dismissed", "not run", "succeeded"])
    await press(page, "Run 2 ticks")
    await expect(page.locator("#ticks .badge")).to_have_text(["succeeded"] * 3)
    await press(page, "Run all again", "link")
    async with page.expect_request(re.compile("backfill")) as sent:
        await press(page, "Run them all again")
    await until_runs(site.db, BILL, count=8)
    await page.request.post((await sent.value).url, data=(await sent.value).post_data)
    assert not await site.db.fetch("select 1 from elements.cron_requests")
    years = [run["scheduled_at"].year for run in await runs(site.db, BILL) if run["status"] != "missed"]
    assert years == [2012, 2016, 2020, 2004, 2008, 2004, 2008, 2012]


async def test_a_failing_task_stays_failing_and_its_button_stays_alive(page, site):
    history = """
        insert into elements.cron_runs (name, scheduled_at, ran_at, duration_ms, status, error, replica)
        select 'backup', make_timestamptz(1996 + 4 * n::integer, 2, 29, 0, 0, 0, 'UTC'), now(), 5, status,
               case status when 'failed' then E'Traceback:\\nOSError: full' end, 'gone:1'
        from unnest($1::text[]) with ordinality runs(status, n)
    """
    await site.db.execute(history, ["failed", "succeeded", "succeeded", "failed", "succeeded"])
    await page.goto(site.home)
    await expect(heading(page)).to_have_text("1 failing")
    problem = page.locator("article", has_text="backup")
    await expect(problem).to_contain_text("2 of its last 5 ticks failed")
    await problem.locator("summary").press("Enter")
    await press(page, "Run this tick again")
    await until_runs(site.db, "backup", "failed", count=3)
    await refresh(page)
    await expect(problem.locator(".badge")).to_have_css("text-decoration-line", "none")
    site.mended.touch()
    # A request counts as half of a double click for two seconds.
    await site.db.execute("update elements.cron_actions set asked_at = asked_at - interval '2 s'")

    async def has_run_again():
        await button(page, "Run this tick again").press("Enter")
        return len(await runs(site.db, "backup", "succeeded")) == 4

    await eventually(has_run_again)
    await expect(heading(page)).to_have_text("All 3 tasks on time")

    await page.goto(f"{site.home}/jobs/activity")
    await expect(page.locator("#task-activity figcaption span")).to_contain_text([re.compile("^4 "), re.compile("^3 ")])
    await page.goto(site.home)
    listed = await page.locator("#task-spread time.clock").get_attribute("datetime")
    assert datetime.fromisoformat(listed).astimezone(UTC).time() != datetime.min.time()
    await page.goto(f"{site.home}/tasks/spread")
    first = await page.locator("#schedule time.clock").first.get_attribute("datetime")
    assert datetime.fromisoformat(first) == datetime.fromisoformat(listed)
