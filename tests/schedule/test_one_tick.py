"""A date with a time, and the errors that lead to one."""

import re
from datetime import UTC, datetime

import pytest

from elements_cron.schedule import ScheduleError, count_ticks, crontab_of, interval_of, latest_tick, parse_schedule
from tests.schedule.examples import reread, walk

BEFORE, AFTER = datetime(2020, 1, 1, tzinfo=UTC), datetime(2040, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "in_utc"),
    [
        ("2027-03-12 09:00", "2027-03-12 08:00"),
        ("2027-03-12T09:00:00", "2027-03-12 08:00"),
        (" 2027-03-12t09:00 ", "2027-03-12 08:00"),
        ("march 12 2027 at 9am", "2027-03-12 08:00"),
        ("at 9am on Friday, 12 March 2027", "2027-03-12 08:00"),
        ("2027-03-12 at 7 in the evening", "2027-03-12 18:00"),
        ("2027-03-12 09:00 Asia/Tokyo", "2027-03-12 00:00"),
        ("2027-03-12T09:00 in Asia/Tokyo", "2027-03-12 00:00"),
        ("20270312T090000Z", "2027-03-12 09:00"),
        ("2027-03-12T09:00:00.000Z", "2027-03-12 09:00"),
        ("2027-03-12 09:00:00-05:00", "2027-03-12 14:00"),
        ("2027-03-12 09:00:00 +0530", "2027-03-12 03:30"),
        ("2027-03-12T23:59:59.5Z", "2027-03-13 00:00"),
        # The clock skips the first of these times, and shows the other twice.
        ("2027-03-28 02:30", "2027-03-28 01:00"),
        ("2027-10-31 02:30", "2027-10-31 00:30"),
        ("2027-10-31T02:30+01:00", "2027-10-31 01:30"),
    ],
)
def test_a_date_with_a_time_ticks_once(text, in_utc):
    schedule, tick = reread(parse_schedule(text, "Europe/Berlin")), datetime.fromisoformat(f"{in_utc}Z")

    assert walk(schedule, BEFORE, 3) == [tick]
    assert (latest_tick(schedule, AFTER), count_ticks(schedule, BEFORE, AFTER)) == (tick, 1)
    assert (crontab_of(schedule), interval_of(schedule)) == (None, None)


def test_a_day_between_equal_bounds_keeps_its_description():
    stored = "every day at 09:00 starting 2027-03-12 until 2027-03-12"

    assert parse_schedule(stored).describe() == stored


@pytest.mark.parametrize(
    "text",
    [
        *("in 20 minutes", "in 2 days", "in half an hour", "in 2 days at 9am", "after 20m", "3 days from now"),
        *("tomorrow at 9am", "next monday at 9am", "2027-06-05", "june 5 2027", "every 5m on 2027-06-05"),
    ],
)
def test_the_first_repair_for_a_single_run_ticks_once(text):
    with pytest.raises(ScheduleError) as caught:
        parse_schedule(text)
    repair = re.findall('"(.*?)"', str(caught.value).splitlines()[-1])[0]

    assert len(walk(parse_schedule(repair), BEFORE, 3)) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2027-03-12 at 5", "morning or afternoon"),
        ("2027-03-12 at 2 at night", "start of that day or of the next"),
        ("2027-03-12 09:00-10:00", "beside words that repeat"),
        ("2027-03-12 at 9am except fridays", "beside words that repeat"),
        ("2027-03-12 and 2027-03-15 at 9am", "lists several dates"),
        ("march 12 at 9am and march 15 2027 at 10am", "joins two different things"),
        ("2027-02-30T09:00", "no such date or time"),
        ("0001-01-01T00:00+02:00", "year out of range"),
        ("2027-03-12T09:00Z Europe/Berlin", "both an offset and a zone"),
        ("2027-03-12T09:00 daily", "a date and a time in one"),
    ],
)
def test_refusals(text, cause):
    with pytest.raises(ScheduleError, match=cause):
        parse_schedule(text)
