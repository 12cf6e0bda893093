"""From the grammar's trees to clauses. Each rule has a method, given the rule's words and its children's values.

The method of a clause returns a list, as "weeknights" says both which days and which part of the day.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from ...errors import WHOLE_DAYS
from ..clauses import Clause
from ..syntax.parser import Tree, parse
from ..syntax.words import Word
from .days import WhichDays
from .limits import Limits
from .periods import HowOften
from .shifts import Shifts
from .times import WhichTimes


def readings(phrase: str, start: str) -> Iterator[Any]:
    """Yield each reading: the seconds of a "duration", or the clauses of each statement of a "schedule"."""
    words, trees = parse(phrase, start)

    def transform(tree: Tree) -> Any:
        children = [words[child] if isinstance(child, int) else transform(child) for child in tree.children]
        return getattr(_Transformer(), tree.rule)(Clause(tree.rule, words[tree.start : tree.stop]), children)

    return map(transform, trees)


class _Transformer(HowOften, WhichTimes, WhichDays, Shifts, Limits):
    def schedule(self, _: Clause, children: list[Any]) -> list[list[Clause]]:
        return children[::2]

    def statement(self, _: Clause, children: list[Any]) -> list[Clause]:
        for link, clauses in pairwise(children):
            if isinstance(link, Word):
                clauses[0].link = link
        clauses = [clause for child in children if isinstance(child, list) for clause in child]
        for clause, following in zip(clauses, [*clauses[1:], None], strict=True):
            _check_neighbour(clause, following if following and not following.link else None)
        return clauses


def _check_neighbour(clause: Clause, following: Clause | None) -> None:
    """Check the clause that follows with no comma or "and" between, as a reader takes the two together."""
    if clause.kind == "count" and not (following and following.opens_with("REPEATS")):
        repair = 'Write "once a day at 9am", say, or for one run just its date and time: "2027-03-12 09:00".'
        raise clause.refused("doesn't say how often", repair)
    is_open = clause.kind == "offsets" and clause.words[-1].is_a("AFTER", "BEFORE", "FRACTION_PAST")
    if is_open and following and following.opens_with("DIGITAL", "NUMBER", "NOON"):
        raise clause.refused("has a two-part time in a list or range", 'Give the time itself, as in "8:45am".')
    if clause.kind == "end" and following and following.kind == "times" and len(following.value) == 1:
        raise following.refused("has a time that could say when it runs or when it ends", WHOLE_DAYS)
