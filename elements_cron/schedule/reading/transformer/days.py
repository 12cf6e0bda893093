"""The rules for days of the week, months and days of the month."""

from dataclasses import replace
from typing import Any

from ...describing.wording import ordinal
from ...values import units
from ...values.units import WHOLE_WEEK, Kinds
from ..clauses import Clause, Dates, Span
from ..syntax.words import Word
from .names import around, check_range_ends, kinds_named, month_named, months_in, ranges_in
from .numbers import whole_number
from .periods import period_named

# Up to the 7th, "Nth to last" counts back from the end. After that it may be a range, as in "20th to last".
_FURTHEST_BACK = 7


class WhichDays:
    def days_of_week(self, _: Clause, children: list[Any]) -> Kinds:
        return children[0][0].value if len(children[0]) == 1 else frozenset()

    def weekdays(self, clause: Clause, _: list[Any]) -> list[Clause]:
        if (choice := clause.find("OR")) and not clause.opens_with("IF"):
            raise choice[0].refused("offers a choice", 'Write "and" to run on both.')
        found: set[int] = set()
        for first, last in ranges_in(clause, "WEEKDAY"):
            days = kinds_named(first)
            if found and first.follows("WEEKDAY") and not found | days <= WHOLE_WEEK:
                repair = 'Write "and" to run on both, or leave days out with "except".'
                raise first.refused("could mean days that are either or days that are both", repair)
            if first is not last:
                if not (first.is_a("DAY_NAME") and last.is_a("DAY_NAME")) or days == kinds_named(last):
                    raise first.refused("has a range without two different days", 'Write "monday to friday", say.')
                days = frozenset(around(min(days), min(kinds_named(last)), 0, 6))
            if twice := found & days & WHOLE_WEEK:
                raise first.refused(f"names {units.WEEKDAY_NAMES[min(twice)]} twice", "Name each day once.")
            found |= days
        nights = [Clause("part", [word], "night") for word in clause.find("WEEKNIGHT")]
        return [replace(clause, value=frozenset(found)), *nights]

    alternate_weekdays = weekdays

    def months(self, clause: Clause, _: list[Any]) -> list[Clause]:
        return [replace(clause, value=months_in(clause))]

    def dates(self, clause: Clause, children: list[Any]) -> list[Clause]:
        start = next(i for i, child in enumerate(children) if isinstance(child, list | Span))
        items = [item for child in children[start:] for item in (child if isinstance(child, list) else [child])]
        spans = [item for item in items if isinstance(item, Span)]
        lead, tail = (replace(clause, words=[w for w in p if isinstance(w, Word)]) for p in (children[:start], items))
        scope = next((item for item in items if isinstance(item, Clause)), None)
        months = months_in(lead) or months_in(tail)
        _check_dates(clause, lead, tail, spans)
        further = [scope] if scope else [Clause("months", clause.words[1:], months)] if months else []
        if ends := clause.find("PERIOD_END"):
            # In "month end in june" the period is "month", so june becomes a clause of its own.
            scope, months = Clause("scope", ends, period_named(ends[0])), frozenset()
        among = [kinds_named(word) for word in tail.find("WEEKDAY", "DAY")]
        dates = replace(clause, value=Dates(spans, among, months, bool(lead.find("MONTH")), scope))
        return [dates, *further] if ends else [dates]

    def date_range(self, clause: Clause, children: list[Any]) -> list[Clause]:
        first, last = (child for child in children if isinstance(child, Span))
        opening, closing = map(month_named, clause.find("MONTH"))
        span = Span(first.first, last.first, first.words + last.words, closing)
        return [replace(clause, kind="dates", value=Dates([span], [], frozenset([opening]), month_first=True))]

    def ordinals(self, _: Clause, children: list[Any]) -> list[Span]:
        return [*children[0], children[-1]] if len(children) > 1 else children

    day_numbers = ordinals

    def span(self, clause: Clause, children: list[Any]) -> Span:
        first: Span = children[0]
        if len(children) == 1:
            return first
        month, last = next(map(month_named, clause.find("MONTH")), None), children[-1]
        if len(first.words) > 1 or len(last.words) > 1:
            raise clause.refused("has a range that doesn't run forward", 'Write it like "the 1st to the 5th".')
        return Span(first.first, last.last, first.words + last.words, month)

    def first_few(self, clause: Clause, _: list[Any]) -> Span:
        edge, count = clause.words
        first, last = sorted((whole_number(edge), whole_number(edge) * whole_number(count)))
        return Span(first, last, (edge, edge))

    def nth(self, clause: Clause, _: list[Any]) -> Span:
        return Span(whole_number(clause.words[0]), whole_number(clause.words[0]), (clause.words[0],))

    def from_end(self, clause: Clause, _: list[Any]) -> Span:
        """Tell "2nd to last" from the range "20th to the last"."""
        word, link, last = clause.words[0], clause.words[1], clause.words[-1]
        number = whole_number(word)
        near_end, is_from = 1 < number <= _FURTHEST_BACK, word.follows("FROM")
        # "2nd to the last monday" counts back, as no range runs from a day of the month to a monday.
        counts_named_days = link.text == "to" and near_end and not is_from and last.precedes("DAY_NAME")
        if link.is_a("TO") and not counts_named_days:
            says_range = last.after_the or link.text not in ("to", "-") or last.text.endswith("end")
            if number < 2 or (is_from and says_range) or (not near_end and (is_from or says_range or link.text == "-")):
                return Span(number, -1, (word, last))
            if says_range or not near_end or is_from:
                as_range = "" if last.precedes("WEEKDAY") else f'"from the {ordinal(number)} to the last" or '
                repair = f'Write {as_range}"the {ordinal(number)} last".'
                raise word.refused("could be a range or count back from the end", repair)
        elif number < 2 or (link is last and last.after_the):
            raise link.refused("can't be read from here on", 'Write "the 1st and the last day" or "the 2nd last day".')
        return Span(-number, -number, (word,))


def _check_dates(clause: Clause, lead: Clause, tail: Clause, spans: list[Span]) -> None:
    """Refuse days that fit the grammar and still have two meanings. `lead` and `tail` are the words around them."""
    numbers = [word for span in spans for word in span.words]
    first, ends = numbers[0], clause.find("PERIOD_END")
    if not any(word.is_a("FIRST_OR_LAST") and word.precedes("NUMBER") for word in numbers):
        check_range_ends(clause)
    if first.is_a("NUMBER") and not first.after_the and not first.follows("ON", "DAY", "MONTH"):
        if not numbers[-1].precedes("MONTH", "OF") or not clause.find("MONTH", "MONTH_UNIT"):
            raise first.unexplained()
        link = first.previous if first.follows("AND", "TO") else None
        after_time = link and link.text != "," and link.follows("DIGITAL", "MERIDIEM", "NOON", "MIDNIGHT")
        if first.follows("AT") or after_time:
            raise first.refused("could be an hour or a day of the month", 'Write "at 17:00" or "on the 17th", say.')
    if numbers[-1].is_a("NUMBER") and tail.find("DAY") and not (lead.find("MONTH", "DAY")):
        raise numbers[-1].refused("could be a day or a number of days", 'Write "the 5th day" or "the first 5 days".')
    if any(word.text == "beginning" and not word.precedes("OF") for word in numbers):
        raise first.refused("can't be read from here on", 'Give a whole date, as in "starting 2027-02-08".')
    if lead.find("MONTH") and lead.find("TO"):
        raise clause.refused("has a range from a month to a date", 'Give both days: "june 1 to august 15".')
    if len(months_in(lead)) > 1 and not clause.opens_with("ON"):
        # "in july and december 25" may be all of july.
        raise clause.refused("doesn't show which months that day is in", 'Put the day first: "the 1st of jan and jul".')
    if len(ends) > 1 or (ends and lead.find("MONTH")):
        raise clause.refused("counts days in two different periods", 'Write "the last day of june", say.')
    if spans[-1].last < 0 and not ends and tail.words and tail.opens_with("MONTH"):
        raise clause.refused("doesn't say the last what", 'Write "the last day of june", say.')
    if nouns := tail.find("WEEKDAY"):
        _check_counted(clause, nouns, spans)


def _check_counted(clause: Clause, nouns: list[Word], spans: list[Span]) -> None:
    if any(word.is_a("WEEKEND", "HOLIDAY", "WEEKNIGHT") or word.follows("TO", "OR") for word in nouns):
        raise nouns[0].refused("counts something longer than a day", 'Count one day: "first saturday of the month".')
    numbers = [pair for span in spans for pair in zip(span[:2], span.words, strict=False)]
    if (
        any(word.text[-1].isdigit() or word.is_a("START") or word.text.endswith("end") for _, word in numbers)
        or len({word.text[0].isalpha() for value, word in numbers if value > 0}) > 1
        or len(dict(numbers)) < len(numbers)
        or (len(spans) > 1 and max(dict(numbers)) > 5)  # no month has a 6th monday
        or len({word.text.endswith("days") for word in nouns}) > 1
    ):
        repair = 'Give each its own noun, as in "the 15th day and the last friday", or write "friday the 13th".'
        raise clause.refused("could be counting days of the month or days of the week", repair)
