import asyncio
from datetime import UTC, datetime

import asyncpg
import pytest

from elements_cron import sql
from tests.support.waiting import eventually


async def column(query, *args):
    return [row[0] for row in await sql(query, *args)]


async def test_stats_follow_the_deals_within_five_seconds(running):
    async with running("*") as (clock, browser):
        await browser.post("/deals", data={"rep_id": 1, "company": "Unreal Umbrellas", "dollars": 500})
        assert "$53,500" in (await browser.get("/")).text
        await clock.advance("5s")
        assert "$54,000" in (await browser.get("/")).text


async def test_the_archive_takes_only_deals_that_closed_long_ago(running):
    async with running("archive old rows") as (clock, _):
        await clock.advance("1 day")
        assert await column("select company from crm.archived_deals") == ["Once Upon a Timber"]
        assert await column("select count(*) from crm.deals") == [7]


async def test_a_deal_is_archived_only_once_its_follow_ups_are_done_even_one_added_at_that_moment(running, db):
    async with running("archive old rows") as (clock, browser):
        async with db.transaction():
            follow_up = await db.fetchval("""
                insert into crm.follow_ups (deal_id, title, due_on)
                select id, 'Ask again', current_date from crm.deals where stage = 'lost' returning id
            """)
            night = asyncio.create_task(clock.advance("1 day"))
            await eventually(
                lambda: db.fetch("select 1 from pg_locks where pg_backend_pid() = any(pg_blocking_pids(pid))")
            )
        await night
        assert "Ask again" in (await browser.get("/reps/2")).text
        await browser.post(f"/follow-ups/{follow_up}/done")
        await clock.advance("1 day")
        assert await column("select company from crm.archived_deals") == ["Once Upon a Timber"]


async def test_a_trial_expires_with_one_notice(running):
    async with running("expire trials, SendMail") as (clock, _):
        await sql("update crm.deals set trial_ends_at = now() + interval '2 hours' where company = 'Pretend Pottery'")
        await clock.advance("1h")
        assert not await column("select company from crm.deals where stage = 'expired'")
        await clock.advance("5h")
        assert await column("select company from crm.deals where stage = 'expired'") == ["Pretend Pottery"]
        assert await column("select recipient from crm.outbox where subject like '%expired'") == ["ada@example.com"]


async def test_no_trial_expires_if_its_notice_cannot_be_enqueued(running):
    async with running("expire trials") as (clock, _):
        await sql("update crm.deals set trial_ends_at = now() - interval '1 day' where stage = 'trial'")
        [schema] = await column("select nspname::text from pg_namespace where nspname like 'elements_test_%'")
        await sql(f"alter table {schema}.jobs add constraint no_more_mail check (name <> 'SendMail') not valid")
        with pytest.raises(asyncpg.CheckViolationError):
            await clock.advance("1h")
        assert not await column("select company from crm.deals where stage = 'expired'")


async def test_the_newsletter_is_one_job_for_each_rep(app, running):
    monday = datetime(2030, 1, 7, 13, 59, tzinfo=UTC)
    async with running("weekly newsletter, SendNewsletter", now=monday) as (clock, _):
        await sql("update crm.deals set closed_at = '2030-01-03' where stage = 'won'")
        await clock.advance("1m")
        assert sorted(job.fields["rep_id"] for job in await app.cron.jobs.list("SendNewsletter")) == [1, 2, 3]
        assert await column("select body from crm.outbox") == ["- Ada Example won Nonesuch Nurseries ($8,200)"] * 3

        await app.cron.run_now("weekly newsletter", clock.now)
        await clock.advance()
        assert len(await app.cron.jobs.list("SendNewsletter")) == 6
        assert await column("select count(*) from crm.outbox") == [3], "a repeated tick has the same key"
