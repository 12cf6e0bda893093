import os
import pickle
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from importlib import resources
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from elements_cron.schedule import ScheduleError, caveat, load_zone, parse_schedule


def table(name):
    lines = (Path(__file__).parent / name).read_text(encoding="utf-8").splitlines()
    return [line.split(" => ") for line in lines if not line.startswith("#")]


def refusal(phrase):
    with pytest.raises(ScheduleError) as caught:
        parse_schedule(phrase, holidays="US")
    return str(caught.value)


@pytest.mark.parametrize(("phrase", "description"), table("readings.txt") + table("composed/readings.txt"))
def test_reading(phrase, description):
    shouted = f"  {phrase.upper().replace(' ', '   ')} "

    assert parse_schedule(phrase, holidays="US").describe() == description
    assert parse_schedule(shouted, holidays="US").describe() == description
    assert parse_schedule(description).describe() == description


@pytest.mark.parametrize(("phrase", "cause"), table("unreadable.txt") + table("composed/unreadable.txt"))
def test_refusal(phrase, cause):
    assert refusal(phrase).startswith(f'"{phrase}" {cause}')


def test_an_error_points_at_the_word():
    assert refusal("every day at 5") == (
        '"every day at 5" could mean morning or afternoon.\n'
        "    every day at 5\n"
        "                 ^\n"
        'Write "5am", "5pm" or "17:00".'
    )


@pytest.mark.parametrize(
    ("phrase", "repair"),
    [
        ("every 5 minuets", '"minutes"'),
        ("every mondya at 9am", '"monday"'),
        ("every monday morning", "at 9am"),
        ("every day at 9am EST", "America/New_York"),
        ("every day at 9am in Europe/Berlim", "Europe/Berlin"),
        ("every day at 9am in New York", "America/New_York"),
        ("every day at 9am UTC+2", "Etc/GMT-2"),
        ("daily at 09:00+02:00", "Etc/GMT-2"),
        ("daily at 9am UTC+05:30", '"Europe/Berlin".'),
        ("every even hour", "every 2 hours"),
        ("daily except christmas", "except december 25"),
        ("every 1,000 seconds", "every 1000 seconds"),
        ("every 2 mondays", "every 2 weeks on monday"),
        ("0 12 * * ?", '"*"'),
        ("end of every 6 months", "last day of june and december"),
        ("biweekly", "every 2 weeks"),
        ("twice a day", "at 9am and 5pm"),
        ("every 5m at 9am", "between"),
        ("*/20 * * * * *", "every 20s"),
        ("every 5m during business hours", "between"),
        ("@reboot", "lifespan"),
        ("daily exept holidays", '"except"'),
        ("weekdays: 9am", "Leave it out"),
        ("daily from Jan 5 - Feb 13, 2027", "each date in full"),
        ("every 2nd monday", "every 2 weeks on monday"),
        ("every 2 hours starting at 9am", '"between 09:00 and 23:00" or "between 09:00 and 07:00"'),
        ("every other monday starting 2027-02-10", '"starting 2027-02-15" or "starting 2027-02-22"'),
    ],
)
def test_an_error_suggests_a_repair(phrase, repair):
    assert repair in refusal(phrase).splitlines()[-1]


@pytest.mark.parametrize(
    ("phrase", "meanings"),
    [
        ("mon at 9am and fri at 5pm in june", ["0 9 * * 1; 0 17 * 6 5", "0 9 * 6 1; 0 17 * 6 5"]),
        (
            "mon at 9am and fri at 5pm except in june",
            ["0 9 * * 1; 0 17 * 1-5,7-12 5", "0 9 * 1-5,7-12 1; 0 17 * 1-5,7-12 5"],
        ),
    ],
)
def test_two_readings_are_both_offered(phrase, meanings):
    offered = re.findall('"(.*?)"', refusal(phrase).splitlines()[-1])

    assert [parse_schedule(each).describe() for each in offered] == [
        "; ".join(parse_schedule(part).describe() for part in meaning.split("; ")) for meaning in meanings
    ]


@pytest.mark.parametrize(
    ("phrase", "fault", "meanings"),
    [
        ("daily at 5", "5", ["0 5 * * *", "0 17 * * *", "0 17 * * *"]),
        ("daily at 12", "12", ["0 12 * * *", "0 0 * * *"]),
        ("on april 31", "april 31", ["30 apr", "0 0 L 4 *"]),
        ("daily at 9am EST", "EST", ["0 9 * * * America/New_York"]),
        ("daily at 9am America/New York", "America/New York", ["0 9 * * * America/New_York"]),
        ("daily 2027-01-05 - 2027-02-13", "2027-01-05 - 2027-02-13", ["daily from jan 5 2027 to feb 13 2027"]),
        ("daily at 9am UTC+2", "UTC+2", ["0 9 * * * Europe/Berlin", "0 9 * * * Etc/GMT-2"]),
        ("every 2nd monday", "every 2nd monday", ["every other monday", "0 0 * * 1#2"]),
        ("daily starting 10/02/2027", "10/02/2027", ["daily from feb 10 2027", "daily from oct 2 2027"]),
        ("every 6h starting at 9am", "starting at 9am", ["every 6h 9am-9pm", "every 6h 9am-3am"]),
        ("every 7m on weekdays", "every 7m", ["weekdays every 7m 0:00-23:59"]),
        ("2nd to the last day", "2nd to the last", ["days 2-31", "penultimate day"]),
    ],
)
def test_a_repair_put_in_place_of_the_fault_means_what_was_asked(phrase, fault, meanings):
    repairs = re.findall('"(.*?)"', refusal(phrase).splitlines()[-1])

    assert [parse_schedule(phrase.replace(fault, repair)) for repair in repairs] == list(map(parse_schedule, meanings))


def test_every_whole_phrase_that_a_refusal_offers_is_read():
    messages = [refusal(phrase) for phrase, _ in table("unreadable.txt") + table("composed/unreadable.txt")]
    offered = {each for message in messages for each in re.findall('"(every .*?)"', message.splitlines()[-1])}

    assert len(offered) > 40
    for phrase in offered:
        assert parse_schedule(phrase, holidays="US").next_after(datetime(2027, 1, 1, tzinfo=UTC))


@pytest.mark.parametrize(
    "day",
    [
        *("2027-2-13", "2027/02/13", "2027.02.13", "20270213", "13/02/2027", "2/13/2027", "13.2.2027", "13-Feb-2027"),
        *("Feb. 13th, 2027", "the thirteenth of February 2027", "2027 feb 13", "Saturday, February 13, 2027"),
    ],
)
def test_a_date_with_one_reading_is_read_however_it_is_spelt(day):
    described = parse_schedule(f"daily except {day} starting 2027-01-01 until {day}").describe()

    assert described == "every day at 00:00 except on 2027-02-13 starting 2027-01-01 until 2027-02-13"


def test_business_days_need_a_calendar_and_other_phrases_ignore_it():
    with pytest.raises(ScheduleError, match=r'holidays="US".*"last weekday"'):
        parse_schedule("last business day of the month")
    assert parse_schedule("weekdays", holidays="us") == parse_schedule("weekdays")
    assert parse_schedule("workdays", holidays=" de-by ").describe().endswith("with DE-BY holidays")


@pytest.mark.parametrize("name", ["", "XX", "MON", "HolidayBase", "DE-", "DE-XX", "NYSE-A", 5, ["US"]])
def test_bad_calendars_are_refused(name):
    with pytest.raises(ScheduleError, match="calendar"):
        parse_schedule("daily", holidays=name)


def test_a_calendar_has_its_own_weekend():
    schedule = parse_schedule("every business day", holidays="IL")

    assert schedule.next_after(datetime(2027, 1, 14, tzinfo=UTC)) == datetime(2027, 1, 17, tzinfo=UTC)


def test_text_is_limited_in_parts_and_in_the_parsers_work():
    assert "over 12 parts" in refusal("; ".join(f"mon {hour}:00" for hour in range(10, 23)))
    assert "too many ways" in refusal("1,1st," * 80 + "1")
    assert parse_schedule("at minutes " + ",".join(map(str, range(60)))).describe() == "every hour at minute 0 to 59"


def test_readers_and_libraries_are_imported_only_when_a_schedule_needs_them():
    program = """
import sys
from elements_cron.schedule import parse_schedule
for text in ("0 9 * * *", "weekdays", "FREQ=DAILY", "workdays with US holidays"):
    parse_schedule(text)
    loaded = {name.removeprefix("elements_cron.schedule.reading.") for name in sys.modules}
    print(*(name for name in ("dialects", "syntax", "lark", "rrule", "dateutil", "holidays") if name in loaded))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)

    assert printed.splitlines() == [
        "",
        "syntax lark",
        "syntax lark rrule dateutil",
        "syntax lark rrule dateutil holidays",
    ]


def test_control_characters_do_not_reach_the_message():
    assert refusal("every\n5m \x1b[2J").splitlines()[1] == "    every 5m ?[2J"


def test_the_length_limit_holds_for_phrases_and_their_descriptions():
    assert parse_schedule("every 5m".ljust(500)) == parse_schedule("every 5m")
    assert "limit is 500" in refusal("every 5m".ljust(501))
    times = ",".join(f"{hour}:{minute}" for hour in range(24) for minute in (11, 22, 44))
    assert "written out in full" in refusal(times)


@pytest.mark.parametrize(
    ("interval", "phrase"),
    [(timedelta(minutes=5), "every 5m"), (timedelta(days=1), "daily"), (timedelta(days=2), "every 48h")],
)
def test_a_timedelta_is_an_exact_length(interval, phrase):
    assert parse_schedule(interval, "Asia/Tokyo") == parse_schedule(phrase, "Asia/Tokyo")


@pytest.mark.parametrize(
    "value",
    [timedelta(), timedelta(seconds=-5), timedelta(seconds=1.5), timedelta.max, 300, None, b"every 5m"],
)
def test_other_values_are_refused(value):
    with pytest.raises(ScheduleError):
        parse_schedule(value)


def test_a_schedule_is_a_value():
    schedule = parse_schedule("mondays 9am", "europe/berlin")

    assert {schedule, parse_schedule("0 9 * * 1 Europe/Berlin"), pickle.loads(pickle.dumps(schedule))} == {schedule}
    assert schedule != parse_schedule("mondays 9am")
    assert schedule.zone is ZoneInfo("Europe/Berlin")
    assert [name for name in dir(schedule) if not name.startswith("_")] == ["describe", "next_after", "zone"]
    with pytest.raises(AttributeError):
        schedule.zone = ZoneInfo("UTC")


def test_next_after_takes_any_aware_instant_and_answers_in_utc():
    schedule = parse_schedule("every second")
    tick = schedule.next_after(datetime(2027, 1, 13, 9, 0, 0, 999_999, tzinfo=ZoneInfo("Asia/Tokyo")))

    assert (tick, tick.tzinfo) == (datetime(2027, 1, 13, 0, 0, 1, tzinfo=UTC), UTC)
    with pytest.raises(ValueError, match="no time zone"):
        schedule.next_after(tick.replace(tzinfo=None))


def test_every_zone_survives_a_description():
    names = resources.files("tzdata").joinpath("zones").read_text().split()
    for name in (name for name in names if not name.isupper() and name != "Factory"):
        for phrase in ("every 5m", "0 0 13 * 5"):
            schedule = parse_schedule(phrase, name.lower())
            assert parse_schedule(schedule.describe()).zone is schedule.zone


def test_the_tzdata_package_wins_over_the_hosts_files(tmp_path):
    (tmp_path / "Europe").mkdir()
    (tmp_path / "Europe/Berlin").write_bytes(resources.files("tzdata").joinpath("zoneinfo/Asia/Tokyo").read_bytes())
    program = """
import datetime, pickle, zoneinfo
from elements_cron.schedule import parse_schedule
schedule = pickle.loads(pickle.dumps(parse_schedule("0 9 * * *", "Europe/Berlin")))
tick = schedule.next_after(datetime.datetime(2027, 7, 1, tzinfo=datetime.UTC))
print(*(tick.astimezone(zone).hour for zone in (datetime.UTC, schedule.zone, zoneinfo.ZoneInfo("Europe/Berlin"))))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"PYTHONTZPATH": str(tmp_path)})

    assert printed.split() == [b"7", b"9", b"16"]


@pytest.mark.parametrize("name", ["", "EST", "cet", "localtime", "Europe", "../etc/passwd", "+02:00", None])
def test_bad_zones_are_refused(name):
    with pytest.raises(ScheduleError, match=r"[A-Z][a-z]+/[A-Z]"):
        load_zone(name)


def test_caveats():
    assert "Celery" in caveat(parse_schedule("0 0 13 * 5"))
    assert "02:00 on the day after" in caveat(parse_schedule("hourly 10pm to 2am on fridays"))
    assert "dropped, not moved" in caveat(parse_schedule("last weekday of the month except may 31"))
    assert "UTC-3" in caveat(parse_schedule("daily Etc/GMT+3"))
    for plain in ("0 0 13 * *", "0 0 * * 5", "0 0 */2 * 5", "every 7m", "hourly 10pm to 2am"):
        assert caveat(parse_schedule(plain)) is None
