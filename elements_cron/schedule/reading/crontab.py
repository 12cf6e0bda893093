"""Five-field cron expressions and their macros, with Debian cron's meaning as cronsim reads it."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from ..describing.descriptions import described, in_zone
from ..describing.wording import quoted_choices
from ..errors import refusal
from ..instants.ticks import Ticks
from ..schedule import Schedule
from ..values.days import CronDays, DaySet, Limited, Pattern, Pick, Shift, Shifted, shared
from ..values.recurrences import OnDays
from ..values.times import Times, clock_interval, times_of_day
from ..values.units import DAY, HOUR, MINUTE, WHOLE_WEEK, WHOLE_YEAR, WORKING_WEEK
from ..zones import resembles_zone, zone_in_phrase

_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FIELDS = {
    "minute": "0 to 59",
    "hour": "0 to 23",
    "day-of-month": "1 to 31, L or 15W",
    "month": "1 to 12 or JAN to DEC",
    "day-of-week": "0 to 7 or SUN to SAT",
}
_CRON = re.compile(
    r"\s*(\S*TZ=\S+\s+)?(cron\s|@(?!every\b)[a-z]|[0-9][-0-9,/]*(?<![-,])\s+[0-9][-0-9,/]*\s+[0-9?L])|.*\*", re.I | re.S
)
FIVE_FIELDS = f'Cron has five fields ({", ".join(_FIELDS)}), as in "0 9 * * 1-5".'
_NEAREST = re.compile("([0-9]+)W")
_BAD_FIELD = (CronSimError, TypeError, AssertionError)  # the last two for a step on "L" or "#" terms
_SOME_MIDNIGHT = datetime.combine(date(2001, 1, 1), time())
_MOST_TIMES_SPELLED_OUT = 12


def is_cron(phrase: str) -> bool:
    return _CRON.match(phrase) is not None


def read_cron(phrase: str, zone: ZoneInfo) -> Schedule:
    tokens, zone = without_zone(phrase, zone)
    if tokens[0][0].lower() == "cron" and len(tokens) > 1:
        del tokens[0]
    fields = _macro(phrase, tokens) if tokens[0][0].startswith("@") else _fields(phrase, tokens)
    if not (schedule := from_fields(fields, zone)):
        repair = 'Choose a day that the month has, or "L" for its last day.'
        raise refusal(phrase, tokens[2].start(), "never runs, as there is no such date", repair)
    return schedule


def without_zone(phrase: str, zone: ZoneInfo) -> tuple[list[re.Match[str]], ZoneInfo]:
    """Split an expression into its fields and its zone, which may stand last or be set by a variable in front."""
    tokens, named = list(re.finditer(r"\S+", phrase)), set()
    if len(tokens) > 1 and (setting := re.fullmatch(r"""(?:CRON_)?TZ=["']?(.*?)["']?""", tokens[0][0], re.I)):
        named.add(zone_in_phrase(setting[1], phrase, tokens.pop(0).start()))
    name = tokens[-1][0]
    if len(tokens) > 1 and name[0].isalpha() and not re.search(r"/[0-9]", name) and resembles_zone(name):
        named.add(zone_in_phrase(name, phrase, tokens.pop().start()))
        if len(tokens) > 1 and tokens[-1][0].lower() == "in":
            tokens.pop()
    if len(named) > 1:
        raise refusal(phrase, 0, "names more than one zone", "Keep one.")
    return tokens, named.pop() if named else zone


def from_fields(fields: list[str], zone: ZoneInfo, second: str = "0", *, both_days: bool = False) -> Schedule | None:
    """Return these fields in words where a phrase has exactly their meaning, as cron otherwise, or None if neither can.

    Other dialects have a field for the `second`, and need `both_days` fields to match.
    """
    nearest = _NEAREST.fullmatch(fields[2])
    day_fields = [nearest[1] if nearest else fields[2], *fields[3:]]
    try:
        parsed = CronSim(" ".join([second, *fields[:2], *day_fields]), _SOME_MIDNIGHT)
        next(CronDays(*day_fields).since(_SOME_MIDNIGHT.date()))
    except (*_BAD_FIELD, StopIteration):
        return None
    minutes, marks = sorted(parsed.minutes), sorted(parsed.seconds)
    seconds = tuple(hour * HOUR + m * MINUTE + s for hour in sorted(parsed.hours) for m in minutes for s in marks)
    follows_clock = fields[0].startswith("*") or fields[1].startswith("*")

    def limited(days: DaySet) -> Limited:
        return shared(Limited(Shifted(days, Shift(0, WORKING_WEEK)) if nearest else days))

    if days := _days_in_words(parsed, day_fields, both_days):
        for times in _times_in_words(minutes, marks, seconds):
            if (times.follows_clock == follows_clock or zone.key == "UTC") and tuple(times.seconds) == seconds:
                return described([OnDays(limited(days), times)], zone)
    if marks != [0] or (both_days and CronDays(*day_fields).either_day_field):
        return None
    exact = OnDays(limited(CronDays(*day_fields)), Times(seconds, follows_clock))
    return Schedule(zone, in_zone(f"cron {' '.join(fields)}", zone), Ticks((exact,), zone))


def _macro(phrase: str, tokens: list[re.Match[str]]) -> list[str]:
    name, column = tokens[0][0].lower(), tokens[0].start()
    if name == "@reboot":
        raise refusal(phrase, column, "is not a schedule", "Put start-up work in the app's lifespan.")
    if name not in _MACROS:
        raise refusal(phrase, column, "is not a cron macro", f"Write {quoted_choices([*_MACROS, '@every 5m'])}.")
    if len(tokens) > 1:
        repair = 'Only a time zone may follow. Write the rest in words, as in "every day at 9am".'
        raise refusal(phrase, tokens[1].start(), "has words after the macro", repair)
    return _MACROS[name].split()


def _fields(phrase: str, tokens: list[re.Match[str]]) -> list[str]:
    if len(tokens) < len(_FIELDS):
        raise refusal(phrase, len(phrase.rstrip()), "has too few fields", FIVE_FIELDS)
    if len(tokens) > len(_FIELDS):
        if gap := re.search(r"(?<=\w)([,-]\s|\s[,-])", phrase):
            raise refusal(phrase, gap.start(), "has a space within a field", 'Write it like "1,3" or "MON-FRI".')
        raise refusal(phrase, tokens[5].start(), "has words after its five fields", "Only a time zone may follow.")
    fields = [token[0].upper() for token in tokens]
    for index, (name, allowed) in enumerate(_FIELDS.items()):
        field = fields[index]
        if index == 2 and _NEAREST.fullmatch(field) and fields[4] == "*":
            field = field.removesuffix("W")
        try:
            CronSim(" ".join(field if i == index else "*" for i in range(5)), _SOME_MIDNIGHT)
        except _BAD_FIELD:
            repair = f'Write "*" or {allowed}, with lists (1,3), rising ranges (1-5) or steps (*/2).'
            if index == 2 and "W" in field:
                repair = 'Give W one day, as in "15W", and "*" for the day of the week.'
            raise refusal(phrase, tokens[index].start(), f"has a bad {name} field", repair) from None
    return fields


def _times_in_words(minutes: list[int], marks: list[int], seconds: Sequence[int]) -> Iterator[Times]:
    first, last = seconds[0], seconds[-1]
    if len(seconds) > 2:
        step = seconds[1] - first
        if first < HOUR and (step % HOUR == 0 or HOUR % step == 0) and DAY % step == 0 and marks == [0]:
            yield clock_interval(step, minutes=minutes[:1])
        yield clock_interval(step, (first, last))
    if len(seconds) <= _MOST_TIMES_SPELLED_OUT:
        yield times_of_day(seconds)
    for window in (None, (first, last)) if first < last else ():
        yield clock_interval(HOUR, window, minutes, marks if any(marks) else ())


def _days_in_words(parsed: CronSim, fields: list[str], both_days: bool) -> Pattern | None:
    (day_of_month, _, day_of_week), months = fields, frozenset(parsed.months)
    named = [None] if months == WHOLE_YEAR else list(months)
    weekdays = frozenset((day - 1) % 7 for day in parsed.weekdays if isinstance(day, int))
    counted = [day for day in parsed.weekdays if not isinstance(day, int)]
    if day_of_month == "*" and not counted:
        return Pattern(weekdays=weekdays, months=months)
    if day_of_month == "*" and not weekdays:
        places = [(max(position, -1), frozenset([(day - 1) % 7])) for day, position in counted]
    # Cron skips a month that lacks the day, where a phrase would take its last.
    elif (
        (day_of_week == "*" or both_days) and not counted and all(0 < d <= 28 or d == CronSim.LAST for d in parsed.days)
    ):
        places = [(max(day, -1), WHOLE_WEEK) for day in parsed.days]
    else:
        return None
    picks = frozenset(Pick(*place, month) for place in places for month in named)
    return Pattern(weekdays=weekdays or WHOLE_WEEK, picks=picks)
