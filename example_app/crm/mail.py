"""Mail to a rep: by SMTP where SMTP_URL is set, and otherwise to the outbox page."""

import os
from datetime import UTC, datetime
from email.message import EmailMessage
from uuid import UUID, uuid4

from elements_cron import Job, sql
from pydantic import Field

from crm.smtp import Smtp


class SendMail(Job, max_attempts=8, timeout="2m"):
    """For code that should not wait for a mail server, or that is inside a transaction."""

    rep_id: int
    subject: str
    body: str
    message_id: UUID = Field(default_factory=uuid4)  # Stored with the job, so every attempt has the same.

    async def run(self) -> None:
        await send(self.rep_id, self.subject, self.body, key=str(self.message_id))


async def send(rep_id: int, subject: str, body: str, *, key: str) -> None:
    """A job may run twice. The outbox drops a repeated `key`; SMTP can't, but the copies share a Message-ID."""
    [rep] = await sql("select email from crm.reps where id = $1", rep_id)
    if smtp := Smtp.from_environment():
        await smtp.send(_message(rep["email"], subject, body, key))
    else:
        query = "insert into crm.outbox (key, recipient, subject, body) values ($1, $2, $3, $4) on conflict do nothing"
        await sql(query, key, rep["email"], subject, body)


def _message(recipient: str, subject: str, body: str, key: str) -> EmailMessage:
    message = EmailMessage()
    message["From"] = os.environ.get("MAIL_FROM") or "Example CRM <crm@example.com>"
    message["To"] = recipient
    # A subject holds users' text. A line break would start another header, and "=?" an encoded word.
    message["Subject"] = " ".join(subject.replace("=?", "= ?").split())
    message["Date"] = datetime.now(UTC)
    message["Message-ID"] = f"<{key}@crm.example.com>"
    message.set_content(body)
    return message
