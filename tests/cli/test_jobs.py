import json

import pytest

from elements_cron import App, Job, JobFailed
from tests.support.apps import QUICK, serving, until_job


class CliInvoice(Job):
    text: str = "fine"

    async def run(self):
        if self.text != "fine":
            raise JobFailed(self.text)


@pytest.fixture
async def ids(empty_database, db):
    async with serving(App(worker=True, ticker=False, **QUICK)):
        ids = {
            "succeeded": await CliInvoice().schedule(),
            "failed": await CliInvoice(text="[/red]\x1b[2J").schedule(),
            "waiting": await CliInvoice().schedule(repeat="every year", tz="UTC", key="rep 7"),
        }
        for state, job_id in ids.items():
            await until_job(db, job_id, state)
    return ids


def test_jobs_are_listed_and_shown(elements, ids):
    def listed(*args):
        return [job["id"] for job in elements.json("jobs", "list", *args)]

    assert listed() == listed("CliInvoice") == sorted(ids.values(), reverse=True)
    assert listed("--state", "failed") == listed("--before", ids["waiting"], "--limit", 1) == [ids["failed"]]
    assert listed("--key", "rep 7") == [ids["waiting"]]
    assert "Did you mean 'CliInvoice'" in elements("jobs", "list", "CliInvoic").stderr
    assert "CliInvoice" in elements("jobs", "list", "cliinvoice ").stdout
    for output in (elements("jobs", "list").stdout, elements("jobs", "show", ids["failed"]).stdout):
        assert r"[/red]\x1b[2J" in output
        assert "\x1b" not in output
    shown = elements.json("jobs", "show", ids["failed"])
    assert shown["fields"] == {"text": "[/red]\x1b[2J"}
    assert [error["attempt"] for error in shown["errors"]] == [1]


def test_jobs_are_retried_and_cancelled(elements, ids):
    assert "No live worker" in elements("jobs", "retry", ids["failed"]).stderr
    assert elements.json("jobs", "show", ids["failed"])["state"] == "pending"
    assert [elements.json("jobs", "cancel", ids["waiting"])["changed"] for _ in range(2)] == [True, False]
    assert "Only a failed or cancelled job" in elements.refusal("jobs", "retry", ids["succeeded"])
    assert "has succeeded already" in elements.refusal("jobs", "cancel", ids["succeeded"])
    for command in ("show", "retry", "cancel"):
        assert "There is no job" in elements.refusal("jobs", command, 10**30, exit_code=3)


def test_jobs_are_searched_grouped_and_steered_in_bulk(elements, ids):
    assert [job["id"] for job in elements.json("jobs", "list", "-q", "/RED", "--since", "1h")] == [ids["failed"]]
    [group] = elements.json("jobs", "failures")
    assert "\x1b" not in elements("jobs", "failures").stdout
    assert "every job there is" in elements.refusal("jobs", "retry-all", "--yes")
    assert "Retry 1 of them?" in elements("jobs", "retry-all", "CliInvoice", exit_code=1).stderr
    assert elements.json("jobs", "retry-all", "--error", group["kind"], "--yes")["done"] == 1
    assert "Retried by " in elements("jobs", "show", ids["failed"]).stdout
    said = elements("jobs", "cancel-all", "CliInvoice", "--yes").stdout
    assert said == "Cancelled 2, skipped 1.\n1 skipped because it has succeeded.\n"
    assert [elements.json("jobs", verb, "CliInvoice")["changed"] for verb in ("pause", "pause", "resume")] == [1, 0, 1]
    assert "Did you mean 'CliInvoice'?" in elements.refusal("jobs", "pause", "CliInvoic", exit_code=3)


def test_acting_on_all_of_a_misspelt_class_is_an_error(elements, ids):
    for args in (["retry-all"], ["retry-all", "--yes"], ["cancel-all", "--yes"]):
        assert "Did you mean 'CliInvoice'?" in elements.refusal("jobs", *args, "CliInvoic", exit_code=3)


def test_a_signal_is_sent_by_id_or_by_key(elements, ids):
    elements("jobs", "signal", ids["waiting"], "paid", '{"amount": 90}')
    for _ in range(2):
        elements("jobs", "signal", "CliInvoice", "again", "--key", "rep 7", "--idempotency-key", "once")
    signals = elements.json("jobs", "show", ids["waiting"])["signals"]
    assert [(signal["name"], signal["data"]) for signal in signals] == [("paid", {"amount": 90}), ("again", None)]
    assert "no unfinished or failed job" in elements.refusal("jobs", "signal", ids["succeeded"], "paid", exit_code=3)
    elements("jobs", "signal", ids["failed"], "paid")
    assert "Unread signal: paid" in elements("jobs", "show", ids["failed"]).stdout
    assert "not JSON" in elements.refusal("jobs", "signal", ids["waiting"], "paid", "--data", "{", exit_code=2)
    assert "--key" in elements.refusal("jobs", "signal", "CliInvoice", "paid", exit_code=2)


def test_a_job_is_run_now_and_a_timer_is_stopped(elements, ids):
    for command, said in ((["run", ids["failed"]], "is due now"), (["run-all", "cliinvoice", "-y"], "forward 1,")):
        elements.rows("""
            update elements.jobs set (phase, state, finished_at, run_at) = ('queued', 'pending', null, '2999-01-01')
            where error is not null
        """)
        assert said in elements("jobs", *command).stdout
    assert "Brought forward by " in elements("jobs", "show", ids["failed"]).stdout
    assert "no timer called 'x'" in elements.refusal("jobs", "stop-timer", ids["waiting"], "x", exit_code=3)
    assert "so it is cancelled" in elements("jobs", "stop-timer", ids["waiting"]).stdout


def test_failed_turns_are_listed_until_they_are_dismissed(elements, ids):
    elements.rows(f"""
        insert into elements.job_turns (
            job_id, number, status, unresolved, version, error, started_at, finished_at, keep_until)
        select {ids["waiting"]}, n, 'failed', true, 1, 'OSError: down', now(), now(), now() from generate_series(7, 8) n
    """)
    assert "OSError: down" in elements("jobs", "failures").stdout
    assert "Turn 8: failed, and neither" in elements("jobs", "show", ids["waiting"]).stdout
    assert [elements.json("jobs", "dismiss", ids["waiting"], "--turn", 8)["changed"] for _ in range(2)] == [True, False]
    assert "Dismissed 1, skipped 2" in elements("jobs", "dismiss-all", "CliInvoice", "--yes").stdout
    assert "OSError: down" not in elements("jobs", "failures").stdout


def test_check_names_the_unfinished_jobs_that_no_longer_fit(elements, ids):
    elements.write("from elements_cron import App\napp = App()")
    assert "(1 checked)" in elements("jobs", "check", "index:app").stderr
    elements.rows("""
        insert into elements.jobs (name, fields, least_version, queue, phase, state, run_at, created_at)
        select name, fields::jsonb, version, 'default', 'queued', 'pending', now(), now() from (values
            ('Gone', '{}', 1), ('Gone', '{}', 1), ('CliInvoice', '{"text": 5}', 1), ('CliInvoice', '{}', 2),
            ('CliInvoice', '{"dry_run": true}', 1)) misfits(name, fields, version)
    """)
    found = json.loads(elements("jobs", "check", "--json", exit_code=1).stdout)
    assert [(row["name"], row["jobs"], row["problem"]) for row in found] == [
        ("CliInvoice", 1, "It needs version 2 of its class, which is at 1"),
        ("CliInvoice", 1, "The stored field 'dry_run' would be dropped"),
        ("CliInvoice", 1, "text: Input should be a valid string"),
        ("Gone", 2, "Its class is gone"),
    ]
