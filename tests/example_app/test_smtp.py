"""Mail through a real SMTP server on loopback."""

import re
from datetime import UTC, datetime

import aiosmtplib
import pytest

from elements_cron import JobFailed, SetupError, sql
from tests.example_app.conftest import daily_in


async def test_mail_goes_to_the_server_and_not_to_the_outbox(mailbox, running):
    async with running("SendMail") as (clock, _):
        await clock.advance()
        assert mailbox.recipients == ["ada@example.com", "bo@example.com", "chika@example.com"]
        assert len({message["Message-ID"] for message in mailbox.messages}) == 3
        assert not await sql("select 1 from crm.outbox")


async def test_a_company_name_cannot_add_a_header(mailbox, running):
    company = "Café\r\nBcc: other@example.com =?utf-8?q?=0AX-Extra:_1?="
    async with running("ChaseProposal") as (clock, _):
        await sql("update crm.deals set company = $1", company)
        await clock.advance("3 days")
    message = mailbox.messages[0]
    assert message["Subject"].startswith("Café Bcc: other@example.com ")
    assert (message["Bcc"], message["X-Extra"]) == (None, None)


async def test_a_4xx_is_retried_and_a_5xx_is_final_at_every_stage_and_both_are_shown(mailbox, running):
    async with running("SendFollowUpsNow") as (clock, browser):
        for stage in ("MAIL", "bo@example.com", "DATA"):
            for code, raised, shown, arrived in [
                (451, aiosmtplib.SMTPException, "Delayed", 1),
                (530, JobFailed, "Not sent", 0),
            ]:
                mailbox.messages.clear()
                mailbox.refusals[stage] = f"{code} <No> at {stage}"
                await browser.post("/reps/2/mail/now")
                with pytest.raises(raised):
                    await clock.advance()
                for path in ("/reps/2", "/outbox"):
                    assert re.search(f"{shown}.*{code} .*&lt;No&gt; at {stage}", (await browser.get(path)).text)
                await clock.advance("1 day")
                assert len(mailbox.messages) == arrived
                assert "Delayed" not in (await browser.get("/outbox")).text


async def test_mail_that_runs_out_of_attempts_is_shown_as_not_sent(mailbox, running):
    async with running("SendFollowUpsNow") as (clock, browser):
        await browser.post("/reps/2/mail/now")
        for _ in range(8):
            assert "Not sent" not in (await browser.get("/reps/2")).text
            mailbox.refusals["MAIL"] = "451 Later"
            with pytest.raises(aiosmtplib.SMTPException):
                await clock.advance("2h")
        await clock.advance()
        assert "Not sent" in (await browser.get("/reps/2")).text


async def test_a_rep_who_flies_west_after_the_days_mail_gets_no_second_one(mailbox, running):
    async with running("SendMorningEmail", now=datetime(2030, 1, 7, 7, tzinfo=UTC)) as (clock, browser):
        await clock.advance("2h")
        await browser.post("/reps/1/mail/schedule", data=daily_in(" america/los_angeles "))
        page = (await browser.get("/reps/1")).text
        assert re.search("<li>(.*?) <", page)[1] == "Tue 08 Jan 2030, 08:00 PST"
        await clock.advance("2 days")
    subjects = [message["Subject"] for message in mailbox.messages if message["To"] == "ada@example.com"]
    assert subjects == ["Your follow-ups for Monday 07 January", "Your follow-ups for Tuesday 08 January"]


async def test_a_password_is_not_sent_without_tls(mailbox, running, monkeypatch, caplog):
    monkeypatch.setenv("SMTP_URL", f"smtp://crm:hunter2@{mailbox.address}")
    async with running("SendMail") as (clock, _):
        with pytest.raises(JobFailed, match="STARTTLS"):
            await clock.advance()
    assert not mailbox.messages
    assert "hunter2" not in caplog.text


async def test_an_address_that_the_server_cannot_spell_is_final(mailbox, running):
    async with running("SendFollowUpsNow") as (clock, browser):
        await sql("update crm.reps set email = 'bø@example.com' where id = 2")
        page = (await browser.post("/reps/2/mail/now")).headers["location"]
        assert "on its way" in (await browser.get(page)).text
        with pytest.raises(JobFailed, match="SMTPUTF8"):
            await clock.advance()
        assert "could not be sent" in (await browser.get(page)).text


async def test_a_bad_url_stops_start_up_and_is_not_quoted(running, monkeypatch):
    for url in ("http://crm:hunter2@127.0.0.1", "smtp://crm:hunter2", "smtp://crm:hunter2/x@127.0.0.1"):
        monkeypatch.setenv("SMTP_URL", url)
        with pytest.raises(SetupError, match="SMTP_URL can't be read") as caught:
            async with running("SendMail"):
                pass
        assert "hunter2" not in str(caught.value)
        assert caught.value.__context__ is None
