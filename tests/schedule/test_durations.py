from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from elements_cron.schedule import ScheduleError, describe_duration, parse_duration


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        (0, 0),
        (15, 15),
        (0.25, 0.25),
        (timedelta(minutes=2), 120),
        ("15", 15),
        (" 0.5 ", 0.5),
        ("0s", 0),
        ("90s", 90),
        ("250ms", 0.25),
        ("1h 30m", 5400),
        ("1H30M", 5400),
        ("1.5 hours", 5400),
        ("an hour and a half", 5400),
        ("half an hour", 1800),
        ("one second", 1),
        ("a second", 1),
        ("1 day, 2 hours and 5 minutes", 93_900),
        ("11 days", 950_400),
        ("two weeks", 1_209_600),
    ],
)
def test_reading(value, seconds):
    assert parse_duration(value) == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (-1, "negative"),
        ("-5", "negative"),
        ("-5s", "negative"),
        (timedelta(seconds=-1), "negative"),
        (float("nan"), "finite"),
        (float("inf"), "finite"),
        (True, "not a duration"),
        (None, "not a duration"),
        (1e300, "100 years"),
        (timedelta.max, "100 years"),
        ("99999999999 days", "100 years"),
        ("1 month", "no fixed length"),
        ("2 years", "no fixed length"),
        ("", "nothing to read"),
        ("nan", "unknown word"),
        ("5 minuets", "minutes"),
        ("1h 30", "what this number is"),
        ("30m 1h", "largest unit first"),
        ("every 5m", "90s"),
        ("1:30", "90s"),
    ],
)
def test_refusal(value, cause):
    with pytest.raises(ScheduleError, match=cause):
        parse_duration(value)


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (0, "0 seconds"),
        (0.25, "250 milliseconds"),
        (1, "1 second"),
        (5400, "1 hour 30 minutes"),
        (864_000, "10 days"),
    ],
)
def test_description(seconds, words):
    assert describe_duration(timedelta(seconds=seconds)) == words


@settings(derandomize=True, deadline=None)
@given(st.timedeltas(timedelta(), timedelta(days=36_500)))
def test_a_description_reads_back(duration):
    assert parse_duration(describe_duration(duration)) == duration
