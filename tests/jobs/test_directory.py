import pytest

from elements_cron import Job


@pytest.mark.parametrize(
    ("filters", "repair"),
    [
        ({"state": ["failed"]}, "Pass one of pending"),
        ({"limit": None}, "Ask for 1 to 1,000"),
        ({"limit": "5"}, "Ask for 1 to 1,000"),
        ({"limit": 2.5}, "Ask for 1 to 1,000"),
        ({"before": "7"}, "Pass the last id"),
        ({"name": dict}, "not a job's class or name"),
        ({"name": Job}, "not a job's class or name"),
        ({"name": ["Note"]}, "not a job's class or name"),
    ],
    ids=str,
)
async def test_a_bad_filter_names_the_repair(cron, clock, filters, repair):
    with pytest.raises((TypeError, ValueError), match=repair):
        await cron.jobs.list(**filters)
