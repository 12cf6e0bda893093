"""Five-field cron expressions and their macros, with Debian cron's meaning as cronsim reads it."""

import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from .days import Days, Pick
from .errors import ScheduleError, refusal
from .schedule import Schedule, on_calendar, on_days
from .times import Times, clock_interval, times_of_day
from .units import HOUR, MINUTE, WEEKDAY_NAMES, WHOLE_YEAR
from .wording import quoted_choices
from .zones import resembles_zone, zone_in_phrase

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
    "day-of-month": "1 to 31 or L",
    "month": "1 to 12 or JAN to DEC",
    "day-of-week": "0 to 7 or SUN to SAT",
}
_CRON = re.compile(
    r"\s*(cron\s|@(?!every\b)[a-z]|[0-9][-0-9,/]*(?<![-,])\s+[0-9][-0-9,/]*\s+[0-9?L])|.*\*", re.I | re.S
)
_SOME_MIDNIGHT = datetime.combine(date(2001, 1, 1), time())
_MOST_TIMES_SPELLED_OUT = 12


@dataclass(frozen=True, slots=True)
class CronDays:
    day_of_month: str
    month: str
    day_of_week: str
    start = None

    @property
    def either_day_field(self) -> bool:
        return not self.day_of_month.startswith("*") and not self.day_of_week.startswith("*")

    def in_month(self, year: int, month: int) -> Iterator[date]:
        days = self.since(date(year, month, 1))
        return takewhile(lambda day: (day.year, day.month) == (year, month), days)

    def since(self, first: date) -> Iterator[date]:
        # Given no zone, cronsim only picks days. Clock changes are left to the rules that phrases use too.
        eve = datetime.combine(first, time()) - timedelta(seconds=1)
        return map(datetime.date, CronSim(f"0 0 {self.day_of_month} {self.month} {self.day_of_week}", eve))


def is_cron(phrase: str) -> bool:
    return _CRON.match(phrase) is not None


def read_cron(phrase: str, zone: ZoneInfo) -> Schedule:
    tokens = list(re.finditer(r"\S+", phrase))
    if tokens[0][0].lower() == "cron" and len(tokens) > 1:
        del tokens[0]
    if len(tokens) > 1 and _is_zone(tokens[-1][0]):
        name = tokens.pop()
        zone = zone_in_phrase(name[0], phrase, name.start())
        if len(tokens) > 1 and tokens[-1][0].lower() == "in":
            tokens.pop()
    fields = _macro(phrase, tokens) if tokens[0][0].startswith("@") else _fields(phrase, tokens)
    calendar = CronDays(*fields[2:])
    try:
        next(calendar.since(_SOME_MIDNIGHT.date()))
    except (CronSimError, StopIteration):
        repair = 'Choose a day that the month has, or "L" for its last day.'
        raise refusal(phrase, tokens[2].start(), "never runs, as there is no such date", repair) from None
    return _schedule(fields, calendar, zone)


def _is_zone(token: str) -> bool:
    is_step = re.search(r"/[0-9]", token)
    return token[0].isalpha() and not is_step and resembles_zone(token)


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
    if len(tokens) != len(_FIELDS):
        raise _wrong_number_of_fields(phrase, tokens)
    for index, (token, (name, allowed)) in enumerate(zip(tokens, _FIELDS.items(), strict=True)):
        try:
            CronSim(" ".join(token[0] if i == index else "*" for i in range(5)), _SOME_MIDNIGHT)
        except (CronSimError, TypeError, AssertionError):  # the last two for a step on "L" or "#" terms
            repair = f'Write "*" or {allowed}, with lists (1,3), rising ranges (1-5) or steps (*/2).'
            raise refusal(phrase, token.start(), f"has a bad {name} field", repair) from None
    return [token[0].upper() for token in tokens]


def _wrong_number_of_fields(phrase: str, tokens: list[re.Match[str]]) -> ScheduleError:
    five = f'Cron has five fields ({", ".join(_FIELDS)}), as in "0 9 * * 1-5".'
    if len(tokens) < len(_FIELDS):
        return refusal(phrase, len(phrase.rstrip()), "has too few fields", five)
    if not re.match(rf"[0-9*?]|({'|'.join(name[:3] for name in WEEKDAY_NAMES)})\b", tokens[5][0], re.I):
        return refusal(phrase, tokens[5].start(), "has words after its five fields", "Only a time zone may follow.")
    step = re.fullmatch(r"[*0]/([0-9]+)", tokens[0][0])
    cause = "has more than five fields, and libraries disagree on where the seconds go"
    return refusal(phrase, tokens[5].start(), cause, f'{five} For seconds, write "every {step[1] if step else 20}s".')


def _schedule(fields: list[str], calendar: CronDays, zone: ZoneInfo) -> Schedule:
    """Describe the expression in words where a phrase has exactly its meaning, and as cron otherwise."""
    parsed = CronSim(" ".join(fields), _SOME_MIDNIGHT)
    minutes, hours = sorted(parsed.minutes), sorted(parsed.hours)
    seconds = array("i", (hour * HOUR + minute * MINUTE for hour in hours for minute in minutes))
    follows_clock = fields[0].startswith("*") or fields[1].startswith("*")
    exact = Times(seconds, follows_clock, f"cron {' '.join(fields)}")
    days = _days_in_words(parsed, calendar)
    for times in _times_in_words(minutes, seconds):
        same_at_clock_changes = times.follows_clock == follows_clock or zone.key == "UTC"
        if days and same_at_clock_changes and list(times.seconds) == list(seconds):
            return on_days(days, times, zone)
    return on_calendar(calendar, exact, zone, exact.wording)


def _times_in_words(minutes: list[int], seconds: "array[int]") -> Iterator[Times]:
    first, last = seconds[0], seconds[-1]
    if len(seconds) > 2:
        step = seconds[1] - first
        if first < HOUR and (step % HOUR == 0 or HOUR % step == 0) and 24 * HOUR % step == 0:
            yield clock_interval(step, minutes=minutes[:1])
        yield clock_interval(step, (first, last))
    if len(seconds) <= _MOST_TIMES_SPELLED_OUT:
        yield times_of_day(seconds)
    if first < last:
        yield clock_interval(HOUR, minutes=minutes)
        yield clock_interval(HOUR, (first, last), minutes)


def _days_in_words(parsed: CronSim, calendar: CronDays) -> Days | None:
    months = frozenset(parsed.months)
    named = [None] if months == WHOLE_YEAR else list(months)
    if calendar.day_of_month == "*":
        weekdays = [day for day in parsed.weekdays if isinstance(day, int)]
        if len(weekdays) == len(parsed.weekdays):
            return Days(weekdays=frozenset((day - 1) % 7 for day in weekdays), months=months)
        counted = [day for day in parsed.weekdays if not isinstance(day, int)]
        if not weekdays:
            places = [(max(position, -1), frozenset([(day - 1) % 7])) for day, position in counted]
            return Days(picks=frozenset(Pick(*place, month) for place in places for month in named))
    # Cron skips a month that lacks the day, where a phrase would take its last.
    elif calendar.day_of_week == "*" and all(0 < day <= 28 or day == CronSim.LAST for day in parsed.days):
        return Days(picks=frozenset(Pick(max(day, -1), month=month) for day in parsed.days for month in named))
    return None
