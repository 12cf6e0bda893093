"""The values of the names of days and months, and of their ranges."""

from ...values import units
from ...values.units import WHOLE_WEEK, WORKING_WEEK, Kinds
from ..clauses import Clause
from ..syntax.words import Word

_KINDS = {
    "DAY": WHOLE_WEEK,
    "WEEK": WHOLE_WEEK,
    "MONDAY": frozenset([0]),
    "WORKING_WEEK": WORKING_WEEK,
    "WEEKEND": units.WEEKEND,
    "BUSINESS_DAY": units.BUSINESS_DAYS,
    "HOLIDAY": frozenset([units.HOLIDAY]),
}


def kinds_named(word: Word) -> Kinds:
    named = frozenset(day for day, name in enumerate(units.WEEKDAY_NAMES) if name[:3] == word.text[:3])
    return next((kinds for terminal, kinds in _KINDS.items() if word.is_a(terminal)), named)


def month_named(word: Word) -> int:
    return [name[:3] for name in units.MONTH_NAMES].index(word.text[:3]) + 1


def months_in(clause: Clause) -> frozenset[int]:
    ranges = ranges_in(clause, "MONTH")
    return frozenset(month for first, last in ranges for month in around(month_named(first), month_named(last), 1, 12))


def ranges_in(clause: Clause, terminal: str) -> list[tuple[Word, Word]]:
    ranges: list[tuple[Word, Word]] = []
    for word in clause.find(terminal):
        ranges.append((ranges.pop()[0] if word.follows("TO") and ranges else word, word))
    if ranges and clause.kind != "dates":
        check_range_ends(clause)
    return ranges


def check_range_ends(clause: Clause) -> None:
    if clause.opens_with("FROM") and not clause.find("TO"):
        repair = 'Write "from monday to friday", or a whole date: "starting 2027-02-08".'
        raise clause.refused("has a range with no end", repair)


def around(first: int, last: int, lowest: int, highest: int) -> list[int]:
    """List a range that may wrap round, as "friday to monday" does."""
    return [*range(first, last + 1)] if first <= last else [*range(first, highest + 1), *range(lowest, last + 1)]
