"""Reads lists of weekdays, months and days of the month."""

from itertools import pairwise

from .clauses import Frequency, read_frequency
from .days import Pick
from .syntax import Node
from .units import LONGEST_MONTHS, MONTH_NAMES, WEEKDAY_NAMES, WEEKEND, WHOLE_WEEK, WORKING_WEEK, Period
from .wording import ordinal
from .words import Word

# How many days of a kind the longest month has, and how many every month has, by the kind's size.
_MOST = {7: 31, 5: 23, 1: 5}
_FEWEST = {7: 28, 5: 20, 1: 4}


def read_weekdays(nodes: list[Node]) -> frozenset[int]:
    found: set[int] = set()
    for span in _spans(nodes, "weekday_list"):
        first, last = span.words[0], span.words[-1]
        days = set(first.value)
        if first is not last:
            if len(first.value) > 1 or len(last.value) > 1 or first.value == last.value:
                raise span.refused("has a range without two different days", 'Write "monday to friday", say.')
            days = set(_around(min(first.value), min(last.value), 0, 6))
        if twice := found & days:
            raise span.refused(f"names {WEEKDAY_NAMES[min(twice)]} twice", "Name each day once.")
        found |= days
    return frozenset(found)


def read_months(nodes: list[Node]) -> frozenset[int]:
    spans = _spans(nodes, "month_list")
    return frozenset(m for span in spans for m in _around(span.words[0].value, span.words[-1].value, 1, 12))


def read_dates(nodes: list[Node]) -> list[tuple[set[Pick], Frequency | None]]:
    """Return each clause's days and the period that it counts them in, as in "of the quarter"."""
    found = []
    owner: Node | None = None
    for node in reversed(nodes):
        # In "first monday and last friday of june", june goes for both.
        if node.child("month_list") or node.child("scope"):
            owner = node
        elif owner and names_month_first(owner):
            raise node.refused("doesn't say which month this is in", 'Give each its month: "june 1 and july 4".')
        scope = owner.child("scope") if owner else None
        picks = _picks(node, read_months([owner]) if owner else frozenset())
        found.append((picks, read_frequency(scope) if scope else None))
    return found[::-1]


def names_month_first(node: Node) -> bool:
    return node.children[0].rule == "month_list"


def in_months(picks: set[Pick], months: frozenset[int], node: Node) -> set[Pick]:
    placed = {pick._replace(month=month) for pick in picks for month in months}
    for month in sorted(months):
        _check_date(month, max((abs(p.position) for p in picks if p.among == WHOLE_WEEK), default=1), node.words[0])
    return placed


def in_period(picks: set[Pick], period: Period, node: Node) -> set[Pick]:
    """Place days counted within a quarter or a year: forward from its first month, back from its last."""
    length = 3 if period.measure == "quarter" else 12
    if any(abs(pick.position) > _FEWEST[len(pick.among)] for pick in picks):
        raise node.refused(f"counts further into the {period.measure} than a month", 'Name the month: "june 30".')
    return {p._replace(month=m) for p in picks for m in range(1 if p.position > 0 else length, 13, length)}


def _spans(nodes: list[Node], rule: str) -> list[Node]:
    return [span for node in nodes for found in node.children if found.rule == rule for span in found.children]


def _around(first: int, last: int, lowest: int, highest: int) -> list[int]:
    if first <= last:
        return list(range(first, last + 1))
    return [*range(first, highest + 1), *range(lowest, last + 1)]


def _picks(node: Node, months: frozenset[int]) -> set[Pick]:
    spans = _spans([node], "ordinals")
    if names_month_first(node) and node.children[0].first("TO"):
        raise node.refused("has a range from a month to a date", 'Give both days: "june 1 to august 15".')
    if names_month_first(node) and len(months) > 1 and node.words[0].kind != "ON":
        # "in july and december 25" may be all of july.
        raise node.refused("doesn't show which months that day is in", 'Put the day first: "the 1st of jan and jul".')
    if any(word.kind == "ORDINAL" and word.value < 0 and then.kind == "MONTH" for word, then in pairwise(node.words)):
        raise node.refused("doesn't say the last what", 'Write "the last day of june", say.')
    picks: set[Pick] = set()
    for among in _kinds_of_day(node, spans):
        for span in spans:
            if span.first("MONTH"):
                picks |= _date_range(node, span, months, among)
            elif not months:
                picks |= {Pick(position, among) for position in _positions(span, among, None)}
            else:
                picks |= {Pick(p, among, month) for month in months for p in _positions(span, among, month)}
    return picks


def _kinds_of_day(node: Node, spans: list[Node]) -> list[frozenset[int]]:
    """Return what is being counted: days, weekdays, or each of some named days."""
    nouns = node.child("weekday_list")
    if not nouns:
        return [WHOLE_WEEK]
    words, numbers = nouns.all("WEEKDAY"), [word for span in spans for word in span.all("ORDINAL")]
    if nouns.first("TO") or any(word.value == WEEKEND for word in words):
        raise nouns.refused("counts something longer than a day", 'Count one day, as in "first saturday of the month".')
    counted = [word for word in numbers if word.value > 0]
    if (
        any(word.text[-1].isdigit() or word.text in ("start", "end", "top") for word in numbers)
        or len({word.text.isalpha() for word in counted}) > 1
        or len({word.value for word in numbers}) < len(numbers)
        or (len(spans) > 1 and any(word.value > _MOST[1] for word in counted))
        or len({word.text.endswith("days") for word in words}) > 1
    ):
        raise node.refused(
            "could be counting days of the month or days of the week",
            'Give each its own noun, as in "the 15th day and the last friday", or write "friday the 13th".',
        )
    return [word.value for word in words]


def _positions(span: Node, among: frozenset[int], month: int | None) -> list[int]:
    most = _MOST[len(among)]
    for word in span.all("ORDINAL"):
        if not 0 < abs(word.value) <= most:
            noun = {WHOLE_WEEK: "day", WORKING_WEEK: "weekday"}.get(among) or WEEKDAY_NAMES[min(among)]
            repair = f'Count from the 1st to the {ordinal(most)}, or write "last {noun}".'
            raise word.refused(f"names no such day: no month has a {ordinal(word.value)} {noun}", repair)
        if month and among == WHOLE_WEEK:
            _check_date(month, abs(word.value), word)
    first, last = span.words[0].value, span.words[-1].value
    if first <= last and (first > 0) == (last > 0):
        return list(range(first, last + 1))
    if among == WHOLE_WEEK and first > 0 and last == -1:
        return list(range(first, (LONGEST_MONTHS[month] if month else most) + 1))
    if among == WHOLE_WEEK and first > 0 and last > 0 and not month:
        return _around(first, last, 1, most)
    raise span.refused("has a range that doesn't run forward", 'Write it like "the 1st to the 5th".')


def _date_range(node: Node, span: Node, months: frozenset[int], among: frozenset[int]) -> set[Pick]:
    """Read "(december) 20 to january 5"."""
    opening, _, month, closing = span.words
    ordinals = node.children[-1]
    if not names_month_first(node) or len(months) > 1 or among != WHOLE_WEEK or ordinals.children[-1] is not span:
        raise span.refused("has a range of dates that is unclear", 'Write it like "june 1 to august 15".')
    year = [(m, day) for m, length in LONGEST_MONTHS.items() for day in range(1, length + 1)]
    ends = []
    for number, word in ((min(months), opening), (month.value, closing)):
        _check_date(number, word.value, word)
        ends.append(year.index((number, word.value)))
    return {Pick(year[index][1], month=year[index][0]) for index in _around(ends[0], ends[1], 0, len(year) - 1)}


def _check_date(month: int, day: int, word: Word) -> None:
    name, length = MONTH_NAMES[month - 1], LONGEST_MONTHS[month]
    if not 0 < day <= length:
        raise word.refused(
            f"names no such date: {name} has at most {length} days",
            f'Write "{name} {length}" or "the last day of {name}".',
        )
