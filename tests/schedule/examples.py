"""What the property tests draw from, and the references that they share."""

import os
from datetime import timedelta

from hypothesis import settings
from hypothesis import strategies as st

from elements_cron.schedule import parse_schedule
from elements_cron.schedule.values.units import MONTH_NAMES, WEEKDAY_NAMES

seeded = settings(derandomize=True, deadline=None, max_examples=int(os.environ.get("SCHEDULE_EXAMPLES", "40")))

MINUTE, DAY = timedelta(minutes=1), timedelta(days=1)
WHOLE_HOUR_CHANGES = [
    ("America/New_York", "2026-03-08T07:00Z"),
    ("America/New_York", "2026-11-01T06:00Z"),
    ("Europe/Dublin", "2027-03-28T01:00Z"),
    ("Europe/Dublin", "2027-10-31T01:00Z"),
    ("UTC", "2028-02-29T00:00Z"),
]
ODD_CHANGES = [
    ("Australia/Lord_Howe", "2027-10-02T15:30Z"),
    ("Australia/Lord_Howe", "2027-04-03T15:00Z"),
    ("America/Sao_Paulo", "2017-10-15T03:00Z"),
    ("America/Sao_Paulo", "2018-02-18T02:00Z"),
    ("America/St_Johns", "2006-10-29T02:31Z"),
    ("Antarctica/Troll", "2027-10-31T01:00Z"),
    ("Pacific/Apia", "2011-12-30T10:00Z"),
    ("Asia/Kathmandu", "1985-12-31T18:30Z"),
]

weekday_sets = st.sets(st.integers(0, 6), min_size=1)
month_sets = st.sets(st.integers(1, 12), min_size=1, max_size=4)
minutes_of_day = st.one_of(st.integers(0, 16).map(lambda n: n * 15), st.integers(0, 1439))


def face(minute):
    return f"{minute // 60 % 24:02}:{minute % 60:02}"


def twelve_hour_face(minute):
    return f"{minute // 60 % 12 or 12}:{minute % 60:02}{'am' if minute % 1440 < 720 else 'pm'}"


def weekday_names(days):
    return ", ".join(WEEKDAY_NAMES[day] for day in days)


def month_names(months):
    return ", ".join(MONTH_NAMES[month - 1] for month in months)


def walk(schedule, instant, most):
    found = []
    while len(found) < most and (instant := schedule.next_after(instant)):
        found.append(instant)
    return found


def walk_the_clock(middle, zone, is_due, whenever_shown):
    """Find the ticks within a day of an instant by looking at the clock each minute."""
    ticks, highest = [], (middle - DAY).astimezone(zone).replace(tzinfo=None)
    for instant in (middle + n * MINUTE for n in range(-1439, 1441)):
        reading = instant.astimezone(zone).replace(tzinfo=None)
        if whenever_shown or reading - highest == MINUTE:
            due = is_due(reading)
        else:
            due = any(is_due(highest + (n + 1) * MINUTE) for n in range((reading - highest) // MINUTE))
        highest = max(highest, reading)
        if due:
            ticks.append(instant)
    return ticks


def reread(schedule):
    """Go through the description, so that every comparison checks that too."""
    described = parse_schedule(schedule.describe())
    assert described == schedule
    return described


@st.composite
def times_in_a_day(draw):
    """A phrase, its minutes after midnight, and whether it runs whenever the clock shows them."""
    if draw(st.booleans()):
        minutes = draw(st.sets(minutes_of_day, min_size=1, max_size=4))
        return f"at {' and '.join(map(face, minutes))}", minutes, False
    step = draw(st.sampled_from([1, 7, 15, 20, 45, 60, 90, 120, 300, 360]))
    phrase, first, last = f"every {step} minutes", 0, 1439
    if 1440 % step or draw(st.booleans()):
        first = draw(minutes_of_day)
        last = first + draw(st.one_of(st.integers(60, 1439), st.just(1439)))
        phrase += f" between {twelve_hour_face(first)} and {twelve_hour_face(last)}"
    if step % 60 == 0 and draw(st.booleans()):
        past = draw(st.sampled_from([0, 30, first % 60]))
        phrase += f" at :{past:02}"
        first += (past - first) % 60
    return phrase, set(range(first, last + 1, step)), step <= 60


CLAUSES = [
    *(
        "every 5m",
        "every 7m",
        "every 20s",
        "hourly",
        "every 2h",
        "every 36h",
        "daily",
        "every 3 days",
        "weekly",
    ),
    *(
        "fortnightly",
        "monthly",
        "every 2 months",
        "quarterly",
        "yearly",
        "every 2 years",
        "twice a day",
        "and",
        ",",
    ),
    *(
        "at 9am",
        "at 2 and 4pm",
        "at 7",
        "every night",
        "9am to 5pm",
        "from 22:30:15 to 02:00",
        "starting at 1am",
    ),
    *(
        "at :15",
        "on the hour",
        "at second 0",
        "at second 5 and 15",
        "5 to the hour",
        "on mondays",
        "weekdays",
    ),
    *("fri-mon", "every other friday", "in june", "from nov to feb", "on the 1st", "on the 31st", "last day"),
    *(
        "2nd tuesday",
        "first 3 weekdays",
        "25th to the 5th",
        "dec 25",
        "feb 29",
        "dec 20 to jan 5",
        "of the month",
    ),
    *("of every 2nd month", "of the quarter", "of the year", "if it is a friday", "except", "except sundays"),
    *("except in july", "except the last friday", "except dec 25", "starting 2027-02-08", "Asia/Kathmandu"),
]
NEWER_CLAUSES = [
    *(";", "business days", "last business day", "except holidays", "except 2027-12-24", "outside 9am-5pm"),
    *("until 2027-06-30", "3 days before", "first monday after", "weekday nearest", "or the next business day"),
]
