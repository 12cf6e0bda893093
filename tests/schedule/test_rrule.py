"""RFC 5545 against dateutil, which walks each rule from its start."""

from datetime import UTC, datetime, timedelta
from itertools import islice
from textwrap import indent
from zoneinfo import ZoneInfo

import pytest
from dateutil.rrule import rrulestr
from hypothesis import assume, given
from hypothesis import strategies as st

from elements_cron.schedule import ScheduleError, count_ticks, latest_tick, parse_schedule
from tests.schedule.examples import reread, seeded, walk

SECOND = timedelta(seconds=1)
NEW_YORK = "DTSTART;TZID=America/New_York:"


def agrees_with_dateutil(text, most):
    expected = [moment.astimezone(UTC) for moment in islice(rrulestr(text, tzids=ZoneInfo), most)]
    schedule, long_before = reread(parse_schedule(text)), datetime(1980, 1, 1, tzinfo=UTC)

    assert walk(schedule, long_before, most) == expected
    assert count_ticks(schedule, long_before, expected[-1]) == len(expected)
    assert [latest_tick(schedule, tick - SECOND) for tick in expected[:5]] == [None, *expected[:4]][: len(expected)]


@pytest.mark.parametrize(
    "rule",
    [
        "DAILY;INTERVAL=10;COUNT=5",
        "DAILY;UNTIL=20280131T140000Z;BYMONTH=1",
        "YEARLY;UNTIL=20290131T140000Z;BYMONTH=1;BYDAY=SU,MO,TU,WE,TH,FR,SA",
        "WEEKLY;INTERVAL=2;WKST=SU",
        "WEEKLY;INTERVAL=2;COUNT=4;BYDAY=TU,SU;WKST=MO",
        "WEEKLY;INTERVAL=2;COUNT=4;BYDAY=TU,SU;WKST=SU",
        "MONTHLY;INTERVAL=2;COUNT=10;BYDAY=1SU,-1SU",
        "MONTHLY;BYMONTHDAY=-3",
        "MONTHLY;INTERVAL=18;COUNT=10;BYMONTHDAY=10,11,12,13,14,15",
        "MONTHLY;BYMONTHDAY=15,30;COUNT=20",
        "MONTHLY;BYDAY=FR;BYMONTHDAY=13",
        "MONTHLY;COUNT=3;BYDAY=TU,WE,TH;BYSETPOS=3",
        "MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYHOUR=9,17;BYSETPOS=2,-3",
        "YEARLY;COUNT=10;BYMONTH=6,7",
        "YEARLY;INTERVAL=3;COUNT=10;BYYEARDAY=1,100,200",
        "YEARLY;BYDAY=20MO",
        "YEARLY;BYWEEKNO=1,20,53;BYDAY=MO",
        "YEARLY;INTERVAL=4;BYMONTH=11;BYDAY=TU;BYMONTHDAY=2,3,4,5,6,7,8",
        "HOURLY;INTERVAL=3;UNTIL=20270907T210000Z",
        "MINUTELY;INTERVAL=90;COUNT=4",
        "DAILY;BYHOUR=9,10,11,12,13,14,15,16;BYMINUTE=0,20,40",
        "MINUTELY;INTERVAL=20;BYHOUR=9,10,11,12,13,14,15,16",
        "SECONDLY;INTERVAL=7;BYMINUTE=0",
        "WEEKLY;COUNT=3\nRDATE:20270901T120000Z,20270914T130000Z,20270915T130000Z,20300101T000000Z",
        "WEEKLY;COUNT=2\nRDATE:20270908T130000Z,20270909T130000Z\nEXDATE:20270908T130000Z",
        "DAILY;COUNT=4\nEXDATE;TZID=America/New_York:20270907T090000,20270909T090000",
    ],
)
def test_each_kind_of_rule(rule):
    agrees_with_dateutil(f"{NEW_YORK}20270907T090000\nRRULE:FREQ={rule}", 40)


def some(*values):
    return st.sets(st.sampled_from(values), min_size=1, max_size=3).map(lambda set_: ",".join(map(str, sorted(set_))))


@st.composite
def rules(draw):
    """Only rules that tick, as dateutil looks on to the year 9999 for those that don't."""
    frequency = draw(st.sampled_from(["YEARLY", "MONTHLY", "WEEKLY", "DAILY", "HOURLY", "MINUTELY"]))
    days = [{}, {"BYDAY": some("MO", "WE", "SA", "SU")}, {"BYMONTHDAY": some(1, 15, 28, -1, -20)}]
    if frequency in ("YEARLY", "MONTHLY"):
        days += [{"BYDAY": some("1MO", "-1FR", "4SU")}, {"BYDAY": some("MO", "TU"), "BYSETPOS": some(1, 3, -2)}]
    if frequency == "YEARLY":
        days += [{"BYYEARDAY": some(1, 60, -1)}, {"BYWEEKNO": some(1, 9, -1), "BYDAY": some("MO", "SU")}]
    times = {"BYHOUR": some(5, 9, 23), "BYMINUTE": some(0, 30), "BYSECOND": some(0, 59), "WKST": st.just("SU")}
    parts = draw(st.fixed_dictionaries(draw(st.sampled_from(days)), optional=times))
    interval = draw(st.sampled_from([1, 11] if frequency in ("DAILY", "HOURLY", "MINUTELY") else [1, 2, 5]))
    end = draw(st.sampled_from(["", ";COUNT=7", ";UNTIL=20400101T000000Z"]))
    return f"FREQ={frequency};INTERVAL={interval}" + "".join(f";{name}={value}" for name, value in parts.items()) + end


@seeded
@given(rules(), st.dates(datetime(2026, 1, 1, tzinfo=UTC).date(), datetime(2029, 1, 1, tzinfo=UTC).date()), st.data())
def test_any_rule(rule, day, data):
    # dateutil knows no gap or repeated hour, which only these rules can meet.
    meets_changes = ("HOURLY" in rule or "MINUTELY" in rule) and "BYHOUR" not in rule
    zone = "Asia/Kathmandu" if meets_changes else data.draw(st.sampled_from(["Europe/Berlin", "Australia/Sydney"]))
    assume("MINUTELY" not in rule or "BYMONTHDAY" not in rule)
    agrees_with_dateutil(f"DTSTART;TZID={zone}:{day:%Y%m%d}T091500\nRRULE:{rule}", 12)


@pytest.mark.parametrize(
    ("start", "rule", "local_times"),
    [
        ("20270313T023000", "DAILY;COUNT=3", ["02:30 EST", "03:00 EDT", "02:30 EDT"]),
        ("20271106T013000", "DAILY;COUNT=3", ["01:30 EDT", "01:30 EDT", "01:30 EST"]),
        ("20270314T013000", "HOURLY;COUNT=2", ["01:30 EST", "03:30 EDT"]),
        ("20271107T003000", "HOURLY;COUNT=4", ["00:30 EDT", "01:30 EDT", "01:30 EST", "02:30 EST"]),
        ("20270314T003000", "HOURLY;INTERVAL=2;COUNT=3", ["00:30 EST", "03:00 EDT", "04:30 EDT"]),
    ],
)
def test_clock_changes_follow_the_rules_for_phrases(start, rule, local_times):
    ticks = walk(parse_schedule(f"{NEW_YORK}{start}\nRRULE:FREQ={rule}"), datetime(2027, 1, 1, tzinfo=UTC), 9)

    assert [f"{tick.astimezone(ZoneInfo('America/New_York')):%H:%M %Z}" for tick in ticks] == local_times


@pytest.mark.parametrize(
    ("text", "ticks"),
    [
        ("FREQ=WEEKLY;BYHOUR=9;UNTIL=20270111", ["01-04 08:00", "01-11 08:00"]),
        ("dtstart:20270301T090000\r\nrrule:freq=daily;\r\n count=2;", ["03-01 08:00", "03-02 08:00"]),
        ("\n  RRULE:FREQ=DAILY;COUNT=2\n  DTSTART:20270301T090000Z\n", ["03-01 09:00", "03-02 09:00"]),
        ("DTSTART;VALUE=DATE:20270302 RRULE:FREQ=DAILY;COUNT=2", ["03-01 23:00", "03-02 23:00"]),
        ('DTSTART;TZID="Asia/Tokyo":20270301T090000 RRULE:FREQ=DAILY;COUNT=2 EXDATE:20270301', ["03-02 00:00"]),
        ("DTSTART:20270301T090000 RRULE:FREQ=MONTHLY;BYDAY=1TU,WE;COUNT=2", ["03-02 08:00", "03-03 08:00"]),
        ("DTSTART:20270301T090000 RRULE:FREQ=WEEKLY;BYDAY=TU,FR;BYSETPOS=-1;COUNT=1", ["03-05 08:00"]),
        ("DTSTART;TZID=GMT Standard Time:20270601T090000\nRRULE:FREQ=DAILY;COUNT=1", ["06-01 08:00"]),
        ('DTSTART;TZID="w. europe standard time":20270601T090000 RRULE:FREQ=DAILY;COUNT=1', ["06-01 07:00"]),
        ("DTSTART:20270301T090000\nRRULE;X-NOTE=1:FREQ=DAILY;COUNT=1\nEXDATE:", ["03-01 08:00"]),
        ("DTSTART:20270301T090000 FREQ=DAILY; COUNT=2 EXDATE:20270301T090000,", ["03-02 08:00"]),
        ("DTSTART:20270301T090000\nDTEND:20270301T100000\nSUMMARY:Call\nCOUNT=1;FREQ=DAILY", ["03-01 08:00"]),
        ("DTSTART:20270301T090000 RDATE;VALUE=DATE:20270601,20270602 EXDATE:20270602", ["03-01 08:00", "06-01 07:00"]),
        ("DTSTART:20270301T090000 RDATE;VALUE=PERIOD:20270201T120000Z/PT1H", ["02-01 12:00", "03-01 08:00"]),
        ("DTSTART:20270301T090000 RDATE;TZID=Asia/Tokyo:20270305T090000 EXDATE:20270301", ["03-05 00:00"]),
        # An exception that is left over from before the series was cut short does no harm.
        ("DTSTART:20270301T090000 RRULE:FREQ=DAILY;COUNT=1 EXDATE:20270305T090000", ["03-01 08:00"]),
        ("FREQ=WEEKLY;BYHOUR=9;UNTIL=20270111 EXDATE:20270104T090000", ["01-11 08:00"]),
        # The day of the week comes from DTSTART, where dateutil takes all seven.
        ("DTSTART:20270519T090000 RRULE:FREQ=YEARLY;BYWEEKNO=20;COUNT=2", ["05-19 07:00", "05-17 07:00"]),
        ("DTSTART:20270519T090000 RRULE:FREQ=WEEKLY;BYWEEKNO=20,21;COUNT=2", ["05-19 07:00", "05-26 07:00"]),
        ("FREQ=YEARLY;BYWEEKNO=20;BYHOUR=9;UNTIL=20280101", ["05-17 07:00"]),
        # BYSETPOS counts in the whole week, where dateutil counts the first week from DTSTART.
        ("DTSTART:20270303T090000 RRULE:FREQ=WEEKLY;BYDAY=MO,WE;BYSETPOS=1;COUNT=1", ["03-08 08:00"]),
    ],
)
def test_spellings(text, ticks):
    schedule = reread(parse_schedule(text, "Europe/Berlin"))

    assert [f"{tick:%m-%d %H:%M}" for tick in walk(schedule, datetime(2027, 1, 1, tzinfo=UTC), 9)] == ticks


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("FREQ=FORTNIGHTLY", "needs one FREQ"),
        ("FREQ=DAILY;BYEASTER=0", "unknown or given twice"),
        ("FREQ=DAILY;INTERVAL=0", "bad INTERVAL"),
        ("FREQ=YEARLY;INTERVAL=500", "longer than 100 years"),
        ("FREQ=MONTHLY;BYMONTHDAY=0", "bad BYMONTHDAY"),
        ("FREQ=WEEKLY;BYDAY=2MO", "bad day of the week"),
        ("FREQ=DAILY;COUNT=2;UNTIL=20280101", "not both"),
        ("FREQ=DAILY;COUNT=10001", "1 to 10000"),
        ("FREQ=YEARLY;COUNT=500", "over 100 years"),
        ("FREQ=DAILY;UNTIL=20270230", "no such date"),
        ("FREQ=DAILY;UNTIL=20270101", "no run left"),
        ("FREQ=DAILY;COUNT=1\nEXDATE:20270301T090000", "no run left"),
        ("FREQ=DAILY;BYSETPOS=2", "never runs"),
        ("FREQ=HOURLY;INTERVAL=24;BYHOUR=5", "never runs"),
        ("FREQ=YEARLY;INTERVAL=4;BYMONTH=2;BYMONTHDAY=29", "never runs"),
        ("FREQ=DAILY;COUNT", "bad COUNT"),
        ("FREQ=DAILY;COUNT=2;COUNT=3", "unknown or given twice"),
        ("FREQ=DAILY\nEXRULE:FREQ=WEEKLY", "line that isn't read"),
        ("FREQ=DAILY\nEXDTAE:20270302T090000", "line that isn't read"),
        ("FREQ=DAILY\nEXDATE;TZID=Moon Standard Time:20270302T090000", "no known time zone"),
        ("FREQ=DAILY\nEXDATE:20270302T100000", "time on 2027-03-02 at which it doesn't run"),
        ("FREQ=DAILY\nRDATE:20270230T090000", "no such date"),
        ("FREQ=DAILY\nRRULE:FREQ=WEEKLY", "more than one RRULE"),
        ("FREQ=DAILY\nEXDATE:" + "20270301T090000," * 300, "limit is 4000"),
    ],
)
def test_refusals(rule, cause):
    with pytest.raises(ScheduleError, match=cause):
        parse_schedule(f"DTSTART:20270301T090000\nRRULE:{rule}")


@pytest.mark.parametrize("rule", ["FREQ=DAILY", "FREQ=WEEKLY;BYHOUR=9"])
def test_with_no_start_an_exception_that_excludes_nothing_is_refused(rule):
    with pytest.raises(ScheduleError, match=r"time on 2027-03-02 at which it doesn't run(?s:.*)DTSTART"):
        parse_schedule(f"RRULE:{rule}\nEXDATE:20270302T090000")


def test_a_stored_rule_is_read_though_its_exception_excludes_nothing():
    stored = "RRULE:FREQ=DAILY EXDATE:20270302T080000Z in Europe/Berlin"

    assert parse_schedule(stored).describe() == stored


EVENT = f"""BEGIN:VCALENDAR
VERSION:2.0
BEGIN:VTIMEZONE
TZID:W. Europe Standard Time
BEGIN:STANDARD
DTSTART:16010101T030000
RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=10
END:STANDARD
END:VTIMEZONE
BEGIN:VEVENT
UID:7
SUMMARY;LANGUAGE=en:Stand-up in Berlin
DESCRIPTION:It was once RRULE:FREQ=DAILY
 {"and so on " * 1000}
DTSTART;TZID="W. Europe Sta
 ndard Time":20270322T090000
DTEND;TZID=W. Europe Standard Time:20270322T091500
RRULE:FREQ=WEEKLY;CO
\tUNT=3
EXDATE;TZID=W. Europe Standard Time:20270329T090000
X-MICROSOFT-CDO-BUSYSTATUS:BUSY
BEGIN:VALARM
TRIGGER:-PT15M
END:VALARM
END:VEVENT
END:VCALENDAR
"""


@pytest.mark.parametrize(
    "text",
    [
        EVENT,
        EVENT.replace("\n", "\r\n"),
        EVENT[EVENT.index("BEGIN:VEVENT") : EVENT.index("END:VCALENDAR")],
        "\n" + indent(EVENT.replace("\t", " "), "    "),
    ],
    ids=["calendar", "crlf", "event", "indented"],
)
def test_a_whole_event_is_read_by_its_own_lines(text):
    assert reread(parse_schedule(text)).describe() == (
        "DTSTART;TZID=Europe/Berlin:20270322T090000 RRULE:FREQ=WEEKLY;COUNT=3 EXDATE:20270329T070000Z"
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("UID:7", "END:VEVENT\nBEGIN:VEVENT", "exactly one VEVENT"),
        ("UID:7", "RECURRENCE-ID:20270329T070000Z", "line that isn't read"),
        ("UID:7", "STATUS:CANCELLED", "line that isn't read"),
        ("END:VCALENDAR", "", "cut short"),
        ("UNT=3", "UNT=0", "bad COUNT"),
        ("UNT=3", "UNT=3\nRDATE:" + "20270301," * 2000, "limit is 12000"),
        ("and so on", "and so on" * 6, "limit is 50000"),
    ],
    ids=lambda text: text[:20],
)
def test_an_event_is_refused_in_a_few_lines(old, new, cause):
    with pytest.raises(ScheduleError, match=cause) as caught:
        parse_schedule(EVENT.replace(old, new))
    assert len(str(caught.value)) < 600
