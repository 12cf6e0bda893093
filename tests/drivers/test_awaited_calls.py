"""`connection=` in async code, where every library's connection will do."""

import asyncio
import sqlite3
from contextlib import AsyncExitStack, closing, suppress
from datetime import UTC, datetime

import psycopg
import pytest
import sqlalchemy.orm
from sqlalchemy.ext.horizontal_shard import ShardedSession

from elements_cron import Cron, Job
from tests.drivers import libraries
from tests.support.waiting import eventually

AWKWARD = "50% :off $1 %(p1)s {\"a\",NULL} \\ 'é'"


class Invoice(Job, name="drivers: invoice"):
    text: str = AWKWARD

    async def run(self): ...


@pytest.fixture
async def cron(database_url):
    cron = Cron(database_url=database_url, tz="Asia/Tokyo")
    async with cron.connect():
        yield cron


async def entered(stack, block):
    return await stack.enter_async_context(block) if hasattr(block, "__aenter__") else stack.enter_context(block)


async def test_every_call_commits_or_rolls_back_with_each_library(cron, database_url, db):
    for begin in libraries.BLOCKING + libraries.AWAITED:
        for commit in (False, True):
            with suppress(ZeroDivisionError):
                async with AsyncExitStack() as stack:
                    connection = await entered(stack, begin(database_url))
                    ids = await use_every_call(cron, connection, begin.__name__)
                    assert not await db.fetch("select 1 from elements.jobs"), begin
                    if not commit:
                        raise ZeroDivisionError
        stored = await db.fetch("delete from elements.jobs returning id, fields ->> 'text'")
        assert sorted(map(tuple, stored)) == list(zip(ids, [AWKWARD, AWKWARD, "", AWKWARD], strict=True)), begin


async def use_every_call(cron, connection, key):
    instant = datetime(2031, 10, 26, 0, 30, 0, 7, tzinfo=UTC)
    single = await Invoice().schedule(at=instant, idempotency_key=key, connection=connection)
    assert await Invoice().schedule(idempotency_key=key, connection=connection) == single
    assert (await cron.jobs.get(single, connection=connection)).run_at == instant
    many = await Job.schedule_many([Invoice(), Invoice(text="")], delay="1h", connection=connection)
    for repeat in ("hourly", "every day at 8am"):
        await Invoice().schedule(repeat=repeat, key=AWKWARD, connection=connection)
    [timer] = await cron.jobs.list(Invoice, key=AWKWARD, state="waiting", connection=connection)
    assert (timer.fields, timer.run_at.hour) == ({"text": AWKWARD}, 23)
    assert await cron.jobs.cancel(timer.id, connection=connection)
    await cron.jobs.retry(timer.id, connection=connection)
    return [single, *many, timer.id]


async def test_calls_in_tasks_of_their_own_join_the_callers_transaction_one_at_a_time(cron, database_url, db):
    for begin in libraries.BLOCKING + libraries.AWAITED:
        async with AsyncExitStack() as stack:
            connection = await entered(stack, begin(database_url))
            ids = await asyncio.gather(*[Invoice().schedule(connection=connection) for _ in range(3)])
            assert not await db.fetch("select 1 from elements.jobs"), begin
        assert {row["id"] for row in await db.fetch("delete from elements.jobs returning id")} == set(ids), begin


async def test_a_session_over_several_databases_is_asked_which(cron, database_url, db):
    here, elsewhere = libraries.engine_for(database_url, "psycopg"), sqlalchemy.create_engine("sqlite://")
    tables = [sqlalchemy.Table(name, sqlalchemy.MetaData()) for name in ("orders", "visits")]
    choosers = dict.fromkeys(("shard_chooser", "identity_chooser", "execute_chooser"), lambda *_, **__: "eu")
    for session in (
        sqlalchemy.orm.Session(binds=dict(zip(tables, (here, elsewhere), strict=True))),
        ShardedSession(shards={"eu": here, "us": elsewhere}, **choosers),
    ):
        with session, session.begin():
            with pytest.raises(TypeError, match=r'session.connection\(bind_arguments=\{"bind": engine\}\)'):
                await Invoice().schedule(connection=session)
            await Invoice().schedule(connection=session.connection(bind_arguments={"bind": here}))
    assert await db.fetchval("select count(*) from elements.jobs") == 2


async def test_sqlalchemys_error_does_not_quote_the_fields(cron, database_url):
    with libraries.sqlalchemy_connection(database_url) as connection:
        connection.execute(sqlalchemy.text("set transaction read only"))
        with pytest.raises(sqlalchemy.exc.InternalError, match="read-only") as caught:
            await Invoice(text="hunter2").schedule(connection=connection)
    assert "hunter2" not in str(caught.value)


async def test_a_blocked_statement_leaves_the_loop_free_and_ends_before_a_cancelled_call_does(cron, database_url, db):
    with psycopg.connect(database_url) as first, psycopg.connect(database_url) as second:
        await Invoice().schedule(key="k", connection=first)
        blocked = asyncio.create_task(Invoice().schedule(key="k", connection=second))
        await eventually(
            lambda: db.fetch("select 1 from pg_locks where pid = $1 and not granted", second.info.backend_pid)
        )
        blocked.cancel()
        assert not (await asyncio.wait([blocked], timeout=0.05))[0]
        first.rollback()
        with pytest.raises(asyncio.CancelledError):
            await blocked
        second.rollback()
    assert not await db.fetch("select 1 from elements.jobs")


async def test_what_is_no_connection_to_postgres_is_refused_by_name(cron, database_url):
    with (
        psycopg.connect(database_url) as connection,
        closing(sqlite3.connect(":memory:")) as lite,
        sqlalchemy.create_engine("sqlite://", poolclass=sqlalchemy.NullPool).connect() as other_database,
    ):
        for wrong, cause in [
            (libraries.engine_for(database_url, "psycopg"), "sqlalchemy Engine"),
            (sqlalchemy.orm.sessionmaker(), "sqlalchemy sessionmaker"),
            (connection.cursor(), "psycopg Cursor"),
            (lite, "sqlite3 Connection"),
            (database_url, "str"),
            (other_database, "leads to sqlite"),
        ]:
            with pytest.raises(TypeError, match=cause) as caught:
                await Invoice().schedule(connection=wrong)
            assert database_url not in str(caught.value)
