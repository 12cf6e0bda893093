import asyncio

import asyncpg
import pytest

from elements_cron import Cron, sql, sql_sync, transaction
from tests.support.waiting import eventually


@pytest.fixture(params=["database_url", "pgbouncer_url"])
def url(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
async def connected(url, db):
    await db.execute("create table notes (id int)")
    async with Cron(database_url=url, pool_size=3).connect():
        yield


async def notes(db):
    return [row["id"] for row in await db.fetch("select id from notes order by id")]


async def test_rows_come_back_and_arguments_stay_data(connected):
    text = "'; drop table notes; -- {schema}"
    results = await asyncio.gather(*(sql("select $1::text as text, '{schema}' as own", text) for _ in range(10)))
    assert [dict(rows[0]) for rows in results] == [{"text": text, "own": "{schema}"}] * 10


async def test_a_transaction_commits_or_rolls_back_whole_and_nests(connected, db):
    async with transaction():
        await sql("insert into notes values (1)")
        with pytest.raises(KeyError):
            async with transaction():
                await sql("insert into notes values (2)")
                raise KeyError
        assert await notes(db) == []
    with pytest.raises(KeyError):
        async with transaction():
            await sql("insert into notes values (3)")
            raise KeyError
    assert await notes(db) == [1]


async def test_concurrent_calls_and_savepoints_take_turns(connected, db):
    async def note(number):
        async with transaction():
            await sql("insert into notes values ($1)", number)
            await sql("select 1 / ($1 % 2)", number)

    async with transaction():
        await asyncio.gather(*map(note, range(6)), sql("insert into notes values (9)"), return_exceptions=True)
    assert await notes(db) == [1, 3, 5, 9]


async def test_use_after_the_end_raises(connected, db):
    ended = asyncio.Event()

    async def late():
        await ended.wait()
        await sql("insert into notes values (1)")

    async with transaction():
        straggler = asyncio.create_task(late())
    ended.set()
    with pytest.raises(RuntimeError, match="transaction that has ended"):
        await straggler


@pytest.mark.parametrize("directly", [False, True])
async def test_a_swallowed_error_does_not_pass_for_a_commit(connected, directly):
    with pytest.raises(RuntimeError, match="rolled the whole transaction back"):
        async with transaction() as connection:
            with pytest.raises(asyncpg.DivisionByZeroError):
                await (connection.execute if directly else sql)("select 1 / 0")


async def test_sql_sync_joins_the_transaction_from_a_thread_and_raises_on_the_loop(connected, db):
    async with transaction():
        await asyncio.to_thread(sql_sync, "insert into notes values (1)")
        assert await notes(db) == []
    with pytest.raises(RuntimeError, match=r"await sql\("):
        sql_sync("select 1")
    assert await notes(db) == [1]


async def test_outside_any_app_sql_says_how_to_connect():
    with pytest.raises(RuntimeError, match=r"cron.connect\(\)"):
        await sql("select 1")


async def test_a_timeout_on_a_black_holed_connection_returns_and_frees_its_place(proxy):
    async with Cron(database_url=proxy.url, pool_size=1).connect():
        await sql("select 1")
        proxy.black_hole()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(sql("select 1"), 0.1)
        proxy.heal()
        assert await sql("select 1")


async def test_a_statement_whose_reply_will_never_come_fails_and_a_slow_one_does_not(proxy, db):
    await db.execute("create table notes (id int)")
    async with Cron(database_url=proxy.url, lease=0.2).connect():
        slow = asyncio.create_task(sql("select pg_sleep(3)"))
        await eventually(lambda: db.fetchval("select true from pg_stat_activity where wait_event = 'PgSleep'"))
        assert await slow
        with pytest.raises((asyncpg.PostgresConnectionError, asyncpg.InterfaceError)):
            async with transaction():
                await sql("lock table notes")
                proxy.black_hole()
                proxy.heal()
                await sql("select 1")
    assert await notes(db) == []


async def test_connecting_again_stays_in_the_transaction(database_url, db):
    await db.execute("create table notes (id int)")
    cron = Cron(database_url=database_url)
    async with cron.connect(), transaction():
        async with cron.connect():
            await sql("insert into notes values (1)")
        assert await notes(db) == []
    assert await notes(db) == [1]


async def test_overlapping_connections_end_in_any_order(database_url):
    cron, second_began = Cron(database_url=database_url), asyncio.Event()

    async def second(first):
        async with cron.connect():
            second_began.set()
            await first
            return await sql("select 1"), await cron.jobs.list()

    async def first():
        async with cron.connect():
            await second_began.wait()

    assert await second(asyncio.create_task(first())) == ([(1,)], [])
