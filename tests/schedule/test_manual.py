import re
from pathlib import Path

import pytest

from elements_cron.schedule import ScheduleError, parse_duration, parse_schedule

MANUAL = (Path(__file__).parents[2] / "docs" / "schedules.md").read_text(encoding="utf-8")


def rows(first_heading):
    tables = re.findall(rf"^\| {first_heading} \|.*\n.*\n((?:\|.*\n)+)", MANUAL, re.MULTILINE)
    assert tables
    return [[cell.strip(" `") for cell in row.split("|")[1:-1]] for row in "".join(tables).splitlines()]


@pytest.mark.parametrize(("phrase", "description"), rows("Phrase"))
def test_phrases_are_read_as_shown(phrase, description):
    assert parse_schedule(phrase).describe() == description


@pytest.mark.parametrize(("refused", "why", "repaired"), rows("Refused"))
def test_refused_phrases_are_refused_and_their_repairs_are_not(refused, why, repaired):
    with pytest.raises(ScheduleError):
        parse_schedule(refused)
    assert parse_schedule(repaired).describe().startswith("every")


@pytest.mark.parametrize(("words", "seconds"), rows("Duration"))
def test_durations_are_as_long_as_shown(words, seconds):
    assert parse_duration(words).total_seconds() == float(seconds)


def test_the_error_is_as_shown():
    with pytest.raises(ScheduleError) as caught:
        parse_schedule("every day at 5")
    assert str(caught.value) in MANUAL
