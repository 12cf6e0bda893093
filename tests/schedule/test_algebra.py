"""Unions, exceptions, bounds and shifts against brute force."""

from datetime import UTC, date, datetime, time, timedelta

import holidays
from hypothesis import assume, given
from hypothesis import strategies as st

from elements_cron.schedule import ScheduleError, count_ticks, latest_tick, parse_schedule
from elements_cron.schedule.values.units import WEEKDAY_NAMES
from tests.schedule.examples import (
    DAY,
    MINUTE,
    ODD_CHANGES,
    WHOLE_HOUR_CHANGES,
    face,
    minutes_of_day,
    reread,
    seeded,
    times_in_a_day,
    twelve_hour_face,
    walk,
    walk_the_clock,
    weekday_names,
    weekday_sets,
)


def read_unless_it_never_runs(phrase, *arguments, **keywords):
    try:
        return reread(parse_schedule(phrase, *arguments, **keywords))
    except ScheduleError as error:
        assert "never runs" in str(error)
        assume(False)


def has_just_these_ticks(schedule, ticks, after, until):
    found = walk(schedule, after, len(ticks) + 1)
    assert found[: len(ticks)] == ticks
    assert all(tick > until for tick in found[len(ticks) :])
    assert count_ticks(schedule, after, until) == len(ticks)
    for earlier, later in list(zip(ticks, [*ticks[1:], until + MINUTE], strict=False))[:: len(ticks) // 20 + 1]:
        assert latest_tick(schedule, later - MINUTE) == earlier


@st.composite
def parts(draw, day):
    """A phrase, a test of the clock's readings, and whether it runs whenever the clock shows them."""
    (phrase, minutes, whenever_shown), weekdays = draw(times_in_a_day()), draw(weekday_sets)
    first, length = draw(minutes_of_day), draw(st.sampled_from([0, 30, 120, 900]))
    skipped, start, end = (day + draw(st.sampled_from(days)) * DAY for days in ([-1, 0, 9], [-20, 0], [0, 20]))
    phrase = f"on {weekday_names(weekdays)} {phrase} except {skipped}"
    phrase += f" and from {twelve_hour_face(first)} to {twelve_hour_face(first + length)}" if length else ""

    def is_due(reading):
        minute = reading.hour * 60 + reading.minute
        if minute not in minutes and minute + 1440 not in minutes:
            return False
        opened = [reading.date() - back * DAY for back in (0, 1) if minute + back * 1440 in minutes]
        on_a_day = any(each.weekday() in weekdays and each != skipped and start <= each <= end for each in opened)
        return on_a_day and not (length and (minute - first) % 1440 <= length)

    return f"{phrase} starting {start} until {end}", is_due, whenever_shown


@seeded
@given(st.sampled_from(WHOLE_HOUR_CHANGES + ODD_CHANGES), st.data())
def test_a_union_with_exceptions_and_bounds_across_a_clock_change(change, data):
    middle = datetime.fromisoformat(change[1])
    drawn = data.draw(st.lists(parts(middle.date()), min_size=1, max_size=2))
    schedule = read_unless_it_never_runs("; ".join(phrase for phrase, *_ in drawn), change[0])
    ticks = {tick for _, *rule in drawn for tick in walk_the_clock(middle, schedule.zone, *rule)}

    has_just_these_ticks(schedule, sorted(ticks), middle - DAY, middle + DAY)


@seeded
@given(st.sampled_from(WHOLE_HOUR_CHANGES + ODD_CHANGES), st.sampled_from([7, 50, 300, 2160, 100_000]), st.data())
def test_equal_gaps_with_exceptions_and_an_end(change, gap, data):
    middle = datetime.fromisoformat(change[1])
    skipped, end = (middle.date() + data.draw(st.integers(*days)) * DAY for days in ((-1, 1), (0, 200)))
    hours = range(100, 241) if gap < 1440 else ()
    phrase = f"every {gap}m except {skipped}{' and 01:40-04:00' * bool(hours)}, until {end}"
    schedule, reach = reread(parse_schedule(phrase, change[0])), max(2 * DAY, 4 * gap * MINUTE)
    first = middle - reach + gap * MINUTE - (middle - reach - datetime(1970, 1, 1, tzinfo=UTC)) % (gap * MINUTE)
    shown = ((first + n * gap * MINUTE).astimezone(schedule.zone) for n in range(2 * reach // (gap * MINUTE) + 1))
    kept = [each for each in shown if skipped != each.date() <= end and each.hour * 60 + each.minute not in hours]
    ticks = [tick for each in kept if (tick := each.astimezone(UTC)) <= middle + reach]

    has_just_these_ticks(schedule, ticks, middle - reach, middle + reach)


CALENDARS = {
    name: holidays.country_holidays(*name.split("-")) for name in ("US", "DE-BY", "NYSE", "IL", "CN", "GB-ENG")
}
MONTHS = [
    [day for number in range(31) if (day := date(year, month, 1) + number * DAY).month == month]
    for year in range(2025, 2031)
    for month in range(1, 13)
]


def step_to(day, count, is_kind, direction):
    for _ in range(count):
        while not is_kind(day := day + direction * DAY):
            pass
    return day


@seeded
@given(st.sampled_from(sorted(CALENDARS)), st.integers(0, 6), st.integers(1, 45), st.integers(0, 1439), st.data())
def test_a_shift_against_a_walk_of_the_calendar(calendar, weekday, count, minute, data):
    def is_open(day):
        return day not in CALENDARS[calendar] and not CALENDARS[calendar].is_weekend(day)

    number = data.draw(st.integers(1, 31))
    anchors = {
        f"day {number} of the month": lambda days: days[min(number, len(days)) - 1],
        "the end of the month": lambda days: days[-1],
        "the last business day": lambda days: [*filter(is_open, days)][-1],
        "the 3rd business day": lambda days: [*filter(is_open, days)][2],
        "the first friday": lambda days: next(day for day in days if day.weekday() == 4),
    }
    kinds = {
        "weekday": lambda day: day.weekday() < 5,
        "business day": is_open,
        WEEKDAY_NAMES[weekday]: lambda day: day.weekday() == weekday,
    }
    (anchor, find), (kind, is_kind) = (data.draw(st.sampled_from([*each.items()])) for each in (anchors, kinds))
    side, way = data.draw(st.sampled_from([("before", -1), ("after", 1)]))
    shifts = {
        f"{count} days {side}": lambda day, _: day + way * count * DAY,
        f"{count} {kind}s {side}": lambda day, _: step_to(day, count, is_kind, way),
        f"first {kind} on or {side}": lambda day, _: step_to(day - way * DAY, 1, is_kind, way),
        f"{kind} nearest": lambda day, days: min(filter(is_kind, days), key=lambda each: abs(each - day)),
    }
    shift, move = data.draw(st.sampled_from([*shifts.items()]))
    schedule = reread(parse_schedule(f"{shift} {anchor} at {face(minute)}", holidays=calendar))
    after, until = datetime(2026, 12, 31, 23, 59, 59, tzinfo=UTC), datetime(2028, 12, 31, 23, 59, tzinfo=UTC)
    ticks = {datetime.combine(move(find(days), days), time(), UTC) + minute * MINUTE for days in MONTHS}

    has_just_these_ticks(schedule, sorted(tick for tick in ticks if after < tick <= until), after, until)


def test_an_ended_schedule_has_a_latest_tick_and_no_next():
    schedule, later = parse_schedule("every second until 2027-05-01", "Asia/Tokyo"), datetime(2400, 1, 1, tzinfo=UTC)
    last = datetime(2027, 5, 1, 14, 59, 59, tzinfo=UTC)

    assert (schedule.next_after(last), schedule.next_after(later), latest_tick(schedule, later)) == (None, None, last)
    assert count_ticks(schedule, last - timedelta(days=400), later) == 400 * 86_400


def test_no_schedule_ticks_past_the_end_of_the_calendar():
    for phrase in ("every second", "every 7m", "feb 29", "0 0 13 * 5", "FREQ=DAILY", "the day after the last day"):
        schedule = parse_schedule(phrase, "Pacific/Auckland")
        assert schedule.next_after(datetime.max.replace(tzinfo=UTC)) is None
        assert latest_tick(schedule, datetime.max.replace(tzinfo=UTC)).year > 9890
