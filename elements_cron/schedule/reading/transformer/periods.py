"""The rules for how often, and for lengths of time."""

import re
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

from ...values import units
from ...values.units import DAILY, DAY, HOUR, MINUTE, Measure, Period
from ..clauses import Clause
from ..syntax.grammar import vocabulary
from ..syntax.words import Word
from .numbers import FRACTIONS, number_of

_UNITS: dict[str, tuple[Measure, int | Fraction]] = {
    "MILLISECOND": ("second", Fraction(1, 1000)),
    "SECOND": ("second", 1),
    "MINUTE": ("second", MINUTE),
    "QUARTER_HOUR": ("second", 15 * MINUTE),
    "HOUR": ("second", HOUR),
    "DAY": ("day", 1),
    "WEEK": ("week", 1),
    "FORTNIGHT": ("week", 2),
    "MONTH_UNIT": ("month", 1),
    "QUARTER": ("quarter", 1),
    "YEAR_UNIT": ("year", 1),
}
_SECONDS_IN = {"second": 1, "day": DAY, "week": 7 * DAY}
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}


class Amount(NamedTuple):
    measure: Measure
    size: int | Fraction
    word: Word


class HowOften:
    def duration(self, _: Clause, children: list[Any]) -> Fraction:
        return _seconds_in(children[0])

    def interval(self, clause: Clause, children: list[Any]) -> list[list[Clause]]:
        return [[replace(clause, kind="frequency", value=_period_of(children[0]))]]

    def frequency(self, clause: Clause, children: list[Any]) -> list[Clause]:
        return [replace(clause, value=children[0])]

    def scope(self, clause: Clause, children: list[Any]) -> list[Clause]:
        period = children[1]
        if isinstance(period, Word):
            period = _period_of([_amount_of(period, 1, stands_alone=True)])
            if period in (DAILY, Period("week")) and clause.words[0].text != "of":
                repair = 'Write "on weekdays" or "between 9am and 5pm".'
                raise clause.refused("could mean all of it or the working part", repair)
        return [replace(clause, value=period)]

    def count(self, clause: Clause, _: list[Any]) -> list[Clause]:
        return [replace(clause, value=number_of(clause.words[0]))]

    def period(self, clause: Clause, children: list[Any]) -> Period:
        first, last = children[0], children[-1]
        if first.is_a("ADVERB"):
            return period_named(first)
        if isinstance(last, list):
            return _period_of(last)
        if last.is_a("AND_A_HALF"):
            return _period_of([_amount_of(children[1], Fraction(3, 2), stands_alone=True)])
        count = number_of(children[1]) if len(children) == 3 else 1 + first.is_a("EVERY_OTHER")
        if len(children) == 3 and count < 2:
            repair = 'Write "every month on the 1st", say.'
            raise clause.words[1].refused("gives a position where it needs an interval", repair)
        return _period_of([_amount_of(last, count, stands_alone=True)])

    def length(self, _: Clause, children: list[Any]) -> list[Amount]:
        amounts = [child for child in children if isinstance(child, Amount)]
        ranks = [next(i for i, name in enumerate(_UNITS) if amount.word.is_a(name)) for amount in amounts]
        for earlier, later, amount in zip(ranks, ranks[1:], amounts[1:], strict=False):
            if earlier <= later:
                raise amount.word.refused("has more than one length of time", 'Give one, largest unit first: "1h 30m".')
        return amounts

    def amount(self, clause: Clause, _: list[Any]) -> Amount:
        count = number_of(clause.words[0]) if len(clause.words) > 1 else 1
        return _amount_of(clause.find("UNIT", "QUARTER_HOUR")[0], count + Fraction(len(clause.find("AND_A_HALF")), 2))


def period_named(word: Word) -> Period:
    """Read the period that a word such as "half-hourly" or "month end" is made from."""
    *before, last = word.text.removesuffix(" end").split()
    name = {"daily": "day", "everyday": "day"}.get(last) or re.sub(".*annual", "year", last).removesuffix("ly")
    share = FRACTIONS["half"] if "semi" in word.text else FRACTIONS.get("".join(before[-1:]), 1)
    return _period_of([_amount_of(replace(word, terminals=vocabulary().terminals[name]), share)])


def _amount_of(unit: Word, count: int | Fraction, *, stands_alone: bool = False) -> Amount:
    if stands_alone and unit.text in ("mo", "m", "w", "s"):
        raise unit.refused("could mean a unit or a day of the week", "Write the whole word.")
    measure, size = next(_UNITS[name] for name in _UNITS if name in unit.terminals)
    return Amount(measure, size * count, unit)


def _period_of(amounts: list[Amount]) -> Period:
    measures, word = {amount.measure for amount in amounts}, amounts[0].word
    measure: Measure = "month" if measures <= _MONTHS_IN.keys() else "second"
    size = sum(each.size * _MONTHS_IN[each.measure] for each in amounts) if measure == "month" else _seconds_in(amounts)
    if size == 0:
        raise word.refused("never advances", 'Give an interval of a second or more, as in "every 5m".')
    if size > (units.MOST_YEARS * 12 if measure == "month" else units.MOST_SECONDS):
        raise word.refused(f"is longer than {units.MOST_YEARS} years", "Give a shorter interval.")
    if len(amounts) == 1 and amounts[0].size % 1 == 0:
        measure, size = amounts[0][:2]
    elif measures <= {"day", "week"} and size % DAY == 0:
        measure, size = "day", size // DAY
    if size % 1 and measure == "month":
        raise word.refused("has part of a month, and months differ in length", 'Name the days: "on the 1st and 15th".')
    if size % 1:
        raise word.refused("is finer than a second", 'Give whole seconds. The shortest is "every second".')
    return DAILY if (measure, size) == ("second", DAY) else Period(measure, int(size))


def _seconds_in(amounts: list[Amount]) -> Fraction:
    for amount in amounts:
        if amount.measure in _MONTHS_IN:
            raise amount.word.refused("has no fixed length, as months and years vary", 'Give days, as in "30 days".')
    return Fraction(sum(amount.size * _SECONDS_IN[amount.measure] for amount in amounts))
