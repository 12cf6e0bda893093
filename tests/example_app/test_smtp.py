"""Mail through a real SMTP server on loopback."""

import asyncio
import email
import email.policy

import aiosmtplib
import pytest
from aiosmtpd.smtp import SMTP

from elements_cron import JobFailed, SetupError, sql


class Mailbox:
    def __init__(self):
        self.messages = []
        self.refusals = {}

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return self.refusals.pop(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    @property
    def recipients(self):
        return sorted(message["To"] for message in self.messages)


@pytest.fixture
async def mailbox(monkeypatch, no_mail_server):
    mailbox = Mailbox()
    loop = asyncio.get_running_loop()
    async with await loop.create_server(lambda: SMTP(mailbox, hostname="mail.test"), "127.0.0.1", 0) as server:
        mailbox.address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        monkeypatch.setenv("SMTP_URL", f"smtp://{mailbox.address}")
        yield mailbox


async def test_mail_goes_to_the_server_and_not_to_the_outbox(mailbox, running):
    async with running("SendMail") as (clock, _):
        await clock.advance()
        assert mailbox.recipients == ["ada@example.com", "bo@example.com", "chika@example.com"]
        assert len({message["Message-ID"] for message in mailbox.messages}) == 3
        assert not await sql("select from crm.outbox")


async def test_a_company_name_cannot_add_a_header(mailbox, running):
    company = "Café\r\nBcc: other@example.com =?utf-8?q?=0AX-Extra:_1?="
    async with running("ChaseProposal") as (clock, _):
        await sql("update crm.deals set company = $1", company)
        await clock.advance("3 days")
    message = mailbox.messages[0]
    assert message["Subject"].startswith("Café Bcc: other@example.com ")
    assert (message["Bcc"], message["X-Extra"]) == (None, None)


async def test_a_passing_refusal_is_retried(mailbox, running):
    mailbox.refusals["bo@example.com"] = "451 Try again later"
    async with running("SendMail") as (clock, _):
        with pytest.raises(aiosmtplib.SMTPRecipientsRefused):
            await clock.advance()
        await clock.advance("1m")
    assert mailbox.recipients == ["ada@example.com", "bo@example.com", "chika@example.com"]


async def test_an_unknown_address_is_not_retried(mailbox, running):
    mailbox.refusals["bo@example.com"] = "550 No such user"
    async with running("SendMail") as (clock, _):
        with pytest.raises(JobFailed, match="No such user"):
            await clock.advance()
        await clock.advance("1 day")
    assert mailbox.recipients == ["ada@example.com", "chika@example.com"]


async def test_a_password_is_not_sent_without_tls(mailbox, running, monkeypatch, caplog):
    monkeypatch.setenv("SMTP_URL", f"smtp://crm:hunter2@{mailbox.address}")
    async with running("SendMail") as (clock, _):
        with pytest.raises(aiosmtplib.SMTPException, match="STARTTLS"):
            await clock.advance()
    assert not mailbox.messages
    assert "hunter2" not in caplog.text


async def test_a_bad_url_stops_start_up_and_is_not_quoted(running, monkeypatch):
    for url in ("http://crm:hunter2@127.0.0.1", "smtp://crm:hunter2", "smtp://crm:hunter2/x@127.0.0.1"):
        monkeypatch.setenv("SMTP_URL", url)
        with pytest.raises(SetupError, match="SMTP_URL can't be read") as caught:
            async with running("SendMail"):
                pass
        assert "hunter2" not in str(caught.value)
        assert caught.value.__context__ is None
