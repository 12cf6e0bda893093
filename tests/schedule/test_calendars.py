"""Calendars of holidays: which are refused, their categories, and where their data ends."""

import re
from datetime import UTC, date, datetime

import holidays
import pytest

from elements_cron.schedule import ScheduleError, caveat, count_ticks, latest_tick, parse_schedule
from tests.schedule.examples import DAY, reread


def midnight(day):
    return datetime.fromisoformat(f"{day}T00:00Z")


def runs_on(schedule, day):
    return schedule.next_after(midnight(day) - DAY) == midnight(day)


@pytest.mark.parametrize(
    ("country", "region", "holiday"),
    [
        ("GB", "GB-ENG", "2027-03-29"),
        ("CA", "CA-ON", "2027-10-11"),
        ("CH", "CH-ZH", "2027-03-26"),
        ("AU", "AU-NSW", "2027-06-14"),
        ("ES", "ES-MD", "2027-03-25"),
    ],
)
def test_a_country_that_lacks_what_most_regions_keep_is_refused_with_its_regions(country, region, holiday):
    for phrase, calendar in (("workdays", country), (f"workdays with {country} holidays", None)):
        with pytest.raises(ScheduleError, match="Name a region") as caught:
            parse_schedule(phrase, holidays=calendar)
        offered = re.findall('"(.*?)"', str(caught.value).partition("Name a region")[2])
        assert region in offered
        assert all(reread(parse_schedule("workdays", holidays=each)) for each in offered)
    assert not runs_on(parse_schedule("workdays", holidays=region), holiday)


@pytest.mark.parametrize("calendar", ["US", "DE", "FR", "JP", "NZ", "NYSE", "CA government"])
def test_other_nationwide_calendars_are_taken(calendar):
    assert parse_schedule("workdays", holidays=calendar).describe().endswith(f"with {calendar} holidays")


def test_a_stored_schedule_keeps_a_calendar_that_is_refused_today():
    stored = "every business day at 00:00 with GB holidays"

    assert parse_schedule(stored).describe() == stored
    assert runs_on(parse_schedule(stored), "2027-03-29")


@pytest.mark.parametrize("name", ["JP bank", "jp-BANK", "JP:bank", " JP  public + bank"])
def test_a_category_adds_to_the_public_holidays(name):
    schedule = reread(parse_schedule("workdays", holidays=name))

    assert schedule == parse_schedule("workdays with JP bank holidays")
    assert [runs_on(schedule, day) for day in ("2027-02-11", "2027-12-30", "2027-12-31")] == [False, True, False]
    assert runs_on(parse_schedule("workdays", holidays="JP"), "2027-12-31")


def test_a_category_goes_with_a_region():
    schedule = reread(parse_schedule("workdays with ch-stadt zurich optional holidays"))

    assert schedule.describe().endswith("with CH-Stadt Zurich optional holidays")


def test_an_unknown_category_is_refused_with_the_known_ones():
    with pytest.raises(ScheduleError, match="Write one of JP, JP bank"):
        parse_schedule("workdays", holidays="JP school")


@pytest.mark.parametrize(
    "phrase",
    ["workdays", "weekdays except holidays", "every 7m except holidays", "3 business days before the 15th"],
)
def test_a_schedule_ends_with_its_calendars_data_and_says_so(phrase):
    last_year = holidays.country_holidays("LK").end_year
    schedule, end = parse_schedule(phrase, holidays="LK"), datetime(last_year + 1, 1, 1, tzinfo=UTC)

    assert schedule.next_after(end - 31 * DAY) < end
    assert (schedule.next_after(end), count_ticks(schedule, end, end + 900 * DAY)) == (None, 0)
    assert f"known only up to {last_year}" in caveat(schedule)


def test_a_day_past_the_data_is_not_moved_back_into_it():
    schedule = parse_schedule("3 business days before the 15th", holidays="US")

    assert latest_tick(schedule, midnight("2200-01-01")) == midnight("2100-12-10")
    assert caveat(schedule) is None


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("calendar", "feast"), [("IN", "Diwali"), ("MU", "Diwali"), ("NZ", "Matariki")])
def test_the_data_ends_with_the_table_of_a_movable_feast(calendar, feast):
    last = latest_tick(parse_schedule("workdays", holidays=calendar), midnight("2200-01-01"))

    assert last.year < 2100
    assert holidays.country_holidays(calendar, years=last.year, language="en_US").get_named(feast)


def test_a_start_past_the_data_is_refused_unless_it_is_stored():
    with pytest.raises(ScheduleError, match="never runs from 1777 to 2100"):
        parse_schedule("workdays starting 2101-01-01", holidays="US")
    stored = parse_schedule("every business day at 00:00 starting 2101-01-01 with US holidays")

    assert stored.next_after(midnight("2027-01-01")) is None


def test_a_weekend_day_that_is_worked_is_no_business_day():
    assert holidays.country_holidays("CN").is_working_day(date(2025, 2, 8))
    assert not runs_on(parse_schedule("workdays", holidays="CN"), "2025-02-08")
