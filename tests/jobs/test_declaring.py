import subprocess
import sys
from datetime import timedelta

import pytest
from pydantic import BaseModel

from elements_cron import Job
from elements_cron.jobs.working.settling import backoff_seconds
from tests.support.processes import REPOSITORY


class Runnable(Job, name="declaring: runnable", queue="mail", priority=3, timeout="10m"):
    async def run(self): ...


def test_a_subclass_inherits_all_options_but_the_name():
    class InheritsOptions(Runnable, max_attempts=2):
        pass

    options = InheritsOptions.__job_options__
    assert (options.name, options.queue, options.priority, options.max_attempts) == ("InheritsOptions", "mail", 3, 2)
    assert (options.timeout, options.backoff) == (timedelta(minutes=10), timedelta(seconds=10))


@pytest.mark.parametrize("field", ["schedule", "wait", "context", "wake", "run", "cron"])
def test_a_field_may_not_hide_an_attribute(field):
    with pytest.raises(TypeError, match=f"would hide Job.{field}"):
        type("Hides", (Job,), {"__annotations__": {field: int}, "__module__": __name__})


def test_run_may_take_no_parameter():
    with pytest.raises(TypeError, match=r"run\(self\)"):

        class WantsContext(Job):
            async def run(self, context): ...


def test_a_mixins_field_may_not_hide_an_attribute_either():
    class Mixin(BaseModel):
        step: int

    with pytest.raises(TypeError, match=r"would hide Job\.step"):

        class HidesByMixin(Mixin, Runnable):
            pass


def test_two_jobs_of_one_name_are_refused_even_if_they_share_their_run():
    class Twin(Runnable):
        rep_id: int

    with pytest.raises(TypeError, match="Two jobs are called 'Twin'"):

        class Twin(Runnable):
            deal_id: int


def test_one_definition_may_be_executed_again():
    for _ in range(2):

        class DefinedAgain(Runnable):
            pass


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"max_atempts": 1}, "Did you mean 'max_attempts'"),
        ({"max_attempts": 0}, "whole number from 1"),
        ({"priority": "high"}, "whole number"),
        ({"timeout": 0}, "could never run"),
        ({"backoff": -1}, "negative"),
        ({"retention": "1 month"}, "no fixed length"),
        ({"queue": ""}, "from 1 to"),
    ],
)
def test_a_bad_option_names_the_repair(keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):

        class BadOption(Runnable, **keywords):
            pass


async def test_calling_run_by_hand_says_what_to_do():
    with pytest.raises(RuntimeError, match="not being run by a worker"):
        await Runnable().wait(1)


@pytest.mark.parametrize(("attempt", "least"), [(1, 10), (2, 20), (3, 40), (10, 3600), (1_000_000, 3600)])
def test_backoff_doubles_up_to_an_hour(attempt, least):
    delays = {backoff_seconds(timedelta(seconds=10), attempt) for _ in range(100)}
    assert len(delays) > 1
    assert least <= min(delays) <= max(delays) <= least * 1.25


USERS_CODE = """
from datetime import datetime
from typing import assert_type

from elements_cron import App, Job, JobRecord
from elements_cron.testing import harness

app = App()

async def total(rep_id: int) -> float:
    return 1.0

def label(amount: float, *, short: bool) -> list[str]:
    return []

class Report(Job, name="report", queue="mail", priority=1, max_attempts=2, timeout="1m", retention=60, backoff=1.5):
    rep_id: int

    async def run(self) -> None:
        amount = assert_type(await self.step(total, self.rep_id), float)
        assert_type(await self.step(label, amount, short=True), list[str])
        await self.step(total, "one")  # type: ignore[call-overload]
        await self.wait("1h", reason="later")
        await self.cron_at(hour=9, day_of_week="monday", tz="UTC")
        if self.wake:
            assert_type(self.wake.scheduled_at, datetime)

class Resize(Job):
    def run(self) -> None:
        assert_type(self.context.attempt, int)
        assert_type(Report(rep_id=1).schedule_sync(delay=5), int)

async def main() -> None:
    async with harness(app) as clock:
        job_id = assert_type(await Report(rep_id=1).schedule(repeat="daily", key="1"), int)
        assert_type(await Job.schedule_many([Report(rep_id=1), Resize()]), list[int])
        assert_type(await app.cron.jobs.get(job_id), JobRecord | None)
        assert_type(await app.cron.jobs.list(Report, key="1"), list[JobRecord])
        await Report(rep=1).schedule()  # type: ignore[call-arg]
        await Resize().schedule(dealy=1)  # type: ignore[call-arg]
        await clock.advance("1 day")
"""


@pytest.mark.timeout(300)
def test_users_code_passes_strict_mypy(tmp_path):
    (tmp_path / "shop.py").write_text(USERS_CODE)
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", tmp_path / "shop.py"]
    command += ["--cache-dir", REPOSITORY / ".mypy_cache" / "users"]
    result = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
