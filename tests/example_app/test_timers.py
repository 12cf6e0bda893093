"""Timers, the signal and the limits, on the harness's clock."""

from datetime import UTC, datetime, timedelta

from elements_cron import sql
from tests.example_app.conftest import daily_in

ADA, BO = "ada@example.com", "bo@example.com"


async def mail(about, to="%"):
    query = "select * from crm.outbox where subject like $1 and recipient like $2 order by created_at"
    return await sql(query, f"%{about}%", to)


async def deal_id(company):
    return (await sql("select id from crm.deals where company = $1", company))[0]["id"]


async def test_a_proposal_is_chased_every_three_days_and_four_times_at_most(app, running):
    async with running("ChaseProposal") as (clock, _):
        await clock.advance(timedelta(days=3, seconds=-1))
        assert not await mail("Ironworks")
        await clock.advance("1s")
        assert len(await mail("Ironworks")) == 1
        await clock.advance("60 days")
        assert [each["body"] for each in await mail("Ironworks")] == [f"This is nudge {n} of 4." for n in (1, 2, 3, 4)]
        assert {job.state for job in await app.cron.jobs.list("ChaseProposal")} == {"succeeded"}


async def test_an_answer_ends_the_chase_and_a_new_proposal_starts_another(running):
    async with running("ChaseProposal") as (clock, browser):
        stage = f"/deals/{await deal_id('Imaginary Ironworks')}/stage"
        await clock.advance("4 days")
        await browser.post(stage, data={"stage": "lost"})
        await clock.advance("10 days")
        assert len(await mail("Ironworks")) == 1
        await browser.post(stage, data={"stage": "proposal"})
        await clock.advance("3 days")
        assert [each["body"] for each in await mail("Ironworks")] == ["This is nudge 1 of 4."] * 2


async def test_the_morning_email_keeps_to_8am_in_the_reps_zone_across_a_clock_change(running):
    # New York's clocks go forward on 10 March 2030, so 8am moves from 13:00 to 12:00 UTC.
    async with running("SendMorningEmail", now=datetime(2030, 3, 9, 12, 59, tzinfo=UTC)) as (clock, _):
        for step, count in [(0, 0), ("1m", 1), ("22h 59m", 1), ("1m", 2)]:
            await clock.advance(step)
            assert len(await mail("follow-ups", BO)) == count, clock.now
        assert (await mail("follow-ups", BO))[-1]["subject"] == "Your follow-ups for Sunday 10 March"


async def test_the_morning_email_lists_what_is_due_by_the_reps_own_date(running):
    async with running("SendMorningEmail", now=datetime(2030, 1, 7, 22, tzinfo=UTC)) as (clock, browser):
        await sql("delete from crm.follow_ups")
        hotels = await deal_id("Hypothetical Hotels")
        for title, day in [("Finished", 6), ("Late", 7), ("Today", 8), ("Later", 9)]:
            await browser.post("/follow-ups", data={"deal_id": hotels, "title": title, "due_on": f"2030-01-0{day}"})
        [finished] = await sql("select id from crm.follow_ups where title = 'Finished'")
        await browser.post(f"/follow-ups/{finished['id']}/done")
        await clock.advance("1h")  # It is the 8th in Tokyo, and still the 7th in UTC.
        [message] = await mail("follow-ups")
        assert message["body"] == "- Hypothetical Hotels: Late (overdue)\n- Hypothetical Hotels: Today"


async def test_a_rep_who_changes_zone_gets_one_email_at_the_new_8am(running):
    async with running("SendMorningEmail", now=datetime(2030, 1, 7, tzinfo=UTC)) as (clock, browser):
        await browser.post("/reps/1/mail/schedule", data=daily_in("America/Los_Angeles"))
        assert "07 January at 16:00 UTC" in (await browser.get("/reps/1")).text
        await clock.advance("15h 59m")
        assert not await mail("follow-ups", ADA)
        await clock.advance("1m")
        assert len(await mail("follow-ups", ADA)) == 1


async def test_a_change_of_zone_while_the_days_mail_is_overdue_still_gives_one(app, running):
    async with running("SendMorningEmail", now=datetime(2030, 1, 7, tzinfo=UTC)) as (clock, browser):
        await app.cron.jobs.pause("SendMorningEmail")
        await clock.advance("9h")
        await browser.post("/reps/1/mail/schedule", data=daily_in("America/Los_Angeles"))
        await app.cron.jobs.resume("SendMorningEmail")
        await clock.advance("14h")
        assert [each["subject"] for each in await mail("follow-ups", ADA)] == ["Your follow-ups for Monday 07 January"]


async def test_a_rep_chooses_when_mail_comes_and_stopped_mail_stays_stopped(running):
    async with running("SendMorningEmail", now=datetime(2030, 1, 7, tzinfo=UTC)) as (clock, browser):
        form = {"schedule": "Mon and Wed at 9am and 2pm", "zone": "Europe/Paris"}
        await browser.post("/reps/1/mail/schedule", data=form)
        await clock.advance("7 days")
        assert [each["subject"].split()[3] for each in await mail("follow-ups", ADA)] == ["Monday"] * 2 + [
            "Wednesday"
        ] * 2
        await browser.post("/reps/1/mail/stop")
        await clock.advance("3 days")
        assert len(await mail("follow-ups", ADA)) == 4


async def test_an_unknown_zone_changes_neither_the_rep_nor_the_schedule(app, running):
    async with running("SendMorningEmail") as (_, browser):
        before = await app.cron.jobs.list("SendMorningEmail")
        response = await browser.post("/reps/1/mail/schedule", data=daily_in("Europe/Berlim"))
        assert response.status_code == 400
        assert "Europe/Berlin" in response.text
        assert (await sql("select zone from crm.reps where id = 1"))[0]["zone"] == "Europe/London"
        assert await app.cron.jobs.list("SendMorningEmail") == before


async def test_an_export_is_polled_with_backoff_and_announced_once(running):
    async with running("WatchExport") as (clock, browser):
        await browser.post("/reps/2/exports")
        polls = []
        for second in range(9):
            await clock.advance(1 if second else 0)
            [export] = await sql("select * from crm.exports where rep_id = 2")
            polls.append(export["polls"])
            assert (await browser.get(f"/exports/{export['id']}")).status_code == (200 if second >= 7 else 404)
        assert polls == [1, 2, 2, 3, 3, 3, 3, 4, 4]
        assert len(await mail("export is ready", BO)) == 1
        assert "Fictional Freight,lead,41000" in (await browser.get(f"/exports/{export['id']}")).text


async def test_a_reminder_comes_once_three_days_before_a_trial_ends(running):
    async with running("RemindOfTrialEnd") as (clock, _):
        [(ends_at,)] = await sql("select trial_ends_at from crm.deals where company = 'Pretend Pottery'")
        await clock.advance(ends_at - clock.now - timedelta(days=3, seconds=1))
        assert not await mail("Pottery")
        await clock.advance("1s")
        assert len(await mail("Pottery: the trial ends soon", ADA)) == 1
        await clock.advance("400 days")
        assert len(await mail("Pottery")) == 1


async def test_a_trial_that_is_won_gets_no_reminder(app, running):
    async with running("RemindOfTrialEnd") as (clock, browser):
        pottery = await deal_id("Pretend Pottery")
        await clock.advance("5 days")
        await browser.post(f"/deals/{pottery}/stage", data={"stage": "won"})
        await clock.advance("10 days")
        assert not await mail("Pottery")
        assert [job.state for job in await app.cron.jobs.list("RemindOfTrialEnd", key=str(pottery))] == ["cancelled"]


async def test_a_won_deal_waits_for_its_signature_with_a_reminder_each_week(running):
    async with running("AwaitSignature") as (clock, browser):
        signature = f"/deals/{await deal_id('Nonesuch Nurseries')}/signature"
        await clock.advance("15 days")
        for name in ("N. Obody", "A repeated webhook"):
            await browser.post(signature, data={"name": name})
        await clock.advance("30 days")
        assert [(each["subject"].partition(": ")[2], each["body"]) for each in await mail("Nonesuch", ADA)] == [
            ("no signature after week 1", "This is a good time to call."),
            ("no signature after week 2", "This is a good time to call."),
            ("the contract is signed", "N. Obody signed it."),
        ]
        assert "signed by N. Obody" in (await browser.get("/")).text


async def test_the_wait_for_a_signature_ends_when_the_deal_is_lost_or_archived(app, running):
    async with running("AwaitSignature") as (clock, browser):
        freight = await deal_id("Fictional Freight")
        for stage in ("won", "lost"):
            await browser.post(f"/deals/{freight}/stage", data={"stage": stage})
        assert (await browser.post(f"/deals/{freight}/signature", data={"name": "Late"})).status_code == 409
        await sql("delete from crm.deals where company = 'Nonesuch Nurseries'")
        await clock.advance("8 days")
        assert [job.state for job in await app.cron.jobs.list("AwaitSignature")] == ["cancelled", "succeeded"]
        assert not await mail("")


async def test_all_mail_shares_one_rate_and_each_rep_has_one_of_their_own(running):
    async with running("SendMail, SendFollowUpsNow") as (clock, browser):
        for rep in [1] * 7 + [2] * 4:
            await browser.post(f"/reps/{rep}/mail/now")
        await clock.advance()
        assert len(await mail("")) == 10  # Of three welcomes and eleven others.
        await clock.advance("5s")
        assert [len(await mail("follow-ups", rep)) for rep in (ADA, BO)] == [5, 4]
        await clock.advance("1m")
        assert len(await mail("follow-ups", ADA)) == 7
