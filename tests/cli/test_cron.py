import asyncio
import getpass
import socket
from datetime import datetime

import pytest

from elements_cron import App
from tests.support.apps import QUICK, serving, until_runs

ODD = "[bold]a/b[/nope] \x1b[2J 日本"
LONG = "x" * 400
TICK = "2020-01-01 00:00:00Z"


def failing():
    raise ExceptionGroup("several", [ValueError(f"[red]no \x1b[31mluck {LONG}")])


@pytest.fixture
def app(empty_database):
    app = App(**QUICK)
    app.cron("every year", "archive", lambda: None)
    app.cron("every year", ODD, failing)
    return app


@pytest.fixture
def stopped_app(app):
    async def start_once():
        async with serving(app):
            pass

    asyncio.run(start_once())


async def test_runs_are_asked_for_and_shown(elements, app, db):
    async with serving(app):
        asked = await asyncio.to_thread(elements.json, "cron", "run", "archive", "--at", TICK)
        assert asked == {"name": "archive", "changed": True, "served": True}
        assert (await asyncio.to_thread(elements, "cron", "run", ODD)).stderr == ""
        await until_runs(db, "archive")
        await until_runs(db, ODD, "failed")
    await asyncio.to_thread(check_history, elements)


def check_history(elements):
    assert {task["name"]: task["state"] for task in elements.json("cron", "list")} == {"archive": "ok", ODD: "failing"}
    assert r"[bold]a/b[/nope] \x1b[2J 日本  failing" in elements("cron", "list").stdout
    table = elements("cron", "runs").stdout
    assert TICK in table
    assert rf"ValueError: [red]no \x1b[31mluck {LONG}" in table
    (failed,) = elements.json("cron", "runs", "--status", "FAILED")
    assert "Traceback" in failed["error"]
    assert [run["name"] for run in elements.json("cron", "runs", "archive")] == ["archive"]
    newest, oldest = elements.json("cron", "runs")
    assert elements.json("cron", "runs", "--limit", 1) == [newest]
    assert elements.json("cron", "runs", "--before", newest["id"]) == [oldest]


def test_lateness_is_judged_by_the_apps_lease(elements, stopped_app):
    elements.rows("update elements.cron_schedules set since = since - interval '2 years'")
    for lease, state in (("1s", "overdue"), ("1000 days", "ok")):
        elements.write(f"from elements_cron import App; app = App(lease={lease!r})")
        assert elements.json("cron", "list")[0]["state"] == state


def test_a_hung_task_is_listed_as_overrunning(elements, stopped_app):
    elements.rows("update elements.cron_schedules set since = since - interval '2 years'")
    elements.rows("update elements.cron_tasks set token = gen_random_uuid(), lease_until = now() + interval '1h'")
    assert "overrunning" in elements("cron", "list").stdout


def test_pausing_records_who_and_why(elements, stopped_app):
    assert elements("cron", "pause", "archive", "--note", "disk full").stdout == "Paused 'archive'.\n"
    assert elements.json("cron", "pause", "archive") == {"name": "archive", "changed": False}
    pause = elements.json("cron", "list")[0]["pause"]
    assert (pause["by"], pause["note"]) == (f"{getpass.getuser()}@{socket.gethostname()}", "disk full")
    assert elements("cron", "resume", "archive").stdout == "Resumed 'archive'.\n"
    assert "was not paused" in elements("cron", "resume", "archive").stdout


def test_a_run_that_no_replica_will_take_says_so(elements, stopped_app):
    assert "No live replica" in elements("cron", "run", "archive").stderr
    assert elements.json("cron", "run", "archive") == {"name": "archive", "changed": False, "served": False}


def test_a_tick_may_be_written_in_several_ways(elements, stopped_app):
    for text in (TICK, "2020-01-01T01:00+01:00", " 2020-01-01  00:00 utc ", "2020-01-01 00:00:00+00"):
        elements("cron", "run", "archive", "--at", text)
    assert elements.rows("select tick from elements.cron_requests") == [{"tick": "2020-01-01T00:00:00+00:00"}]


def test_mistakes_are_explained(elements, stopped_app):
    for command in ("runs", "run", "pause", "resume"):
        assert "Did you mean 'archive'?" in elements.refusal("cron", command, "archve", exit_code=3)
    for text in ("2020-01-01 00:00", "01/02/2020", "yesterday"):
        assert "with an offset" in elements.refusal("cron", "run", "archive", "--at", text, exit_code=2)
    assert "still to come" in elements.refusal("cron", "run", "archive", "--at", "2999-01-01 00:00Z")
    assert "is not a tick" in elements.refusal("cron", "run", "archive", "--at", "2020-01-02 00:00Z")
    for text in ("0001-01-01 00:00+01:00", "0001-01-01 00:00Z", "9999-12-31 23:59-01:00"):
        assert "from 1900" in elements.refusal("cron", "run", "archive", "--at", text, exit_code=2)
    assert "1,000" in elements.refusal("cron", "pause", "archive", "--note", "x" * 2000)


def test_explain_needs_neither_app_nor_database(elements):
    elements.write("import elements_cron; raise AssertionError")
    args = ("cron", "explain", "every day at 2:30am", "--tz", "Europe/Berlin")
    explained = elements.json(*args)
    assert explained["tz"] == "Europe/Berlin"
    assert [datetime.fromisoformat(run).hour in (2, 3) for run in explained["next_runs"]] == [True] * 5
    assert "will happen once, at 03:00" in elements(*args).stdout
    assert "Celery" in elements("cron", "explain", "0 0 1 * 1").stdout
    assert elements.json("cron", "explain", "every", "5m")["phrase"] == "every 5m"


def test_explain_points_at_a_mistake(elements):
    assert "^" in elements.refusal("cron", "explain", "every day at 5")
    assert "Europe/Berlin" in elements.refusal("cron", "explain", "daily", "--tz", "Berlin")


def test_a_run_that_waits_for_a_replica_can_be_withdrawn_and_asked_for_again(elements, stopped_app):
    for _ in range(2):
        assert "withdraw" in (asked := elements("cron", "run", "archive")).stderr
        assert asked.stdout == "Asked for a run of 'archive'.\n"
        assert elements("cron", "withdraw", "archive").stdout == "Withdrew the waiting runs of 'archive'.\n"
        assert elements.rows("select * from elements.cron_requests") == []
    assert elements.json("cron", "withdraw", "archive") == {"name": "archive", "changed": False}


def test_a_backfill_is_asked_for_once(elements, stopped_app):
    span = ("--since", TICK, "--until", "2022-06-01 00:00Z")
    assert "No live replica" in elements("cron", "backfill", "archive", *span).stderr
    assert elements.json("cron", "backfill", "archive", *span)["ticks"] == 0
    assert elements.json("cron", "backfill", "archive", *span, "--again")["ticks"] == 3
    assert len(elements.rows("select id from elements.cron_requests")) == 3
    assert "with an offset" in elements.refusal("cron", "backfill", "archive", "--since", "may", *span[2:], exit_code=2)


def test_missed_ticks_are_dismissed(elements, stopped_app):
    elements.rows("""
        insert into elements.cron_runs (name, scheduled_at, ran_at, status, replica, missed_count, missed_until)
        values ('archive', '2020-01-01 00:00Z', now(), 'missed', 'gone:1', 2, '2021-01-01 00:00Z')
    """)
    assert elements("cron", "dismiss", "archive", "--since", "2019-01-01 00:00Z").stdout.startswith(
        "Dismissed 2 missed"
    )
    assert not elements.json("cron", "dismiss", "archive")["changed"]
