"""What the manual's examples do when they are used. Each function is named after a page, and is given its code.

Run as `python -m tests.manual.scenarios PAGE`, beside an `example.py`: pages reuse the names of jobs, so each needs
a process of its own.
"""

import asyncio
import importlib
import sys
from contextlib import asynccontextmanager, redirect_stdout
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from io import StringIO
from unittest.mock import patch

import httpx2
import pytest
from starlette.applications import Starlette

from elements_cron import Cron, JobFailed, sql
from elements_cron.testing import harness

MONDAY = datetime(2026, 1, 5, tzinfo=UTC)
OUTPUT = StringIO()


def printed():
    """The lines since the last call."""
    lines = OUTPUT.getvalue().splitlines()
    OUTPUT.seek(OUTPUT.truncate(0))
    return lines


async def tables(*definitions):
    for definition in definitions:
        await sql(f"create table {definition}")


async def value(query):
    return (await sql(query))[0][0]


async def readme(page):
    async with harness(page.app, now=MONDAY + timedelta(hours=9, seconds=-1)) as clock:
        await clock.advance(1)
    assert [line.partition(":")[0] for line in printed()] == ["tables", "sending the newsletter"]


async def tasks(page):
    prices = {}

    @asynccontextmanager
    async def with_prices(_):
        yield {"prices": prices}

    async with harness(page.app):
        await tables("accounts as select id, 5 as credit from generate_series(1, 2) id")
        await tables("events as select timestamptz '2000-01-01' as created_at")
        await tables("prices as select 'pen' as sku, 90 as cents")
        await sql("create materialized view stats as select count(*) from events")

    page.app.cron.attach(Starlette(lifespan=with_prices))
    async with harness(page.app.cron, now=MONDAY + timedelta(minutes=59)) as clock:
        await clock.advance("362 minutes")
        assert printed() == ["daily report for 2026-01-05", "weekly report for 2026-01-05"]
        assert await value("select count from stats") == 0
    assert prices == {"pen": 90}

    await page.script()
    async with page.app.cron.connect():
        assert await value("select array_agg(credit order by id) from accounts") == [4, 6]


async def jobs(page):
    async with harness(page.app) as clock:
        await tables("invoices as select 1 as id, 'ada@example.com' as email, false as issued")
        await tables("report_pages as select 1 as report_id, generate_series(1, 3) as page")
        await page.issue(1)
        report = await page.RenderReport(report_id=1).schedule()
        await clock.advance()
        assert printed() == ["sending to ada@example.com"]
        assert await page.app.cron.jobs.result(report) == 3


async def timers(page):
    async with harness(page.app, now=MONDAY) as clock:
        await tables("exports as select 1 as id, false as ready", "accounts as select 2 as id")
        await page.WatchExport(export_id=1).schedule()
        await page.SyncInbox(account_id=2).schedule()
        await clock.advance("5m")
        assert printed() == ["syncing 2", "syncing 2"]

        await sql("update exports set ready = true")
        await sql("delete from accounts")
        await page.MondayReport().schedule()
        await page.TrialReminder(account_id=3, ends_at=MONDAY + timedelta(days=4)).schedule()
        await clock.advance("2 days")
    assert printed() == ["ready: 1", "report for 2026-01-05 09:00:00-05:00", "your trial ends soon: 3"]


async def workflows(page):
    async with harness(page.app) as clock:
        billing, account = await page.BillEveryone().schedule(), await page.Account().schedule()
        await page.Job.schedule_many(page.Refund() for _ in range(25))
        for event in ("signed up", "paid"):
            await page.app.cron.jobs.signal(account, "event", event)
        await clock.advance("1s")
        assert await page.app.cron.jobs.result(billing) == Decimal("59.40")
        assert len(await page.app.cron.jobs.list(page.Refund, state="succeeded")) == 20
    assert printed() == ["signed up after []", "paid after ['signed up']"]


async def retrying(page):
    async def refuse(self):
        raise JobFailed("The provider is down.")

    async with harness(page.app) as clock:
        for invoice_id in (1, 2):
            await page.Charge(invoice_id=invoice_id).schedule(key=str(invoice_id))
        await page.cancel_charge(1)
        with patch.object(page.Charge, "run", refuse), pytest.raises(JobFailed):
            await clock.advance()
        assert await page.after_an_outage() == 1
        await clock.advance()
        assert [job.state for job in await page.app.cron.jobs.list()] == ["succeeded", "cancelled"]


async def deploying(page):
    cron = Cron()
    async with harness(cron) as clock:
        job_id = await page.Escalate(account_id=1).schedule()
        await clock.advance("23h")
        assert (await cron.jobs.get(job_id)).state == "waiting"
        await clock.advance("1h")
        assert (await cron.jobs.get(job_id)).state == "succeeded"


async def migrating(page):
    async with harness(page.app, now=MONDAY + timedelta(hours=6, minutes=29)) as clock:
        await clock.advance("1m")
    assert printed() == ["refreshing", "24 pages in all"]


async def admin(page):
    client = httpx2.AsyncClient(transport=httpx2.ASGITransport(page.app), base_url="http://test")
    async with harness(page.app), client:
        await tables("staff_logins as select 'ada' as token, now() + '1 day' as expires_at")
        for login, status in (("ada", 200), ("eve", 401)):
            assert (await client.get("/_elements/cron", headers={"Cookie": f"login={login}"})).status_code == status


if __name__ == "__main__":
    with redirect_stdout(OUTPUT):
        asyncio.run(globals()[sys.argv[1]](importlib.import_module("example")))
