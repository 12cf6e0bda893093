"""Mail to a rep: by SMTP where SMTP_URL is set, and otherwise to the outbox page."""

import os
from datetime import UTC, datetime
from email.message import EmailMessage
from ssl import SSLError

from aiosmtplib import SMTPException
from elements_cron import Job, JobFailed, Limit, sql

from crm.smtp import Smtp, explain

# Mail providers cap how fast an account may send. The name makes it one limit for every class, across all workers.
MAIL_SERVER = Limit(rate="10/s", name="mail server")


class MailingJob(Job, max_attempts=8, timeout="2m", limits=[MAIL_SERVER]):
    """The base of every job that sends mail. It has no `run`, so it only lends its options and methods."""

    async def send(self, rep_id: int, subject: str, body: str, *, key: str | None = None) -> None:
        """Sends one message for each `key`. The default is the same through a job's retries, and new each turn.

        A worker that dies just after SMTP took the message sends it again, under the same Message-ID.
        """
        key = key or self.context.idempotency_key
        if await were_sent([key]):
            return
        try:
            await _deliver(rep_id, subject, body, key)
        except (SMTPException, SSLError) as error:
            problem, final = explain(error)
            await _record(key, self.context.id, rep_id, subject, "failed" if final else "delayed", problem)
            if final:
                raise JobFailed(problem) from None  # No retries.
            raise
        await _record(key, self.context.id, rep_id, subject, "sent", None)

    async def on_failure(self, error: str) -> None:
        """No attempt is left, so what was delayed will not be sent."""
        query = "update crm.deliveries set status = 'failed' where job_id = $1 and status = 'delayed'"
        await sql(query, self.context.id)


class SendMail(MailingJob):
    """For code that should not wait for a mail server, or that is inside a transaction."""

    rep_id: int
    subject: str
    body: str

    async def run(self) -> None:
        await self.send(self.rep_id, self.subject, self.body)


async def were_sent(keys: list[str]) -> set[str]:
    return {key for (key,) in await sql("select key from crm.deliveries where key = any($1) and status = 'sent'", keys)}


async def _deliver(rep_id: int, subject: str, body: str, key: str) -> None:
    [rep] = await sql("select email from crm.reps where id = $1", rep_id)
    if smtp := Smtp.from_environment():
        await smtp.send(_message(rep["email"], subject, body, key))
    else:
        query = "insert into crm.outbox (key, recipient, subject, body) values ($1, $2, $3, $4) on conflict do nothing"
        await sql(query, key, rep["email"], subject, body)


async def _record(key: str, job_id: int, rep_id: int, subject: str, status: str, problem: str | None) -> None:
    query = """
        insert into crm.deliveries (key, job_id, rep_id, subject, status, problem) values ($1, $2, $3, $4, $5, $6)
        on conflict (key) do update set job_id = $2, status = $5, problem = $6, tried_at = default
    """
    await sql(query, key, job_id, rep_id, subject, status, problem)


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
