"""What rests on other libraries' private names. If an upgrade breaks one of these, see internals.py.

FastAPI's are tested in tests/inapp/test_dependencies.py, and the interpreter's flags in tests/inapp/test_scripts.py.
"""

import asyncio
import re
from contextlib import asynccontextmanager, nullcontext

import pytest
from fastapi import FastAPI
from lark import Lark, UnexpectedToken
from lark.lexer import Lexer
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.testclient import TestClient

from elements_cron import Cron, sql
from elements_cron.internals import (
    SteeredEarley,
    alias_and_priority,
    earley_rules,
    has_started,
    lifespan_of,
    mark_as_async,
    replace_lifespan,
    waits_for_other_tasks,
)
from elements_cron.store.connections.database import Database
from elements_cron.store.connections.url import DatabaseUrl
from tests.support.pgbouncer import PgBouncer
from tests.support.processes import REPOSITORY, require_program
from tests.support.waiting import eventually


async def test_starlette_awaits_a_function_that_is_marked_as_async():
    queue = asyncio.Queue()
    await BackgroundTask(mark_as_async(lambda: queue.put("awaited")))()
    assert queue.get_nowait() == "awaited"


@pytest.mark.parametrize("framework", [Starlette, FastAPI])
def test_an_app_starts_with_the_lifespan_that_replaced_its_own(framework):
    app = framework(lifespan=lambda _: nullcontext({"own": True}))
    own = lifespan_of(app)

    @asynccontextmanager
    async def around(app):
        async with own(app) as state:
            yield state | {"around": True}

    replace_lifespan(app, around)
    assert not has_started(app)
    with TestClient(app) as client:
        assert client.app_state == {"own": True, "around": True}
        assert has_started(app)


class NoLexer(Lexer):
    def __init__(self, _configuration): ...

    def lex(self, *_): ...


def test_larks_parser_tries_only_the_rules_that_it_is_given():
    source = "start.3: pair C -> whole\npair: A B | B\n%declare A B C"
    lark = Lark(source, parser="earley", lexer=NoLexer, ambiguity="forest")
    rules = earley_rules(lark)
    parser = SteeredEarley(lark, lambda terminal, letter: terminal == letter.upper())

    assert [rule[:3] for rule in rules] == [
        ("start", {"A", "B"}, {"C"}),
        ("pair", {"A"}, {"A", "B"}),
        ("pair", {"B"}, {"B"}),
    ]
    parser.try_only(rules[:2])
    assert [alias_and_priority(family) for family in parser.forest("abc", "start")] == [("whole", 3)]
    assert parser.nodes > 0
    with pytest.raises(UnexpectedToken):
        parser.forest("bc", "start")
    assert SteeredEarley(lark, lambda terminal, letter: terminal == letter).forest("BC", "start").end == 2


async def test_looking_up_a_type_through_pgbouncer_leaves_jit_on_everywhere(pgbouncer_url, db):
    await db.execute("create type mood as enum ('calm')")
    as_it_was = await db.fetchval("show jit")
    async with Cron(database_url=pgbouncer_url).connect():
        await asyncio.gather(*(sql("select pg_sleep(0.2)") for _ in range(4)))
        assert await sql("select $1::mood[]", ["calm"]) == [(["calm"],)]
        assert {(await sql("show jit"))[0][0] for _ in range(8)} == {as_it_was}


async def test_closing_a_connection_does_not_hang_up_on_its_cancel_request(database_url, db):
    require_program("pgbouncer")
    sleeping = "select 1 from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()"
    with PgBouncer(database_url) as pgbouncer:
        database = Database(DatabaseUrl.parse(pgbouncer.url), "elements", migrate=None)
        for passes in range(12):  # The close comes at each stage of the request.
            connection = await database.connect()
            statement = asyncio.create_task(connection.execute("select pg_sleep(0.3)"))
            await eventually(lambda: statement.done() or db.fetch(sleeping))  # noqa: B023
            statement.cancel()
            for _ in range(passes):
                await asyncio.sleep(0)
            connection.terminate()
        await (await database.connect()).close()
        assert not re.search(r"nouser.*unexpected eof|FATAL", pgbouncer.log)


async def test_waiting_for_other_tasks_is_told_from_waiting_for_anything_else():
    never = asyncio.Event()

    async def in_a_group():
        async with asyncio.TaskGroup() as group:
            group.create_task(never.wait())

    async def awaiting(make):
        await make()

    for make, expected in [
        (in_a_group, True),
        (lambda: asyncio.gather(never.wait(), never.wait()), True),
        (lambda: asyncio.wait([asyncio.create_task(never.wait())]), True),
        (lambda: asyncio.create_task(never.wait()), True),
        (never.wait, False),
        (lambda: asyncio.sleep(100), False),
    ]:
        task = asyncio.create_task(awaiting(make))
        await asyncio.sleep(0)
        assert waits_for_other_tasks(task) is expected
        task.cancel()
    never.set()


def test_no_query_of_ours_returns_rows_without_columns():
    """asyncpg 0.32 writes past the end of such a record, which corrupts the heap under PYTHONMALLOC=malloc."""
    patterns = ("elements_cron/**/*.py", "example_app/**/*.py", "docs/*.md", "README.md")
    files = [file for pattern in patterns for file in REPOSITORY.glob(pattern)]
    assert len(files) > 100
    assert [file.name for file in files if re.search(r'"\s*select\s+(from|where)\b', file.read_text())] == []
