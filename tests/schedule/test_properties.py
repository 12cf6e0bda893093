"""Schedules against three references: a walk of the clock, cronsim and dateutil.rrule."""

import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from dateutil import rrule
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from elements_cron.schedule import ScheduleError, count_ticks, latest_tick, parse_duration, parse_schedule
from elements_cron.schedule.reading.syntax.grammar import vocabulary
from elements_cron.schedule.values.units import WEEKDAY_NAMES
from tests.schedule.examples import (
    CLAUSES,
    DAY,
    MINUTE,
    NEWER_CLAUSES,
    ODD_CHANGES,
    WHOLE_HOUR_CHANGES,
    face,
    month_names,
    month_sets,
    reread,
    seeded,
    times_in_a_day,
    walk,
    walk_the_clock,
    weekday_names,
    weekday_sets,
)
from tests.support.processes import REPOSITORY


@seeded
@given(st.sampled_from(WHOLE_HOUR_CHANGES + ODD_CHANGES), times_in_a_day(), weekday_sets, st.data())
def test_against_a_walk_of_the_clock(change, times, weekdays, data):
    (phrase, minutes, whenever_shown), zone = times, ZoneInfo(change[0])
    schedule = reread(parse_schedule(f"on {weekday_names(weekdays)} {phrase}", zone.key))
    middle = datetime.fromisoformat(change[1])

    def is_due(reading):
        minute, weekday = reading.hour * 60 + reading.minute, reading.weekday()
        from_yesterday = minute + 1440 in minutes and (weekday - 1) % 7 in weekdays
        return from_yesterday or (minute in minutes and weekday in weekdays)

    ticks = walk_the_clock(middle, zone, is_due, whenever_shown)

    assert walk(schedule, middle - DAY, len(ticks)) == ticks
    assert count_ticks(schedule, middle - DAY, middle + DAY) == len(ticks)
    seconds = st.one_of(st.integers(-86_400, 86_400), st.integers(-8, 8).map(lambda n: n * 900))
    after, until = sorted(middle + timedelta(seconds=data.draw(seconds)) for _ in range(2))
    assert count_ticks(schedule, after, until) == sum(after < tick <= until for tick in ticks)
    if earlier := [tick for tick in ticks if tick <= until]:
        assert latest_tick(schedule, until) == earlier[-1]
    if later := [tick for tick in ticks if tick > after]:
        assert schedule.next_after(after) == later[0]


def cron_field(low, high, *specials):
    number = st.integers(low, high)
    span = st.lists(number, min_size=2, max_size=2).map(lambda ends: f"{min(ends)}-{max(ends)}")
    term = st.one_of(number.map(str), span, *map(st.just, specials))
    step = st.builds("{}/{}".format, st.one_of(st.just("*"), span), st.integers(1, high))
    return st.one_of(st.just("*"), step, st.lists(term, min_size=1, max_size=3).map(",".join))


@seeded
@given(
    st.tuples(
        cron_field(0, 59),
        cron_field(0, 23),
        st.one_of(st.just("*"), cron_field(1, 31, "L", "LW")),
        st.one_of(st.just("*"), cron_field(1, 12, "FEB")),
        st.one_of(st.just("*"), cron_field(0, 7, "5L", "1#2", "0#5", "SAT")),
    ).map(" ".join),
    st.sampled_from(WHOLE_HOUR_CHANGES),
)
def test_against_cronsim(expression, change):
    zone, start = ZoneInfo(change[0]), datetime.fromisoformat(change[1]) - timedelta(minutes=70)
    try:
        expected = [tick.astimezone(UTC) for tick in islice(CronSim(expression, start.astimezone(zone)), 150)]
    except CronSimError:
        expected = []
    assume(expected)
    schedule = reread(parse_schedule(expression, zone.key))

    assert walk(schedule, start, len(expected)) == expected
    assert count_ticks(schedule, start, expected[-1]) == len(expected)


@st.composite
def recurrences(draw):
    """A phrase and the rrule arguments that mean the same."""
    every, weekdays, months = draw(st.integers(1, 5)), draw(weekday_sets), draw(month_sets)
    dates, weekday = draw(st.sets(st.integers(1, 28), min_size=1, max_size=4)), min(weekdays)
    days = f"days {', '.join(map(str, dates))}"
    nth, position = draw(st.sampled_from([(1, "first"), (2, "2nd"), (5, "fifth"), (-1, "last"), (-2, "2nd to last")]))
    daily, weekly, monthly, yearly = (
        {"freq": freq, "interval": every} for freq in (rrule.DAILY, rrule.WEEKLY, rrule.MONTHLY, rrule.YEARLY)
    )
    return draw(
        st.sampled_from(
            [
                (f"every {every} days in {month_names(months)}", {**daily, "bymonth": months}),
                (f"every {every} weeks on {weekday_names(weekdays)}", {**weekly, "byweekday": weekdays}),
                (f"every {every} months on {days}", {**monthly, "bymonthday": dates}),
                (
                    f"every {every} months on the 30th",
                    {**monthly, "bymonthday": (28, 29, 30), "bysetpos": -1},
                ),
                (f"every {every} months on the {position} day", {**monthly, "bymonthday": nth}),
                (
                    f"every {every} months on the {position} {WEEKDAY_NAMES[weekday]}",
                    {**monthly, "byweekday": rrule.weekday(weekday, nth)},
                ),
                (
                    f"every {every} months on the {position} weekday",
                    {**monthly, "byweekday": range(5), "bysetpos": nth},
                ),
                (
                    f"every {every} years on {days} of {month_names(months)}",
                    {**yearly, "bymonth": months, "bymonthday": dates},
                ),
            ]
        )
    )


@seeded
@given(recurrences(), st.none() | st.dates(date(2020, 1, 1), date(2030, 1, 1)), st.integers(0, 1439))
def test_against_rrule(recurrence, start, minute):
    phrase, arguments = recurrence
    origin = datetime.combine(start or date(1970, 1, 1), time(), UTC)
    rule = rrule.rrule(dtstart=origin, byhour=minute // 60, byminute=minute % 60, **arguments)
    expected = list(islice(rule, 20))
    if start:
        # Any other start may have no run left in its own week, month or year, and is then refused.
        phrase += f" starting {expected[0].date()}"
    schedule = reread(parse_schedule(f"{phrase} at {face(minute)}"))

    assert walk(schedule, origin - MINUTE, 20) == expected
    assert latest_tick(schedule, expected[-1] - MINUTE) == expected[-2]
    assert count_ticks(schedule, origin - MINUTE, expected[-1]) == 20


PIECES = [
    *(spelling for spellings in vocabulary().spellings.values() for spelling in spellings[:3]),
    "0",
    "1",
    "5",
    "17",
    "31",
    "1.5",
    "0th",
    "2nd",
    "9:30",
    ":15",
    "2027",
    "*",
    "?",
    "\0",
]

# st.text() would first spend seconds on a table of Unicode, in each fresh checkout.
ANY_TEXT = st.lists((st.integers(0, 127) | st.integers(0, sys.maxunicode)).map(chr), max_size=30).map("".join)


@settings(seeded, max_examples=seeded.max_examples * 6)
@given(
    st.lists(st.sampled_from(CLAUSES + NEWER_CLAUSES), min_size=1, max_size=4),
    st.none() | st.sampled_from(PIECES),
    st.data(),
)
def test_any_mix_of_clauses_is_refused_or_described_faithfully(clauses, stray, data):
    words = " ".join(clauses).split()
    if stray:
        words.insert(data.draw(st.integers(0, len(words))), stray)
    try:
        schedule = parse_schedule(" ".join(words), holidays="US")
    except ScheduleError as error:
        assert str(error).splitlines()[2].strip() == "^"
    else:
        start = datetime(2027, 1, 13, 21, 58, 31, tzinfo=UTC)
        assert walk(reread(schedule), start, 12) == walk(schedule, start, 12)
        assert count_ticks(reread(schedule), start, start + 800 * DAY) == count_ticks(
            schedule, start, start + 800 * DAY
        )


@seeded
@given(ANY_TEXT | st.lists(st.sampled_from(PIECES), max_size=5).map(" ".join))
def test_any_text_is_read_or_raises_schedule_error(text):
    for read in (parse_schedule, parse_duration):
        try:
            assert read(text) == read(f" {text} ")
        except ScheduleError as error:
            assert str(error).endswith((".", "?"))


def test_mangled_text_is_read_or_refused_within_a_cap_on_time_and_memory():
    command = [sys.executable, "-m", "tests.schedule.fuzzing", str(seeded.max_examples * 10), "1"]
    result = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)

    assert result.returncode == 0, result.stderr
    assert int(result.stdout) > seeded.max_examples / 2
