"""`schedule_sync` and `signal_sync` on a connection of the user's, with and without a running app."""

import asyncio
import subprocess
import sys
import threading
from contextlib import suppress

import psycopg
import pytest
import sqlalchemy

from elements_cron import Cron, Job, SetupError
from elements_cron.runtime import scope
from elements_cron.runtime.calls import declared
from elements_cron.testing import harness
from tests.drivers import libraries
from tests.support.waiting import eventually, until


class Parcel(Job, name="drivers: parcel"):
    note: str = "50% :off $1"

    async def run(self):
        return (await self.wait(signal="arrived")).data


@pytest.fixture(autouse=True)
def no_other_apps(monkeypatch):
    monkeypatch.setattr(declared, "_DECLARED", [])


def migrated(url, **settings):
    cron = Cron(database_url=url, **settings)
    with cron.connect():
        return cron


def rows(url, query):
    with psycopg.connect(url) as connection:
        return connection.execute(query).fetchall()


def test_with_no_app_running_a_rollback_enqueues_nothing_and_a_commit_once(database_url):
    cron = migrated(database_url, schema="shop", tz="Asia/Tokyo")
    for done, begin in enumerate(libraries.BLOCKING):
        for commit in (False, True):
            with suppress(ZeroDivisionError), begin(database_url) as connection:
                Parcel().schedule_sync(repeat="every day at 8am", key=begin.__name__, connection=connection)
                assert cron.jobs.signal_sync(Parcel, "arrived", ["%s"], key=begin.__name__, connection=connection)
                assert not cron.jobs.signal_sync(Parcel, "arrived", key="nobody", connection=connection)
                if not commit:
                    raise ZeroDivisionError
            stored = "select extract(hour from run_at at time zone 'UTC'), fields ->> 'note' from shop.jobs"
            assert rows(database_url, stored) == [(23, "50% :off $1")] * (done + commit), begin
            assert rows(database_url, "select count(*) from shop.job_signals") == [(done + commit,)], begin


async def test_under_the_harness_they_use_its_schema_and_the_callers_thread(database_url):
    cron, engine, threads = Cron(database_url=database_url), libraries.engine_for(database_url, "psycopg"), set()
    sqlalchemy.event.listen(engine, "before_cursor_execute", lambda *_: threads.add(threading.current_thread()))

    def handler():
        with engine.begin() as connection:
            job_id = Parcel().schedule_sync(connection=connection)
            cron.jobs.signal_sync(job_id, "arrived", {"kg": 2}, connection=connection)
        assert threads == {threading.current_thread()}
        return job_id

    async with harness(cron) as clock:
        job_id = await asyncio.to_thread(handler)
        await clock.advance()
        assert await cron.jobs.result(job_id) == {"kg": 2}


async def test_a_thread_may_use_an_async_connection_of_the_running_apps_loop(database_url, db):
    async with Cron(database_url=database_url).connect(), db.transaction():
        job_id = await asyncio.to_thread(Parcel().schedule_sync, connection=db)
        assert await db.fetchval("select id from elements.jobs") == job_id
        assert rows(database_url, "select 1 from elements.jobs") == []


async def test_a_thread_cannot_mean_the_session_of_an_asyncio_task(database_url):
    async with Cron(database_url=database_url).connect(), libraries.sqlalchemy_async_scoped_session(database_url) as s:
        with pytest.raises(TypeError, match=r"pass `session\(\)`"):
            await asyncio.to_thread(Parcel().schedule_sync, connection=s)
        job_id = await asyncio.to_thread(Parcel().schedule_sync, connection=s())
    assert rows(database_url, "select id from elements.jobs") == [(job_id,)]


async def test_a_thread_that_outlives_its_timeout_enqueues_nothing(database_url, db):
    outcome = []

    class Slow(Job, name="drivers: slow", timeout=0.05, max_attempts=1):
        def run(self):
            execution = scope.current_execution()
            until(lambda: execution.stopped)
            with psycopg.connect(database_url) as connection, pytest.raises(RuntimeError) as caught:
                Parcel().schedule_sync(connection=connection)
            outcome.append(str(caught.value))

    async with harness(Cron(database_url=database_url)) as clock:
        await Slow().schedule()
        with pytest.raises(TimeoutError):
            await clock.advance()
        assert "this run is over" in (await eventually(lambda: outcome))[0]


async def test_a_call_of_the_wrong_kind_names_the_right_one(database_url):
    with psycopg.connect(database_url) as connection, pytest.raises(RuntimeError, match="write `await schedule"):
        Parcel().schedule_sync(connection=connection)
    for begin in set(libraries.AWAITED) - {libraries.sqlalchemy_async_scoped_session}:
        async with begin(database_url) as connection:
            with pytest.raises(TypeError, match=r"async connection.*write `await schedule"):
                await asyncio.to_thread(Parcel().schedule_sync, connection=connection)
    with pytest.raises(RuntimeError, match="No app is running"):
        await asyncio.to_thread(Parcel().schedule_sync)


def test_a_database_that_was_never_set_up_is_explained(database_url):
    for begin in libraries.BLOCKING:
        with (
            pytest.raises(SetupError, match=r'schema "elements".*elements db migrate'),
            begin(database_url) as connection,
        ):
            Parcel().schedule_sync(connection=connection)


def test_the_schema_and_the_zone_are_never_guessed(database_url, monkeypatch):
    daily = {"repeat": "every day at 8am", "key": "k"}
    migrated(database_url, schema="shop")
    declared._DECLARED.clear()
    with psycopg.connect(database_url, autocommit=True) as connection:
        monkeypatch.setenv("ELEMENTS_SCHEMA", "shop")
        with pytest.raises(RuntimeError, match="has made no app"):
            Parcel().schedule_sync(connection=connection, **daily)
        Parcel().schedule_sync(connection=connection, tz="Asia/Tokyo", **daily)

        Cron(tz="Asia/Tokyo"), Cron(schema="of_another_database", tz="Europe/Paris")
        Parcel().schedule_sync(connection=connection, **daily)
        Cron(tz="Europe/Rome")
        Parcel().schedule_sync(connection=connection)
        with pytest.raises(RuntimeError, match=r"tz differs \(Asia/Tokyo, Europe/Rome\)"):
            Parcel().schedule_sync(connection=connection, **daily)

        other = migrated(database_url, schema="other")
        with pytest.raises(RuntimeError, match=r"schema differs \(other, shop\)"):
            Parcel().schedule_sync(connection=connection)
        with other.connect():
            Parcel().schedule_sync(connection=connection)
    counts = "select (select count(*) from shop.jobs), (select count(*) from other.jobs)"
    assert rows(database_url, counts) == [(2, 1)]


def test_nothing_is_prepared_on_a_backend_that_pgbouncer_shares(database_url, pgbouncer_url):
    migrated(database_url)
    with psycopg.connect(pgbouncer_url, autocommit=True, prepare_threshold=0) as connection:
        Parcel().schedule_sync(connection=connection)
        assert connection.execute("select 1 from pg_prepared_statements", prepare=False).fetchall() == []


def test_only_the_library_in_use_is_imported(database_url):
    migrated(database_url)
    script = """
import sys, psycopg2, elements_cron
class Parcel(elements_cron.Job):
    def run(self): ...
Parcel().schedule_sync(connection=psycopg2.connect(sys.argv[1]))
print(*{"psycopg", "sqlalchemy", "django", "asgiref"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script, database_url], text=True).strip() == ""
