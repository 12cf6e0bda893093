"""The mail server that SMTP_URL names."""

import os
from dataclasses import dataclass, field
from email.message import EmailMessage
from typing import Self
from urllib.parse import unquote, urlsplit

import aiosmtplib
from elements_cron import SetupError

PORTS = {"smtp": 587, "smtps": 465}


@dataclass(frozen=True)
class Smtp:
    host: str
    port: int
    tls: bool
    username: str
    password: str = field(repr=False)

    @classmethod
    def from_environment(cls) -> Self | None:
        if not (text := os.environ.get("SMTP_URL", "").strip()):
            return None
        try:
            url = urlsplit(text)
            if url.scheme in PORTS and url.hostname and url.path in ("", "/") and not (url.query or url.fragment):
                login = unquote(url.username or ""), unquote(url.password or "")
                return cls(url.hostname, url.port or PORTS[url.scheme], url.scheme == "smtps", *login)
        except ValueError:
            pass  # Its message may quote the password.
        raise SetupError(
            "SMTP_URL can't be read. Write smtp://user:password@host:587 or smtps://user:password@host:465, "
            "with any punctuation in the password percent-encoded."
        )

    async def send(self, message: EmailMessage) -> None:
        await aiosmtplib.send(
            message,
            hostname=self.host,
            port=self.port,
            username=self.username or None,
            password=self.password or None,
            use_tls=self.tls,
            # A password never travels in the clear. With none, STARTTLS is used where it is offered.
            start_tls=True if self.username and not self.tls else None,
        )


def explain(error: Exception) -> tuple[str, bool]:
    """What went wrong, and whether that is final, like a 5xx or a missing feature. A 4xx or an outage may pass."""
    reply = error.recipients[0] if isinstance(error, aiosmtplib.SMTPRecipientsRefused) else error
    if isinstance(reply, aiosmtplib.SMTPResponseException):
        return f"The mail server said: {reply.code} {reply.message!r}", reply.code >= 500
    # When a server lacks STARTTLS or AUTH, aiosmtplib raises its base class.
    lacking = type(error) in (aiosmtplib.SMTPNotSupported, aiosmtplib.SMTPException)
    return f"The mail server can't be used: {error}", lacking
