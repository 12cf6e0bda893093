"""Reads days of the month: by number, by position among their kind, and in ranges of dates."""

from itertools import pairwise

from ...describing.descriptions import kinds_of_day
from ...describing.wording import ordinal
from ...values.days import Pick
from ...values.units import BUSINESS_DAYS, LONGEST_MONTHS, MONTH_NAMES, WHOLE_WEEK, WORKING_WEEK, Kinds, Period
from ..clauses import Clause, Dates, Span
from ..syntax.words import Word
from ..transformer.names import around

# For each kind of day, how many any month is taken to have, and the most that one can have.
_IN_A_MONTH = {WHOLE_WEEK: (28, 31), WORKING_WEEK: (20, 23), BUSINESS_DAYS: (15, 23)}
_OF_ONE_NAME = (4, 5)  # mondays, say
_YEAR = [(month, day) for month, length in LONGEST_MONTHS.items() for day in range(1, length + 1)]


def read_picks(clauses: list[Clause]) -> list[tuple[set[Pick], Clause | None]]:
    """Return each clause's days and the period that it counts them in, as in "of the quarter"."""
    for earlier, later in pairwise(clauses):
        is_one_list = earlier.value.month_first and later.opens_with("NTH", "NUMBER") and later.value.months
        if is_one_list and len(earlier.value.spans + later.value.spans) > 2:
            raise later.refused(
                "doesn't say which month each day is in", 'Put each month first: "jan 1, 3 and july 4".'
            )
    found, owner = [], Dates([], [])
    for clause in reversed(clauses):
        dates: Dates = clause.value
        # In "first monday and last friday of june", june goes for both.
        if dates.months or dates.scope:
            owner = dates
        elif owner.month_first:
            raise clause.refused("doesn't say which month this is in", 'Give each its month: "june 1 and july 4".')
        picks = {pick for span in dates.spans if span.to_month for pick in _date_range(dates, span)}
        for among in dates.among or [WHOLE_WEEK]:
            for month in owner.months or (None,):
                spans = (span for span in dates.spans if not span.to_month)
                picks |= {Pick(place, among, month) for span in spans for place in _positions(span, among, month)}
        found.append((picks, owner.scope))
    return found[::-1]


def in_months(picks: set[Pick], months: frozenset[int], clause: Clause) -> set[Pick]:
    for month in sorted(months):
        _check_date(month, max((abs(p.position) for p in picks if p.among == WHOLE_WEEK), default=1), clause.words[0])
    return {pick._replace(month=month) for pick in picks for month in months}


def in_period(picks: set[Pick], period: Period, clause: Clause) -> set[Pick]:
    """Place days counted within a quarter or a year: forward from its first month, back from its last."""
    length = 3 if period.measure == "quarter" else 12
    if any(abs(pick.position) > _IN_A_MONTH.get(pick.among, _OF_ONE_NAME)[0] for pick in picks):
        raise clause.refused(f"counts further into the {period.measure} than a month", 'Name the month: "june 30".')
    return {p._replace(month=m) for p in picks for m in range(1 if p.position > 0 else length, 13, length)}


def _positions(span: Span, among: Kinds, month: int | None) -> list[int]:
    first, last, most = span.first, span.last, _IN_A_MONTH.get(among, _OF_ONE_NAME)[1]
    for position, word in ((first, span.words[0]), (last, span.words[-1])):
        if not 0 < abs(position) <= most:
            noun = kinds_of_day(among)
            repair = f'Count from the 1st to the {ordinal(most)}, or write "last {noun}".'
            raise word.refused(f"names no such day: no month has a {ordinal(position)} {noun}", repair)
        if month and among == WHOLE_WEEK:
            _check_date(month, abs(position), word)
    if among == WHOLE_WEEK and first > 0 and last == -1:
        last = LONGEST_MONTHS[month] if month else most
    if (first > 0) == (last > 0) and (first <= last or (among == WHOLE_WEEK and first > 0 and not month)):
        return around(first, last, 1, most)
    raise span.words[0].refused("has a range that doesn't run forward", 'Write it like "the 1st to the 5th".')


def _date_range(dates: Dates, span: Span) -> set[Pick]:
    """Read "(december) 20 to january 5"."""
    if not dates.month_first or len(dates.months) > 1 or dates.among or span is not dates.spans[-1]:
        raise span.words[0].refused("has a range of dates that is unclear", 'Write it like "june 1 to august 15".')
    ends = [(min(dates.months), span.first), (span.to_month or 0, span.last)]
    for (month, day), word in zip(ends, span.words, strict=True):
        _check_date(month, day, word)
    first, last = map(_YEAR.index, ends)
    return {Pick(_YEAR[index][1], month=_YEAR[index][0]) for index in around(first, last, 0, len(_YEAR) - 1)}


def _check_date(month: int, day: int, word: Word) -> None:
    name, length = MONTH_NAMES[month - 1], LONGEST_MONTHS[month]
    if not 0 < day <= length:
        repair = f'Write "{name} {length}" or "the last day of {name}".'
        raise word.refused(f"names no such date: {name} has at most {length} days", repair)
