"""A phrase's clauses, as the transformer builds them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..errors import ScheduleError
from ..values.units import Kinds
from .syntax.words import Word

NAMED_DAYS = ("weekdays", "alternate_weekdays", "dates")
DAY_CLAUSES = (*NAMED_DAYS, "months")
TIME_CLAUSES = ("times", "window", "start_time", "offsets", "part")


@dataclass(eq=False, slots=True)
class Clause:
    """A rule of the grammar, the words that it spans, and what they come to."""

    kind: str
    words: Sequence[Word]
    value: Any = None
    link: Word | None = None  # the comma or "and" before it
    opens_exception: bool = False
    excepted: bool = False
    shared: bool = False  # between the parts of a union

    def find(self, *terminals: str) -> list[Word]:
        return [word for word in self.words if word.is_a(*terminals)]

    def opens_with(self, *terminals: str) -> bool:
        return self.words[0].is_a(*terminals)

    def refused(self, cause: str, repair: str) -> ScheduleError:
        return self.words[0].refused(cause, repair)

    @property
    def is_joined(self) -> bool:
        """Whether "and" stands before it, which says more than a comma does."""
        return self.link is not None and self.link.text != ","

    @property
    def is_limit(self) -> bool:
        """Whether it says nothing of when to run, and only limits or places the rest."""
        return self.excepted or self.kind in ("start", "end", "zone", "calendar")

    @property
    def says_time(self) -> bool:
        is_interval = self.kind in ("frequency", "scope") and self.value.measure == "second"
        return not self.excepted and (is_interval or self.kind in TIME_CLAUSES)


class Face(NamedTuple):
    """A time as it was written, which may not yet say which half of the day."""

    word: Word
    hour: int
    minute: int = 0
    second: int = 0
    has_colon: bool = False
    padded: bool = False
    meridiem: str | None = None
    part: str | None = None
    past: int = 0  # the seconds of "quarter past"


class Offsets(NamedTuple):
    """Places on the dial: each number with its unit if stated, and the length of "the hour" in "10 past the hour"."""

    marks: list[tuple[int, int | None]]
    direction: int = 0  # 1 for "past", -1 for "to"
    dial: int | None = None


class Span(NamedTuple):
    """A position or a range of them, with the words of its ends. `to_month` is the "jan" of "dec 20 to jan 5"."""

    first: int
    last: int
    words: tuple[Word, ...]
    to_month: int | None = None


class Dates(NamedTuple):
    spans: list[Span]
    among: list[Kinds]  # empty if it has no noun
    months: frozenset[int] = frozenset()
    month_first: bool = False
    scope: Clause | None = None


class Clauses:
    """The clauses of one recurrence, by kind."""

    def __init__(self, clauses: Sequence[Clause]) -> None:
        self.in_order = clauses
        self.excepted = [clause for clause in clauses if clause.excepted]
        self._by_kind: dict[str, list[Clause]] = defaultdict(list)
        for clause in clauses:
            self._by_kind["" if clause.excepted else clause.kind].append(clause)
        self.frequencies = [each for each in clauses if each.kind in ("frequency", "scope")]
        self.steps: list[int] = [each.value.size for each in self.frequencies if each.value.measure == "second"]

    def all(self, *kinds: str) -> list[Clause]:
        return [clause for kind in kinds for clause in self._by_kind.get(kind, ())]

    def one(self, *kinds: str) -> Clause | None:
        return next(iter(self.all(*kinds)), None)

    @property
    def says_time(self) -> bool:
        return any(clause.says_time for clause in self.in_order)

    @property
    def says_days(self) -> bool:
        return bool(self.one(*NAMED_DAYS)) or len(self.frequencies) > len(self.steps)

    def value(self, kind: str) -> Any:
        return clause.value if (clause := self.one(kind)) else None

    def union(self, *kinds: str) -> frozenset[Any]:
        return frozenset().union(*(clause.value for clause in self.all(*kinds)))

    def refused(self, cause: str, repair: str) -> ScheduleError:
        return self.in_order[0].refused(cause, repair)
