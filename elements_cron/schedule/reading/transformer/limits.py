"""The rules for exceptions, bounds and their dates, the zone and the calendar."""

import re
from dataclasses import replace
from datetime import date
from itertools import pairwise
from typing import Any

from ...errors import ScheduleError
from ...values import units
from ...values.holidays import calendar_named
from ...zones import load_zone
from ..clauses import Clause
from ..syntax.words import Word
from .names import check_range_ends, kinds_named, month_named
from .numbers import whole_number


class Limits:
    def exception(self, _: Clause, children: list[Any]) -> list[Clause]:
        clauses: list[Clause] = children[1]
        clauses[0].opens_exception = clauses[0].excepted = True
        return clauses

    def fixed_dates(self, clause: Clause, children: list[Any]) -> list[Clause]:
        ranges: list[tuple[date, date]] = []
        for before, day in pairwise([clause.words[0], *children]):
            if isinstance(day, date) and isinstance(before, Word) and before.is_a("TO"):
                if re.search("til|end", before.text) and not clause.opens_with("FROM"):
                    repair = f'Write "{ranges[-1][0]} to {day}" to except them all, or put a comma before this word.'
                    raise before.refused("could end the exception or the schedule", repair)
                if day < ranges[-1][0]:
                    raise before.refused("has a range that doesn't run forward", "Put the earlier date first.")
                ranges[-1] = ranges[-1][0], day
            elif isinstance(day, date):
                ranges.append((day, day))
        check_range_ends(clause)
        return [replace(clause, value=ranges)]

    def bounds(self, clause: Clause, children: list[Any]) -> list[Clause]:
        kinds = ["end"] if clause.opens_with("UNTIL") else ["start", "end"]
        return [replace(clause, kind=kind, value=day) for kind, day in zip(kinds, children[1::2], strict=False)]

    def date(self, clause: Clause, children: list[Any]) -> date:
        first = clause.words[0]
        if isinstance(day := children[-1], date):
            if first.text.endswith("days"):
                raise first.refused("could name that date's weekday or every such day", 'Join the two with "and".')
            if kinds_named(first) != {day.weekday()}:
                raise first.refused(f"has a date that is a {units.WEEKDAY_NAMES[day.weekday()]}", "Correct either one.")
            return day
        if not first.is_a("NUMERIC_DATE"):
            year, [month] = clause.find("YEAR")[-1], clause.find("MONTH")
            [day] = (word for word in clause.find("DAY_NUMBER") if word is not year)
            return _checked_date(first, int(year.text), month_named(month), whole_number(day))
        if first.text[:4].isdigit():
            numbers = re.split(r"\D|(?<=^\d{4})(?=\d{4}$)|(?<=^\d{6})", first.text)
            return _checked_date(first, *map(int, numbers))
        left, right, number = map(int, re.split(r"\D", first.text))
        if left != right and min(left, right) > 0 and max(left, right) <= 12:
            repair = f'Write "{number}-{right:02}-{left:02}" or "{number}-{left:02}-{right:02}".'
            raise first.refused("has a date that may be day first or month first", repair)
        return _checked_date(first, number, min(left, right), max(left, right))

    def zone(self, clause: Clause, _: list[Any]) -> list[Clause]:
        return [replace(clause, value=load_zone(clause.words[-1].text))]

    def calendar(self, clause: Clause, _: list[Any]) -> list[Clause]:
        try:
            return [replace(clause, value=calendar_named(" ".join(clause.words[0].text.split()[1:-1])))]
        except ScheduleError as error:
            raise clause.refused("names no known calendar", str(error)) from None


def _checked_date(word: Word, *year_month_day: int) -> date:
    if not 1900 <= year_month_day[0] <= 9000:
        raise word.refused("has a year out of range", "Give a year from 1900 to 9000.")
    try:
        return date(*year_month_day)
    except (ValueError, OverflowError):
        raise word.refused("has no such date", 'Write year, month and day: "2027-02-08".') from None
