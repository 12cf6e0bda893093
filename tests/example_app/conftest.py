import asyncio
import email
import email.policy
import importlib
import shutil
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from aiosmtpd.smtp import SMTP

from elements_cron.jobs.declaring.registry import JOB_CLASSES
from elements_cron.store.embedded.account import Account
from elements_cron.testing import harness
from tests.support.postgres import server_folder
from tests.support.processes import REPOSITORY

EXAMPLE = REPOSITORY / "example_app"


@pytest.fixture(autouse=True)
def no_mail_server(monkeypatch):
    """A developer's own settings must never make a test send real mail."""
    monkeypatch.delenv("SMTP_URL", raising=False)
    monkeypatch.delenv("MAIL_FROM", raising=False)


def daily_in(zone):
    return {"schedule": "every day at 8am", "zone": zone}


class Mailbox:
    def __init__(self):
        self.messages = []
        self.refusals = {}  # By address, "MAIL" or "DATA". Each is given once.

    async def handle_MAIL(self, server, session, envelope, address, options):
        if "MAIL" not in self.refusals:
            envelope.mail_from = address
        return self.refusals.pop("MAIL", "250 OK")

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return self.refusals.pop(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        if "DATA" in self.refusals:
            return self.refusals.pop("DATA")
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


@pytest.fixture
def app(database_url, monkeypatch):
    """Imported afresh and then forgotten, because the names of jobs and modules are global to a process."""
    monkeypatch.setenv("DATABASE_URL", database_url)
    monkeypatch.syspath_prepend(EXAMPLE)
    other_jobs, other_modules = JOB_CLASSES.copy(), _take_modules()
    JOB_CLASSES.clear()
    try:
        yield importlib.import_module("index").app
    finally:
        _take_modules()
        sys.modules.update(other_modules)
        JOB_CLASSES.clear()
        JOB_CLASSES.update(other_jobs)


@pytest.fixture
def running(app, monkeypatch):
    """The harness and a browser. Name what may run: days of five-second ticks would take minutes."""

    @asynccontextmanager
    async def running(only, now=None):
        monkeypatch.setenv("ELEMENTS_ONLY", only)
        browser = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://crm.test")
        async with harness(app, now=now) as clock, browser:
            yield clock, browser

    return running


@pytest.fixture
def folder():
    """A copy of the example, where the user that runs Postgres can reach it."""
    parent = server_folder(Account.for_server())
    ignored = shutil.ignore_patterns(".elements", "__pycache__", ".*_cache")
    yield shutil.copytree(EXAMPLE, parent / "my projects" / "example app", ignore=ignored)
    shutil.rmtree(parent, ignore_errors=True)


def _take_modules():
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in ("index", "crm")}
