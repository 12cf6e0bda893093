from datetime import timedelta

import pytest
from pydantic import BaseModel

from elements_cron import Job


class Runnable(Job, name="declaring: runnable", queue="mail", priority=3, timeout="10m"):
    async def run(self): ...


def test_a_subclass_inherits_all_options_but_the_name():
    class InheritsOptions(Runnable, max_attempts=2):
        pass

    options = InheritsOptions.__job_options__
    assert (options.name, options.queue, options.priority, options.max_attempts) == ("InheritsOptions", "mail", 3, 2)
    assert (options.timeout, options.backoff.rule) == (timedelta(minutes=10), timedelta(seconds=10))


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
    delays = {Job.__job_options__.backoff.after(attempt, OSError()).total_seconds() for _ in range(100)}
    assert len(delays) > 1
    assert least <= min(delays) <= max(delays) <= least * 1.25
