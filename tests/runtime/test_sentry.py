import json
import logging
import os
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
import sentry_sdk
from cronsim import CronSim
from pydantic_ai.exceptions import ModelAPIError
from sentry_sdk.integrations.logging import LoggingIntegration
from sentry_sdk.transport import Transport

from elements_cron import App, Job, JobFailed
from elements_cron.testing import harness
from tests.agents.chat import Chat
from tests.agents.provider import APIS, KEY, Failure, ScriptedProvider
from tests.support.apps import serving
from tests.support.processes import REPOSITORY
from tests.support.waiting import eventually

START = datetime(2027, 1, 1, 0, 0, 30, tzinfo=UTC)


class ReportedJob(Job, max_attempts=1):
    def run(self):
        sentry_sdk.set_tag("customer", "ann")
        raise KeyError("no luck")


class QuietSleeper(Job):
    async def run(self):
        await self.wait(1, reason="a nap")


@pytest.fixture
def sent():
    items = {"event": [], "check_in": []}

    class Capturing(Transport):
        def capture_envelope(self, envelope):
            for item in envelope.items:
                items.get(item.type, []).append(item.payload.json)

    sentry_sdk.init(
        "http://key@localhost/1",
        transport=Capturing,
        default_integrations=False,
        integrations=[LoggingIntegration(event_level=logging.ERROR)],
    )
    yield items
    sentry_sdk.get_global_scope().set_client(None)


async def test_a_failure_is_one_tagged_event_in_a_scope_of_its_own(sent, database_url):
    app = App(database_url=database_url)
    app.cron("0 * * * *", "divide", lambda: 1 / 0)
    async with harness(app, START) as clock:
        job_id = await ReportedJob().schedule()
        await QuietSleeper().schedule()
        for error in (KeyError, ZeroDivisionError):
            with pytest.raises(error):
                await clock.advance("1h")
    job, task = sent["event"]
    assert job["exception"]["values"][-1]["type"] == "KeyError"
    assert (
        job["tags"].items()
        >= {"elements.name": "ReportedJob", "elements.job_id": str(job_id), "customer": "ann"}.items()
    )
    assert task["tags"].items() >= {"elements.name": "divide", "elements.run_id": "1"}.items()
    assert (job["transaction"], task["transaction"]) == ("ReportedJob", "divide")
    assert "customer" not in task["tags"]
    assert sent["check_in"] == []


def test_no_field_leaves_by_way_of_our_code_and_the_users_variables_stay(database_url):
    env = os.environ | {"DATABASE_URL": database_url, "CARD": "4242-4242"}
    command = [sys.executable, "-m", "tests.runtime.sentry_app"]
    printed = subprocess.check_output(command, env=env, cwd=REPOSITORY, text=True)
    assert "4242-4242" not in printed
    assert "the user's own parameter" in printed
    events = [item for item in map(json.loads, printed.splitlines()) if "level" in item]
    stacks = [(event.get("exception") or event["threads"])["values"][-1]["stacktrace"] for event in events]
    kept = [frame.get("vars", {}).get("own_variable") for stack in stacks for frame in stack["frames"]]
    ways = ("run", "step", "statement", "message", "thread", "view")
    assert list(filter(None, kept)) == [f"'kept in {way}'" for way in ways]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
async def test_a_key_that_a_provider_quotes_does_not_leave(sent, cron, clock, api, stream):
    with ScriptedProvider() as provider:
        for key, status in [(KEY, 500), (KEY, 400), (KEY[::-1], 401)]:
            provider.answer = lambda _, status=status: Failure(status, f"Bearer {KEY} is no good")
            with pytest.raises((JobFailed, ModelAPIError)):
                await Chat(cron, clock, provider, api, key, stream=stream, max_attempts=1).tell("Hello.")
    assert len(sent["event"]) == 3
    assert KEY not in json.dumps(sent) and KEY[::-1] not in json.dumps(sent)


async def test_a_lost_run_is_a_tagged_event_too(sent, database_url, db):
    app = App(database_url=database_url, lease=1)
    app.cron("every february 29", "rare", lambda: None)
    async with serving(app):
        await db.execute("""
            insert into elements.cron_runs values (7, 'rare', now(), now(), null, 'running', null, 'gone:1');
            update elements.cron_tasks set token = gen_random_uuid(), lease_until = now(), run_id = 7;
            notify elements_cron
        """)
        (event,) = await eventually(lambda: sent["event"])
    assert event["tags"].items() >= {"elements.name": "rare", "elements.run_id": "7", "elements.status": "lost"}.items()


async def test_monitored_tasks_check_in_with_their_schedules(sent, database_url):
    app = App(database_url=database_url)
    app.cron("weekdays at 1:05am", "Send digest", lambda: None, tz="Europe/Berlin", timeout=90, monitor=True)
    app.cron("every 7m", "sync", lambda: None, jitter="1m", monitor=True)
    app.cron("every 9 seconds between 00:09:30 and 00:09:40", "日本", lambda: 1 / 0, monitor=True)
    async with harness(app, START) as clock:
        with pytest.raises(ZeroDivisionError):
            await clock.advance("10m")
    by_slug = {}
    for check_in in sent["check_in"]:
        by_slug.setdefault(check_in["monitor_slug"], []).append(check_in)
    begun, ended = by_slug.pop("send-digest")
    assert (begun["status"], ended["status"], begun["check_in_id"]) == ("in_progress", "ok", ended["check_in_id"])
    assert begun["monitor_config"] == {
        "schedule": {"type": "crontab", "value": "5 1 * * 1,2,3,4,5"},
        "timezone": "Europe/Berlin",
        "checkin_margin": 2,
        "max_runtime": 2,
    }
    config = by_slug.pop("sync")[0]["monitor_config"]
    assert (config["schedule"], config["checkin_margin"]) == ({"type": "interval", "value": 7, "unit": "minute"}, 3)
    ((slug, (failed,)),) = by_slug.items()
    assert (slug[:5], failed["status"]) == ("task-", "error")


async def test_every_schedule_has_a_monitor_that_expects_its_next_tick(sent, database_url):
    lines = ["0 0 30 * *", "0 0 L * *", "0 0 * * 1#1", "0 0 13 * 5", "0 0 LW * *", "0 0 * * 5L"]
    others = ["last friday of the month at 9am", "every business day at 9:30:20", "every 2 weeks on monday at 9am"]
    app, ticks = App(database_url=database_url, tz="America/New_York", holidays="US"), {}

    def note(tick):
        ticks.setdefault(tick.name, []).append(tick.scheduled_at)

    for number, when in enumerate(lines + others):
        app.cron(when, f"t{number}", note, monitor=True)
    async with harness(app, START) as clock:
        await clock.advance("92 days")
    for number, when in enumerate(lines + others):
        begun = [c for c in sent["check_in"] if (c["monitor_slug"], c["status"]) == (f"t{number}", "in_progress")]
        own = ticks[f"t{number}"]
        assert len(begun) == len(own) > 1, when
        for check_in, tick, following in zip(begun, own, own[1:], strict=False):
            schedule = check_in["monitor_config"]["schedule"]
            if when in lines:
                assert (schedule["value"], next(CronSim(schedule["value"], tick))) == (when, following)
            else:
                assert timedelta(minutes=schedule["value"]) == following.astimezone(UTC) - tick, when


async def test_a_monitor_allows_a_run_as_long_as_the_task_and_sentry_do(sent, database_url):
    app = App(database_url=database_url)
    for name, timeout in {"unlimited": None, "long": "10 days", "short": "45m"}.items():
        app.cron("0 * * * *", name, lambda: None, timeout=timeout, monitor=True)
    app.cron("0 * * * *", "spread", lambda: None, jitter="40 days", monitor=True)
    async with harness(app, START) as clock:
        await clock.advance("2h")
    configs = {check_in["monitor_slug"]: check_in["monitor_config"] for check_in in sent["check_in"]}
    assert [configs[name]["max_runtime"] for name in ("unlimited", "long", "short")] == [10_080, 10_080, 45]
    assert configs["spread"]["checkin_margin"] == 40_320


async def test_a_frequent_task_checks_in_once_a_minute_and_when_it_fails(sent, database_url):
    app = App(database_url=database_url)
    app.cron("every 5s", "poll", lambda: 1 / (clock.now.minute != 1 or clock.now.second < 45), monitor=True)
    minutes = Counter()
    async with harness(app, START) as clock:
        while clock.now < START + timedelta(minutes=2):
            with suppress(ZeroDivisionError):
                await clock.advance("5s")
            while sent["check_in"]:
                check_in = sent["check_in"].pop()
                minutes[clock.now.minute, check_in["status"]] += 1
    assert minutes == {(0, "ok"): 1, (1, "ok"): 1, (1, "error"): 1, (2, "ok"): 1}
    assert check_in["monitor_config"]["schedule"] == {"type": "interval", "value": 1, "unit": "minute"}
