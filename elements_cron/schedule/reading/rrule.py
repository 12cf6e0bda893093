"""RFC 5545 as a calendar widget sends it: DTSTART, one RRULE, and any RDATE and EXDATE."""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from ..describing.descriptions import in_zone
from ..errors import ScheduleError, refusal
from ..instants.clock_changes import first_reached, offset_at, to_datetime, to_instant
from ..instants.ticks import LATEST, Ticks
from ..schedule import Schedule
from ..values.days import Limited, Skipped
from ..values.rules import ByRule, Numbers, Rule
from ..values.units import DAILY, DAY, HOUR, MINUTE, MOST_SECONDS, MOST_YEARS, Measure, Period
from .events import read_event

_MOST_COUNT = 10_000
_WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
_UNITS = {"SECONDLY": 1, "MINUTELY": MINUTE, "HOURLY": HOUR}
_CYCLES: dict[str, Measure] = {"DAILY": "day", "WEEKLY": "week", "MONTHLY": "month", "YEARLY": "year"}
# The lowest and highest number of each part. One that may be negative may not be 0.
_RANGES = {
    "INTERVAL": (1, 10**9),
    "COUNT": (1, _MOST_COUNT),
    "BYMONTH": (1, 12),
    "BYWEEKNO": (-53, 53),
    "BYYEARDAY": (-366, 366),
    "BYMONTHDAY": (-31, 31),
    "BYHOUR": (0, 23),
    "BYMINUTE": (0, 59),
    "BYSECOND": (0, 59),
    "BYSETPOS": (-366, 366),
}
_ORDER = ("FREQ", "UNTIL", "WKST", "BYDAY", *_RANGES)


class _Moment(NamedTuple):
    reading: int
    zone: ZoneInfo | None
    is_date: bool


def read_rrule(text: str, zone: ZoneInfo) -> Schedule:
    return _Reader(text).schedule(zone)


def _starts(name: str, value: str) -> list[str]:
    """List a line's dates. An RDATE may be a period, which runs at its start."""
    return [each.partition("/")[0] if name == "RDATE" else each for each in value.split(",") if each]


def _date_at(instant: int, zone: ZoneInfo) -> date:
    return to_datetime(instant + offset_at(zone, instant)).date()


def _in_utc(instants: Iterable[int]) -> str:
    return ",".join(f"{to_datetime(instant):%Y%m%dT%H%M%SZ}" for instant in sorted(instants))


class _Reader:
    def __init__(self, text: str) -> None:
        self.text, lines, self.zone = read_event(text)
        self.moments: dict[str, list[_Moment]] = {"DTSTART": [], "EXDATE": [], "RDATE": []}
        self.parts: dict[str, str] = {}
        for name, zone, value in lines:
            if name != "RRULE":
                self.moments[name] += [self._moment(each, zone) for each in _starts(name, value)]
            elif self.parts:
                raise self._refused(value, "has more than one RRULE", "Give each rule a schedule of its own.")
            else:
                self._read_parts(value)
        names = {line.name for line in lines}
        if not self.moments["DTSTART"] and ("RRULE" not in names or names & {"DTSTART", "RDATE"}):
            raise self._refused("RDATE", "needs a DTSTART", 'Begin with a line such as "DTSTART:20270301T090000".')
        if "RRULE" not in names:
            self._read_parts("FREQ=DAILY;COUNT=1")
        if len(self.moments["DTSTART"]) > 1 or self.parts.get("FREQ") not in (*_UNITS, *_CYCLES):
            raise self._refused("FREQ", "needs one FREQ, and no second DTSTART", 'Write "RRULE:FREQ=WEEKLY", say.')
        if "COUNT" in self.parts and ("UNTIL" in self.parts or not self.moments["DTSTART"]):
            repair = 'Begin with a line such as "DTSTART:20270301T090000", and give COUNT or UNTIL but not both.'
            raise self._refused("COUNT", "has a count, which needs a DTSTART and no UNTIL", repair)

    def schedule(self, default_zone: ZoneInfo) -> Schedule:
        # With no DTSTART it counts as a phrase does: from 1970-01-01, or for weeks from the monday before that.
        epoch = _Moment(-3 * DAY * (self.parts["FREQ"] == "WEEKLY"), None, is_date=False)
        [start] = self.moments["DTSTART"] or [epoch]
        zone = start.zone or self.zone or default_zone
        if self.zone not in (None, zone):
            raise self._refused("DTSTART", "names more than one zone", "Keep one.")

        def instant(moment: _Moment) -> int:
            return first_reached(moment.zone or zone, moment.reading + moment.is_date * DAY) - moment.is_date

        rule = self._rule(to_datetime(start.reading).replace(tzinfo=None))
        ticks = Ticks((ByRule(Limited(rule, start=rule.start.date()), rule),), zone, first_reached(zone, start.reading))
        if not ticks.ever_runs(has_cycle=rule.cycle.size > 1):
            raise self._refused(
                "FREQ", "never runs, as no day or time fits all of it", "Leave a part out, or widen it."
            )
        last = min(LATEST, instant(self._moment(self.parts["UNTIL"], None))) if "UNTIL" in self.parts else LATEST
        last = self._last_counted(ticks) if "COUNT" in self.parts else last
        dates = sorted({to_datetime(each.reading).date() for each in self.moments["EXDATE"] if each.is_date})
        removed = frozenset(instant(each) for each in self.moments["EXDATE"] if not each.is_date)
        days = Limited(rule, Skipped(dates=frozenset(zip(dates, dates, strict=True))), rule.start.date())
        ticks = Ticks((ByRule(days, rule),), zone, ticks.first, last, removed)
        extra = self._extra_runs(start, zone)
        added = {each for each in extra - removed if each < LATEST and _date_at(each, zone) not in dates}
        ticks = replace(ticks, added=tuple(sorted(each for each in added if not ticks.count(each - 1, each))))
        if not ticks.added and not ticks.ever_runs(has_cycle=rule.cycle.size > 1):
            raise self._refused("UNTIL", "has no run left before it ends", "Give a later end, or except fewer dates.")
        if "UNTIL" in self.parts:
            self.parts["UNTIL"] = _in_utc([last])
        schedule = Schedule(zone, self._description(rule.start, dates, ticks), ticks)
        # A description may be stored, so it is read even if an exception in it does nothing.
        if self.text != schedule.describe():
            self._check_exceptions(ticks, extra)
        return schedule

    def _extra_runs(self, start: _Moment, zone: ZoneInfo) -> set[int]:
        """Return the instants of RDATE, where a date alone has the time of DTSTART."""
        time = start.reading % DAY
        return {first_reached(each.zone or zone, each.reading + each.is_date * time) for each in self.moments["RDATE"]}

    def _check_exceptions(self, ticks: Ticks, extra: set[int]) -> None:
        """Refuse an EXDATE that misses the run it was meant for. Calendars do keep ones for days with no run left."""
        every_run = replace(ticks, removed=frozenset())
        for instant in sorted(each for each in ticks.removed - extra if not every_run.count(each - 1, each)):
            day = _date_at(instant, ticks.zone)
            beside = (ticks.latest(instant), ticks.next_after(instant))
            is_missed = any(run is not None and _date_at(run, ticks.zone) == day for run in beside)
            if is_missed or not self.moments["DTSTART"]:
                repair = (
                    "Give the rule that day and time with a DTSTART, or give EXDATE the time and zone of a run. "
                    f'To except the whole day, write "EXDATE:{day:%Y%m%d}".'
                )
                raise self._refused("EXDATE", f"excepts a time on {day} at which it doesn't run", repair)

    def _description(self, start: datetime, dates: list[date], ticks: Ticks) -> str:
        text = "RRULE:" + ";".join(f"{name}={self.parts[name]}" for name in _ORDER if name in self.parts)
        if dates:
            text += " EXDATE;VALUE=DATE:" + ",".join(f"{day:%Y%m%d}" for day in dates)
        for name, instants in (("EXDATE", ticks.removed), ("RDATE", ticks.added)):
            text += f" {name}:{_in_utc(instants)}" if instants else ""
        if not self.moments["DTSTART"]:
            return in_zone(text, ticks.zone)
        return f"DTSTART;TZID={ticks.zone.key}:{start:%Y%m%dT%H%M%S} {text}"

    def _read_parts(self, text: str) -> None:
        # icalendar's vRecur would pass over a part with no value, and keep the last of two, in silence.
        for name, _, value in (part.partition("=") for part in text.split(";") if part):
            if name not in _ORDER or name in self.parts:
                repair = f"Give each of these at most once: {', '.join(_ORDER)}. DTSTART has its own line."
                raise self._refused(name, "has a part that is unknown or given twice", repair)
            self.parts[name] = value
            if name in _RANGES:
                self.parts[name] = ",".join(map(str, self._numbers(name)))
        if self.parts.get("INTERVAL") == "1":
            del self.parts["INTERVAL"]

    def _numbers(self, name: str, *default: int) -> Numbers:
        if name not in self.parts:
            return default
        (low, high), texts = _RANGES[name], self.parts[name].split(",")
        numbers = [int(text) for text in texts if re.fullmatch("[+-]?[0-9]{1,10}", text)]
        fit = [number for number in numbers if low <= number <= high and (number or not low)]
        if len(fit) < len(texts) or (len(fit) > 1 and not name.startswith("BY")):
            raise self._refused(name, f"has a bad {name}", f"Its range is {low} to {high}{', but not 0' * (low < 0)}.")
        return tuple(sorted(set(fit)))

    def _rule(self, start: datetime) -> Rule:
        frequency, [interval] = self.parts["FREQ"], self._numbers("INTERVAL", 1)
        unit, week_start = _UNITS.get(frequency, DAY), self.parts.get("WKST", "MO")
        if interval * {"WEEKLY": 7, "MONTHLY": 30, "YEARLY": 365}.get(frequency, 1) * unit > MOST_SECONDS:
            raise self._refused("INTERVAL", f"is longer than {MOST_YEARS} years", "Give a shorter interval.")
        by = {name: self._numbers(name) for name in ("BYMONTH", "BYWEEKNO", "BYYEARDAY", "BYMONTHDAY")}
        if by["BYWEEKNO"] and not (by["BYYEARDAY"] or by["BYMONTHDAY"]) and _CYCLES.get(frequency, "day") != "day":
            self.parts.setdefault("BYDAY", _WEEKDAYS[start.weekday() if self.moments["DTSTART"] else 0])
        most = 0 if frequency not in ("MONTHLY", "YEARLY") else 5 if by["BYMONTH"] or frequency == "MONTHLY" else 53
        named = [re.fullmatch("([+-]?[1-9][0-9]?)?(..)", day) for day in self.parts.get("BYDAY", "MO").split(",")]
        if week_start not in _WEEKDAYS or not all(
            d and d[2] in _WEEKDAYS and abs(int(d[1] or 0)) <= most for d in named
        ):
            repair = 'Write days as "MO" to "SU". Only a MONTHLY or YEARLY rule may count them, as in "2TU" or "-1FR".'
            raise self._refused("BYDAY", "has a bad day of the week", repair)
        weekdays = [(_WEEKDAYS.index(day[2]), int(day[1] or 0) or None) for day in named if day]
        if "BYDAY" not in self.parts:
            is_open = not (by["BYYEARDAY"] or by["BYMONTHDAY"])
            weekdays = [(day, None) for day in ([start.weekday()] if is_open and frequency == "WEEKLY" else range(7))]
            by["BYMONTHDAY"] += (start.day,) * (is_open and most > 0)
            by["BYMONTH"] = by["BYMONTH"] or (start.month,) * (is_open and frequency == "YEARLY")
        by["BYMONTH"] = by["BYMONTH"] or tuple(range(1, 13)) * (frequency == "MONTHLY")
        return Rule(
            start,
            cycle=Period(_CYCLES[frequency], interval) if unit == DAY else DAILY,
            unit=unit,
            step=DAY if unit == DAY else unit * interval,
            week_start=_WEEKDAYS.index(week_start),
            weekdays=tuple(weekdays),
            by_date=tuple((name.lower(), numbers) for name, numbers in by.items() if numbers),
            hours=self._numbers("BYHOUR", *[start.hour] * (unit > HOUR)),
            minutes=self._numbers("BYMINUTE", *[start.minute] * (unit > MINUTE)),
            seconds=self._numbers("BYSECOND", *[start.second] * (unit > 1)),
            positions=self._numbers("BYSETPOS"),
        )

    def _last_counted(self, ticks: Ticks) -> int:
        [left] = self._numbers("COUNT")
        for batch in replace(ticks, last=min(LATEST, ticks.first + MOST_SECONDS)).batches(ticks.first, LATEST):
            if (left := left - batch.size()) <= 0:
                return batch.in_order()[left - 1]
        raise self._refused("COUNT", f"counts on for over {MOST_YEARS} years", "Leave COUNT out, or give UNTIL.")

    def _moment(self, value: str, zone: ZoneInfo | None) -> _Moment:
        try:
            # A description is in UTC, where the first hours of 1900 may be in the year before.
            if re.fullmatch("(19|[2-9][0-9])[0-9]{6}(T[0-9]{6}Z?)?|18991231T[0-9]{6}Z", value):
                moment = datetime.fromisoformat(value)
                zone = ZoneInfo("UTC") if moment.tzinfo else zone
                return _Moment(min(to_instant(moment.replace(tzinfo=UTC)), LATEST + 2 * DAY), zone, "T" not in value)
        except ValueError:
            pass
        raise self._refused(
            value, "has no such date or time", 'Write it like "20270301T083000", from the year 1900 on.'
        )

    def _refused(self, at: str, cause: str, repair: str) -> ScheduleError:
        return refusal(self.text, max(0, self.text.upper().find(at)), cause, repair)
