"""Each kind of schedule where users put one: a task, `repeat=`, the page and the explain command."""

import json
from datetime import UTC, datetime

import httpx2
from click.testing import CliRunner

from elements_cron import App, Job, parse_schedule
from elements_cron.cli.explain import explain
from elements_cron.testing import harness
from tests.schedule.examples import walk

START = datetime(2027, 1, 13, 10, tzinfo=UTC)
KINDS = [
    "mondays at 9am and fridays at 5pm until 2027-01-22",
    "every 6h except between 1am and 7pm starting 2027-01-20 until 2027-01-21",
    "the 18th or the next business day until 2027-01-31",
    "DTSTART;TZID=Asia/Tokyo:20270114T083000\nRRULE:FREQ=DAILY;COUNT=3\nEXDATE;TZID=Asia/Tokyo:20270115T083000",
    "2027-01-19T09:00:00",
    "every business day at 09:00 starting 2027-01-15 until 2027-01-17 with GB holidays",
]
turns = []


class NoteTurn(Job):
    kind: int

    async def run(self) -> None:
        turns.append((self.kind, self.wake.scheduled_at))


async def test_tasks_and_timers_run_each_tick_and_then_end(database_url):
    app, runs = App(database_url=database_url, holidays="US", dev=True), []
    for kind, when in enumerate(KINDS):
        app.cron(when, f"kind-{kind}", lambda tick: runs.append((int(tick.name[-1]), tick.scheduled_at)))
    schedules = [parse_schedule(when, holidays="US") for when in KINDS]

    async with harness(app, now=START) as clock:
        jobs = [await NoteTurn(kind=kind).schedule(repeat=when, key=str(kind)) for kind, when in enumerate(KINDS)]
        await clock.advance("30 days")
        states = {(await app.cron.jobs.get(job)).state for job in jobs}
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://localhost") as client:
            page = (await client.get("/_elements/cron", headers={"Accept": "text/html"})).text

    expected = [(kind, tick) for kind, schedule in enumerate(schedules) for tick in walk(schedule, START, 9)]
    assert len(expected) == 10
    assert sorted(runs) == sorted(turns) == expected
    assert states == {"succeeded"}
    assert [schedule for schedule in schedules if schedule.describe() not in page] == []


def test_explain_takes_a_calendar_and_shows_an_end():
    def explained(*arguments):
        return CliRunner().invoke(explain, arguments, catch_exceptions=False).output

    last_two = json.loads(explained("workdays from 2099-12-24 to 2099-12-28", "--holidays", "US", "--json"))

    assert ([run[:10] for run in last_two["next_runs"]], last_two["ends"]) == (["2099-12-24", "2099-12-28"], True)
    assert "Then it ends." in explained("daily from 2099-12-24 to 2099-12-28")
    assert "end" not in explained("daily from 2099-12-24 to 2099-12-29")
    assert "It has ended. Its last run was due on Fri 2020-05-01 09:00:00" in explained("at 9am until 2020-05-01")
