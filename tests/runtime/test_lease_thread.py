from elements_cron import App, Job
from elements_cron.runtime.runs.watchdog import Watchdog
from tests.support.apps import QUICK, serving, until_job
from tests.support.waiting import eventually


async def test_renewals_go_on_after_an_error_that_nobody_foresaw(database_url, db, monkeypatch, caplog):
    rounds = []

    async def look(*_):
        rounds.append(None)
        if len(rounds) == 1:
            raise AttributeError("unforeseen")

    class Long(Job, name="lease thread: long"):
        async def run(self):
            await eventually(lambda: len(rounds) > 3)

    monkeypatch.setattr(Watchdog, "look", look)
    async with serving(App(database_url=database_url, worker=True, only="lease thread: *", **QUICK)):
        assert (await until_job(db, await Long().schedule(), "succeeded"))["attempts"] == 1
    assert "AttributeError: unforeseen" in caplog.text
