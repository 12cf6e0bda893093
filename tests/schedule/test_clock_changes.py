from datetime import UTC, datetime, timedelta

import pytest

from elements_cron.schedule import clock_change_notes, count_ticks, latest_tick, parse_schedule

NEW_YORK, LORD_HOWE, SAO_PAULO = "America/New_York", "Australia/Lord_Howe", "America/Sao_Paulo"

# The first instant of each is where the walk starts; the rest are the ticks.
WALKS = {
    "time of day, spring": (
        "at 2:30am",
        NEW_YORK,
        "2026-03-07T02:30-05 2026-03-08T03:00-04 2026-03-09T02:30-04",
    ),
    "time of day, autumn": (
        "at 1:30am",
        NEW_YORK,
        "2026-10-31T01:30-04 2026-11-01T01:30-04 2026-11-02T01:30-05",
    ),
    "several times, spring": (
        "at 2:00, 2:30 and 3:00",
        NEW_YORK,
        "2026-03-08T00:00-05 2026-03-08T03:00-04 2026-03-09T02:00-04",
    ),
    "several times, autumn": (
        "at 1:00, 1:30 and 2:00",
        NEW_YORK,
        "2026-11-01T01:00-04 2026-11-01T01:30-04 2026-11-01T02:00-05",
    ),
    "hourly, spring": (
        "hourly at :30",
        NEW_YORK,
        "2026-03-08T00:30-05 2026-03-08T01:30-05 2026-03-08T03:30-04",
    ),
    "hourly, autumn": (
        "hourly at :30",
        NEW_YORK,
        "2026-11-01T00:30-04 2026-11-01T01:30-04 2026-11-01T01:30-05",
    ),
    "two-hourly, spring": (
        "every 2h at :30",
        NEW_YORK,
        "2026-03-08T00:30-05 2026-03-08T03:00-04 2026-03-08T04:30-04",
    ),
    "two-hourly, autumn": (
        "every 2h from 1am",
        NEW_YORK,
        "2026-10-31T23:00-04 2026-11-01T01:00-04 2026-11-01T03:00-05",
    ),
    "equal gaps, spring": (
        "every 5h",
        NEW_YORK,
        "2026-03-07T23:00-05 2026-03-08T00:00-05 2026-03-08T06:00-04",
    ),
    "equal gaps, autumn": (
        "every 5h",
        NEW_YORK,
        "2026-10-31T22:00-04 2026-10-31T23:00-04 2026-11-01T03:00-05",
    ),
    "cron, spring": ("30 2 * * *", NEW_YORK, "2026-03-07T02:30-05 2026-03-08T03:00-04 2026-03-09T02:30-04"),
    "cron, autumn": ("0-30 1 * * *", NEW_YORK, "2016-11-06T01:20-05 2016-11-07T01:00-05"),
    "cron wildcard, spring": ("0 */2 * * *", NEW_YORK, "2026-03-08T00:00-05 2026-03-08T04:00-04"),
    "cron wildcard, autumn": (
        "*/30 1 * * *",
        NEW_YORK,
        "2026-11-01T01:00-04 2026-11-01T01:30-04 2026-11-01T01:00-05",
    ),
    "half an hour, spring": ("hourly", LORD_HOWE, "2027-10-03T01:00+10:30 2027-10-03T03:00+11"),
    "half an hour, autumn": (
        "hourly at :45",
        LORD_HOWE,
        "2027-04-04T01:00+11 2027-04-04T01:45+11 2027-04-04T01:45+10:30",
    ),
    "midnight, spring": ("daily", SAO_PAULO, "2017-10-14T00:00-03 2017-10-15T01:00-02 2017-10-16T00:00-02"),
    "midnight, autumn": (
        "at 23:30",
        SAO_PAULO,
        "2018-02-17T00:00-02 2018-02-17T23:30-02 2018-02-18T23:30-03",
    ),
    "a skipped day": (
        "at 9am",
        "Pacific/Apia",
        "2011-12-29T09:00-10 2011-12-31T00:00+14 2011-12-31T09:00+14",
    ),
    "a quarter of an hour": ("daily", "Asia/Kathmandu", "1985-12-31T00:00+05:30 1986-01-01T00:15+05:45"),
}


@pytest.mark.parametrize(("phrase", "zone", "walk"), WALKS.values(), ids=WALKS)
def test_ticks_across_a_change(phrase, zone, walk):
    schedule = parse_schedule(phrase, zone)
    start, *ticks = map(datetime.fromisoformat, walk.split())

    assert [schedule.next_after(instant) for instant in [start, *ticks[:-1]]] == ticks
    assert [latest_tick(schedule, tick) for tick in ticks] == ticks
    assert count_ticks(schedule, start, ticks[-1]) == len(ticks)


@pytest.mark.timeout(5)
def test_a_decade_of_seconds_is_counted_without_walking():
    after, until = datetime(2020, 1, 1, tzinfo=UTC), datetime(2030, 1, 1, tzinfo=UTC)

    assert count_ticks(parse_schedule("every second", LORD_HOWE), after, until) == (until - after).total_seconds()
    assert count_ticks(parse_schedule("every second"), until, after) == 0


@pytest.mark.parametrize("phrase", ["every 5m", "every 7m", "daily"])
def test_there_is_no_tick_before_the_start(phrase):
    schedule = parse_schedule(f"{phrase} starting 2026-11-02", NEW_YORK)
    start = datetime.fromisoformat("2026-11-02T00:00-05")

    assert latest_tick(schedule, start - timedelta(seconds=1)) is None
    assert latest_tick(schedule, datetime.fromisoformat("2026-11-01T01:30-05")) is None
    assert schedule.next_after(start - timedelta(days=400)) == latest_tick(schedule, start) == start
    assert count_ticks(schedule, start - timedelta(days=400), start) == 1


@pytest.mark.parametrize(
    ("phrase", "spring", "autumn"),
    [
        (
            "at 1:30 and 2:30",
            "The run due at 02:30 will happen once, at 03:00.",
            "01:30 will happen once, the first time round.",
        ),
        ("every 30m", "The runs due at 02:00 and 02:30 will not happen.", "happen twice, once on each pass."),
        ("every minute", "The 60 runs due in that span will not happen.", "happen twice, once on each pass."),
        ("at 9am", "runs keep their local time.", "runs keep their local time."),
        ("every 7m", "their local times shift.", "their local times shift."),
    ],
)
def test_notes_say_what_each_change_does(phrase, spring, autumn):
    year = datetime(2026, 1, 1, tzinfo=UTC), datetime(2027, 1, 1, tzinfo=UTC)
    forward, back = clock_change_notes(parse_schedule(phrase, NEW_YORK), *year)

    assert forward.startswith("On 2026-03-08 the clocks in America/New_York go forward from 02:00 to 03:00. ")
    assert back.startswith("On 2026-11-01 the clocks in America/New_York go back from 02:00 to 01:00. ")
    assert forward.endswith(spring)
    assert back.endswith(autumn)
    assert clock_change_notes(parse_schedule(phrase), *year) == []
