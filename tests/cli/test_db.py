import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from decimal import Decimal

import pytest

from elements_cron.store.migrations import LATEST
from tests.support.pgbouncer import PgBouncer
from tests.support.processes import REPOSITORY, require_program
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("empty_database")

SCHEMAS = "select nspname from pg_namespace where nspname in ('elements', 'shop')"


def on_a_terminal(query, columns):
    ours, theirs = pty.openpty()
    env = os.environ | {"COLUMNS": str(columns), "NO_COLOR": "1", "TERM": "xterm", "PYTHONPATH": str(REPOSITORY)}
    with subprocess.Popen([sys.executable, "-m", "elements_cron.cli", "db", "-sql", query], stdout=theirs, env=env):
        os.close(theirs)
        output = b""
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            while chunk := os.read(ours, 4096):
                output += chunk
    os.close(ours)
    return output.decode()


def test_a_query_gives_a_table_and_creates_nothing(elements):
    for flag in ("-sql", "--sql"):
        result = elements("db", flag, "select 1 as n, '日本' as word, null as nothing, true as yes")
        assert result.stdout == "n  word  nothing  yes\n1  日本           true\n"
        assert result.stderr == "(1 row)\n"
    assert elements("db", "-sql", SCHEMAS).stdout == "nspname\n"


def test_piped_output_is_whole_and_has_one_line_a_row(elements):
    query = r"select repeat('long ', 2000) || 'end' as a, e'two\nlines \x1b[2J[bold]\u202e' as b"
    _, row = elements("db", "-sql", query).stdout.splitlines()
    assert row == "long " * 2000 + r"end  two\nlines \x1b[2J[bold]\u202e"


def test_a_terminal_gets_text_in_a_layout_that_fits(elements):
    narrow = r"select e'[red]x[/nope] :smile: \x1b[2J' as a, repeat('word ', 30) as b"
    wide = "select " + ", ".join(f"repeat('{n}', 20) as column_{n}" for n in range(6))
    output = on_a_terminal(f"{narrow}; {wide}", columns=80)
    assert r"[red]x[/nope] :smile: \x1b[2J" in output
    assert output.count("word") == 30
    assert f"column_5  {'5' * 20}" in output


def test_json_keeps_types(elements):
    query = r"""
        select 1 as n, 2 as n, 1.50 as part, 10::numeric ^ 30 as big, 'nan'::float8 as nan, '{"a": [1]}'::jsonb as doc,
               array[1, null] as list, '2030-01-31 03:00+01'::timestamptz as at, interval '1 month' as span,
               '\x00ff'::bytea as bytes, int4range(1, 5) as range, B'101' as bits, '"1"'::json as text
    """
    assert elements.rows(query) == [
        {
            "n": 1,
            "n_2": 2,
            "part": 1.5,
            "big": 10**30,
            "nan": "NaN",
            "doc": {"a": [1]},
            "list": [1, None],
            "at": "2030-01-31T02:00:00+00:00",
            "span": "1 mon",
            "bytes": r"\x00ff",
            "range": "[1,5)",
            "bits": "101",
            "text": "1",
        }
    ]


@pytest.mark.parametrize(
    "digits", ["12345678901234567890.1234567890123456789", "0.10", "1" + "0" * 5000 + ".5", "7" * 5000], ids=len
)
def test_a_number_keeps_every_digit(elements, digits):
    query = (
        f"select n, array[n] as list, row(n) as record, jsonb_build_array(n) as doc from cast({digits} as numeric) n"
    )
    printed = elements("db", "--json", "-sql", query).stdout
    number = Decimal(digits)
    assert json.loads(printed, parse_float=Decimal, parse_int=Decimal) == [
        {"n": number, "list": [number], "record": [number], "doc": [number]}
    ]
    assert printed.count(digits) == elements("db", "-sql", query).stdout.count(digits) == 4


def test_several_statements_are_one_transaction(elements):
    result = elements("db", "-sql", "create table t (n int); insert into t values (1), (2); table t;")
    assert result.stdout == "CREATE TABLE\nINSERT 0 2\nn\n1\n2\n"
    assert "division by zero" in elements.refusal("db", "-sql", "delete from t; select 1 / 0")
    assert "rolled back" in elements.refusal("db", "-sql", "begin; delete from t")
    assert elements.rows("begin; delete from t; rollback") == []
    assert elements("db", "-sql", "vacuum t;").stdout == "VACUUM\n"
    assert elements.rows("select 0; select count(*) from t; drop table t") == [{"count": 2}]


def test_mistakes_are_explained(elements):
    assert "    select 1 form t\n                  ^" in elements.refusal("db", "-sql", "select 0;\nselect 1 form t")
    for query, words in {
        "select * from cron_runs": "elements.cron_runs",
        "select $1": "Write the value",
        "select 'open": "unterminated",
        "select 1 /* open": "Close it",
        "copy (select 1) to stdout": "psql",
        "select '\udcff'": "::text",
        "select '20000-01-01'::date": "::text",
        "set statement_timeout = 1; select pg_sleep(5)": "statement timeout",
    }.items():
        assert words in elements.refusal("db", "-sql", query)
    for args in ([], ["-sql", " ; "], ["-sql", "select 1", "migrate"]):
        elements.refusal("db", *args, exit_code=2)
    elements.refusal("db", "-sql", "select pg_terminate_backend(pg_backend_pid())", exit_code=4)


def test_through_pgbouncer(elements, pgbouncer_url):
    elements("db", "migrate", "--database-url", pgbouncer_url)
    for query in ("select count(*) from elements.jobs", "select 1; select count(*) from elements.jobs"):
        assert elements.json("db", "--database-url", pgbouncer_url, "-sql", query) == [{"count": 0}]
    assert elements.json("cron", "list", "--database-url", pgbouncer_url) == []


def test_a_setting_does_not_stay_on_pgbouncers_backend(elements, empty_database):
    require_program("pgbouncer")
    with PgBouncer(empty_database, settings={"default_pool_size": 1}) as pgbouncer:
        for script, said in {
            "set role pg_monitor": "SET",
            "set role pg_monitor; set jit = off": "SET SET",
            "set role pg_monitor; start transaction; set role pg_monitor; end": "SET START TRANSACTION SET COMMIT",
            "begin; set role pg_monitor; rollback": "BEGIN SET ROLLBACK",
            "vacuum pg_am": "VACUUM",
        }.items():
            assert elements("db", "--database-url", pgbouncer.url, "-sql", script).stdout.split() == said.split()
            role = elements.json("db", "--database-url", pgbouncer.url, "-sql", "show role")
            assert role == [{"role": "none"}], script


async def test_ctrl_c_cancels_the_statement(processes, db):
    busy = "select count(*) from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()"
    command = processes.elements("db", "-sql", "select pg_sleep(100)")
    await eventually(lambda: db.fetchval(busy))
    command.interrupt()
    assert await command.exited() == 1
    await eventually(lambda: db.fetchval(f"select ({busy}) = 0"))
    assert "Traceback" not in command.output


def test_migrate_works_with_the_setting_off(elements, monkeypatch):
    monkeypatch.setenv("ELEMENTS_MIGRATE", "off")
    assert f"from version 0 to version {LATEST}" in elements("db", "--schema", "shop", "migrate").stdout
    again = elements.json("db", "migrate", "--schema", "shop")
    assert again == {"schema": "shop", "version": LATEST, "previous_version": LATEST}
    assert elements.rows(SCHEMAS) == [{"nspname": "shop"}]


def test_the_printed_migration_needs_no_database_and_runs(elements, empty_database, monkeypatch):
    monkeypatch.delenv("DATABASE_URL")
    script = elements("db", "migrate", "--sql", "--schema", "shop").stdout
    monkeypatch.setenv("DATABASE_URL", empty_database)
    elements("db", "-sql", script)
    assert elements.rows("select max(version) from shop.migrations") == [{"max": LATEST}]
