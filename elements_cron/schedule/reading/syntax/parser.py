"""Runs the grammar over a phrase with Lark's Earley parser, and keeps the cheapest readings."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, product
from typing import Any, NamedTuple

from lark import UnexpectedEOF, UnexpectedToken

from elements_cron.internals import EarleyRule, SteeredEarley, alias_and_priority

from ...errors import TWO_SCHEDULES, ScheduleError, refusal
from .grammar import grammar
from .slips import slip_at
from .splitting import split
from .words import Word

# The terminals that each word may be.
Shape = tuple[frozenset[str], ...]

_MOST_READINGS = 8
_MOST_WORK = 4_000_000
_NONE: frozenset[str] = frozenset()
# What the items of a plain list may be.
_LISTED = frozenset(["NUMBER", "NTH", "DIGITAL", "MARK", "WEEKDAY", "MONTH", "NUMERIC_DATE"])
_EXAMPLES = {
    "schedule": 'Write something like "every 5m", "every day at 2am" or "every monday at 9am".',
    "duration": 'Write something like "90s", "1h 30m" or "11 days".',
    "days_of_week": 'Write something like "monday" or "mon-fri".',
}
_BOTH_ENDS = 'Give both ends, as in "between 9am and 5pm" or "from the 20th to the last", or a whole date.'
# The repair to offer when the parser sticks at or just after one of these terminals. The first that fits is told.
_REPAIRS = {
    "STARTING": 'Give a whole date, as in "starting 2027-02-08", or a time, as in "starting at 3am".',
    "UNTIL": 'Give a whole date, as in "until 2027-05-01", or both ends of a range: "between 9am and 5pm".',
    "EXCEPT": 'Except days, dates or hours, as in "except sundays" or "except between 2am and 4am".',
    "AFTER": _BOTH_ENDS,
    "BEFORE": _BOTH_ENDS,
    "TO": _BOTH_ENDS,
    "YEAR": 'Give each date in full, as in "from 2027-01-05 to 2027-02-13".',
    "OR": 'Write "and" to run on both, or move a day: "the 15th or the next weekday".',
    "UNIT": 'Put "every" before a length of time, as in "every 5m" or "every 90 minutes".',
}


class Tree(NamedTuple):
    """A rule, the range of words that it spans, and its children, where a number is a word's index."""

    rule: str
    start: int
    stop: int
    children: tuple["Tree | int", ...]


def parse(phrase: str, start: str) -> tuple[list[Word], tuple[Tree, ...]]:
    """Parse by one of the grammar's first rules."""
    words = split(phrase)
    trees = _parse(tuple(word.terminals & grammar().terminals for word in words), start)
    if isinstance(trees, int):
        column = words[trees].column if trees < len(words) else len(phrase.rstrip())
        raise slip_at(phrase, column) or _stuck(phrase, words, trees, start)
    if not 0 < len(trees) <= _MOST_READINGS:
        raise words[0].refused("can be taken apart in too many ways", f"Say it more simply. {TWO_SCHEDULES}")
    return words, trees


def _stuck(phrase: str, words: list[Word], index: int, start: str) -> ScheduleError:
    near = words[max(0, index - 1) : index + 1] if start == "schedule" else []
    # If it sticks inside a date, the "starting" or "until" before that date has the best repair.
    near += [word for word in words[max(0, index - 4) : index] if near and word.is_a("STARTING", "UNTIL")]
    repair = next((text for name, text in _REPAIRS.items() if any(w.is_a(name) for w in near)), _EXAMPLES[start])
    if relative := [word for word in words[: index + 2] if near and word.counts_from_now]:
        return relative[0].relative()
    for word in words[: index + 1]:
        is_listed = word.follows("EVERY") and word.precedes("AND", "TO")
        if word.is_a("NUMBER") and (is_listed or (word.follows("UNIT") and not word.following)):
            return word.unexplained()
    if index < len(words) or (near and near[-1].is_a("UNIT") and near[-1].follows("NUMBER")):
        return words[min(index, len(words) - 1)].misplaced(repair)
    return refusal(phrase, len(phrase.rstrip()), "ends too soon" if words else "has nothing to read", repair)


class _Feed:
    """Hands the parser its words, and narrows what it tries. Left to itself it tries every rule at every word."""

    def __init__(self, shape: Shape) -> None:
        self.shape, self.index, self.work = shape, 0, 0
        self.parser = SteeredEarley(grammar().lark, lambda terminal, index: terminal in shape[index])
        self._look_at(0)

    def __iter__(self) -> Iterator[int]:
        for index in range(len(self.shape)):
            self._look_at(index)
            yield index
        self._look_at(len(self.shape))

    def _look_at(self, index: int) -> None:
        # The parser's work at a word grows with the square of the readings that are still open.
        self.index, self.work, self.parser.nodes = index, self.work + self.parser.nodes**2, 0
        if self.work > _MOST_WORK:
            raise OverflowError
        to_come, is_mid_list = _NONE.union(*self.shape[index:]), self._is_mid_list(index)
        self.parser.try_only(
            rule
            for rule in _rules_opening_with(self._at(index))
            if rule.needs <= to_come and not (is_mid_list and rule.name == "_clause")
        )

    def _is_mid_list(self, index: int) -> bool:
        """Spot the middle of "1, 2, 3" and of "1pm, 2pm, 3pm", where no clause begins."""
        return any(
            "AND" in self._at(index - 1) & self._at(index + size - 1)
            and ends & self._at(index - 2) & self._at(index + size - 2) & self._at(index + 2 * size - 2)
            for size, ends in ((2, _LISTED), (3, {"MERIDIEM"}))
        )

    def _at(self, index: int) -> frozenset[str]:
        return self.shape[index] if 0 <= index < len(self.shape) else _NONE


@lru_cache(maxsize=1024)
def _parse(shape: Shape, start: str) -> tuple[Tree, ...] | int:
    """Return the trees, or the index at which the parser stuck. Phrases that differ only in values share them."""
    feed = _Feed(shape)
    try:
        return _cheapest(feed.parser.forest(feed, start))
    except (UnexpectedToken, UnexpectedEOF):
        return feed.index
    except OverflowError:
        return ()


@lru_cache(maxsize=512)
def _rules_opening_with(terminals: frozenset[str]) -> list[EarleyRule]:
    return [rule for rule in grammar().rules if not terminals.isdisjoint(rule.openings)]


def _cheapest(forest: Any) -> tuple[Tree, ...]:
    """Return the trees of least cost. Lark's own walks keep one or all, and a long list has too many for that."""
    # For each node, its best score and the runs of children that have it.
    found: dict[int, tuple[int, list[tuple[Any, ...]]]] = {id(None): (0, [()])}
    stack = [forest]
    while stack:
        node = stack.pop()
        if hasattr(node, "token"):
            found[id(node)] = 0, [(node.token,)]
        if id(node) in found:
            continue
        families = list(node)
        if waiting := [side for each in families for side in (each.left, each.right) if id(side) not in found]:
            stack += [node, *waiting]
            continue
        options: dict[int, dict[tuple[Any, ...], None]] = {}
        for family in families:
            (left_score, lefts), (right_score, rights) = found[id(family.left)], found[id(family.right)]
            (name, priority), is_whole = alias_and_priority(family), not node.is_intermediate
            same = options.setdefault(left_score + right_score + (priority if is_whole else 0), {})
            for children in (left + right for left, right in product(lefts, rights)):
                same[(Tree(name, node.start, node.end, children),) if is_whole and name[0] != "_" else children] = None
        found[id(node)] = max(options), list(islice(options[max(options)], _MOST_READINGS + 1))
    return tuple(tree for (tree,) in found[id(forest)][1])
