"""A word of a phrase: what it means, and where it stands so that an error can point at it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .errors import ScheduleError, refusal


@dataclass(frozen=True, slots=True)
class Word:
    kind: str  # in the end, a terminal of the grammar
    text: str
    value: Any
    phrase: str
    column: int
    after_the: bool = False

    def recast(self, kind: str, value: Any = None) -> "Word":
        return replace(self, kind=kind, value=self.value if value is None else value)

    def refused(self, cause: str, repair: str) -> ScheduleError:
        return refusal(self.phrase, self.column, cause, repair)


class Clock(NamedTuple):
    """The value of a CLOCK: a time as it was written, which may not yet say which half of the day."""

    hour: int
    minute: int = 0
    second: int = 0
    has_colon: bool = False
    padded: bool = False
    meridiem: str | None = None
    part: str | None = None


class Mark(NamedTuple):
    """The value of a MARK: a place on the dial, as in ":15". `unit` is a minute or a second, if stated."""

    number: int
    unit: int | None = None


NO_WORD = Word("", "", None, "", 0)


class Line(list[Word]):
    """Words that can be looked around in without falling off either end."""

    def at(self, index: int) -> Word:
        return self[index] if 0 <= index < len(self) else NO_WORD

    def has(self, index: int, *kinds: str) -> bool:
        """Tell whether the words from `index` on are of these kinds. "A|B" allows either."""
        return all(self.at(index + step).kind in kind.split("|") for step, kind in enumerate(kinds))
