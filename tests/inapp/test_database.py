"""`database_password` and `cron.database_url`."""

import asyncio
import threading
import time
from urllib.parse import urlsplit

import pytest
from sqlalchemy import NullPool, text
from sqlalchemy.ext.asyncio import create_async_engine

from elements_cron import App, Cron, Job, SetupError, sql
from elements_cron.testing import harness
from tests.support.apps import serving, until_job
from tests.support.waiting import eventually


@pytest.fixture
async def role(database_url, db, superuser):
    """A role whose password the test may change, and a URL for it that has none."""
    url = urlsplit(database_url)
    name = f"rotating_{url.path[1:]}"
    superuser.execute(f"create role {name} superuser login password 'first'")
    return name, url._replace(netloc=f"{name}@{url.hostname}:{url.port}").geturl()


@pytest.mark.parametrize("is_async", [False, True])
async def test_each_new_connection_asks_for_the_password(role, db, is_async):
    (name, url), current, threads = role, ["first"], set()

    def plain():
        threads.add(threading.current_thread())
        return current[0]

    async def awaited():
        return plain()

    async with Cron(database_url=url, database_password=awaited if is_async else plain).connect():
        await sql("select 1")
        await db.execute(f"alter role {name} password 'second'")
        current[0] = "second"
        assert len(await asyncio.gather(*(sql("select pg_sleep(0.05)") for _ in range(3)))) == 3
    assert (threads == {threading.current_thread()}) is is_async


async def test_leases_are_renewed_while_a_job_blocks_the_loop_that_gives_passwords(role, db):
    renewals = "select count(*) from elements.job_leases where expires_at > now()"

    class Blocks(Job, name="password: blocks", max_attempts=1):
        async def run(self):
            time.sleep(3.2)
            return await db.fetchval(renewals)

    async def password():
        return "first"

    async with serving(App(database_url=role[1], database_password=password, worker=True, lease=3)) as app:
        assert await app.cron.jobs.result(await Blocks().schedule(), timeout=30) == 1


async def test_a_function_that_fails_is_an_outage_and_no_secret_is_shown(role, db, caplog):
    class Later(Job, name="password: later"):
        async def run(self): ...

    def password():
        if "database_password gave no password: ValueError" not in caplog.text:
            raise ValueError("hunter2")
        return "first"

    async with serving(App(database_url=role[1], database_password=password, worker=True)):
        await eventually(lambda: caplog.text)
        await until_job(db, await Later().schedule(), "succeeded")
    assert "hunter2" not in caplog.text
    with pytest.raises(SetupError, match="returned a NoneType"):
        await Cron(database_url=role[1], database_password=lambda: None).connect().__aenter__()
    with pytest.raises(SetupError, match="goes in the URL") as refusal:
        Cron(database_password="hunter2")
    assert "hunter2" not in str(refusal.value)


async def test_the_password_is_not_sent_to_another_database(database_url):
    cron = Cron(database_url="postgresql://app@127.0.0.1:1/real", database_password=lambda: 1 / 0)
    async with harness(cron, database_url=database_url):
        assert await sql("select 1") == [(1,)]


async def test_the_apps_engine_reaches_the_database_in_use(database_url, tmp_path, monkeypatch):
    async def name_of_database(cron):
        url = cron.database_url.replace("postgresql", "postgresql+psycopg", 1)
        async with create_async_engine(url, poolclass=NullPool).connect() as connection:
            return await connection.scalar(text("select current_database()"))

    assert database_url.endswith(
        await name_of_database(Cron(database_url=database_url.replace("postgresql", "postgres")))
    )
    monkeypatch.chdir(tmp_path)
    cron = Cron(dev=True)
    with pytest.raises(RuntimeError, match="in the app's lifespan"):
        _ = cron.database_url
    async with harness(cron):
        assert [(await name_of_database(cron),)] == await sql("select current_database()")
