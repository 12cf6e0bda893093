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
    assert "Did you mean 'CliInvoice'?" in elements("jobs", "list", "cliinvoice").stderr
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
