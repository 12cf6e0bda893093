"""Runs the grammar over a phrase."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING, Any

from .errors import SEPARATE_TASKS, ScheduleError, refusal
from .roles import assign_roles
from .scanner import scan
from .words import Line, Word

if TYPE_CHECKING:
    from lark import Lark, Token, Tree

_EXAMPLES = {
    "schedule": 'Write something like "every 5m", "every day at 2am" or "every monday at 9am".',
    "duration": 'Write something like "90s", "1h 30m" or "11 days".',
}
_BETWEEN = 'Give both ends of a range, as in "between 9am and 5pm" or "monday to friday".'
_START = 'Give a whole date, as in "starting 2027-02-08", or a time, as in "starting at 3am".'
_FROM_A_DAY = 'Name the days themselves, as in "mondays from the 16th to the 22nd" or "the 3rd last day".'
# The repair for a misplaced word, by the kind of the word before it or else by its own.
_REPAIRS_AFTER = {
    "STARTING": _START,
    "EXCEPT": 'Only days can be excepted. Give the hours to keep, as in "between 4am and 2am".',
    "TO": _BETWEEN,
}
_REPAIRS_AT = {
    "DATE": 'A schedule repeats and has no end. Write "every year on june 5" or "starting 2027-06-05".',
    "AMOUNT": 'Put "every" before a length of time, as in "every 5m" or "every 90 minutes".',
    "TO": _BETWEEN,
    "BEFORE": _BETWEEN,
    "PAST": 'Write "every hour at 10 past", or give both ends: "between 9am and 5pm".',
    "AND": SEPARATE_TASKS,
}


@dataclass(frozen=True, slots=True)
class Node:
    """A rule of the grammar, with all the words that it spans and the rules directly within it."""

    rule: str
    words: tuple[Word, ...]
    children: tuple["Node", ...]

    def all(self, kind: str) -> list[Word]:
        return [word for word in self.words if word.kind == kind]

    def first(self, kind: str) -> Word | None:
        return next(iter(self.all(kind)), None)

    def child(self, rule: str) -> "Node | None":
        return next((child for child in self.children if child.rule == rule), None)

    def refused(self, cause: str, repair: str) -> ScheduleError:
        return self.words[0].refused(cause, repair)


def parse(phrase: str, start: str) -> Node:
    """Parse a "schedule" or a "duration"."""
    from lark import Token, UnexpectedToken

    line = assign_roles(scan(phrase))
    parser = _parser().parse_interactive(start=start)
    for index, word in enumerate(line):
        try:
            parser.feed_token(Token(word.kind, word))
        except UnexpectedToken:
            raise _misplaced(line, index, start) from None
    try:
        return _node(parser.feed_token(Token("$END", "")))
    except UnexpectedToken:
        cause = "ends too soon" if line else "has nothing to read"
        raise refusal(phrase, len(phrase.rstrip()), cause, _EXAMPLES[start]) from None


def _misplaced(line: Line, index: int, start: str) -> ScheduleError:
    word, repair = line[index], None
    if start == "schedule":
        repair = _REPAIRS_AT["DATE"] if word.kind == "DATE" else _REPAIRS_AFTER.get(line.at(index - 1).kind)
        if any(line.has(i, "PAST|BEFORE", "ORDINAL|WEEKDAY|MONTH") for i in range(len(line))):
            repair = _FROM_A_DAY
        repair = repair or _REPAIRS_AT.get(word.kind)
    return word.refused("can't be read from here on", repair or _EXAMPLES[start])


def _node(tree: "Tree[Token]") -> Node:
    words: list[Word] = []
    children = []
    for child in tree.children:
        if isinstance(child, str):
            words.append(child.value)
        else:
            children.append(_node(child))
            words += children[-1].words
    return Node(str(tree.data), tuple(words), tuple(children))


@cache
def _parser() -> "Lark":
    # Imported and built on first use, so that importing the package costs neither.
    from lark import Lark
    from lark.lexer import Lexer

    class FedWordByWord(Lexer):
        def __init__(self, configuration: object) -> None:
            pass

        def lex(self, *_: Any) -> Iterator["Token"]:
            return iter(())

    grammar = resources.files(__package__).joinpath("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer=FedWordByWord, start=list(_EXAMPLES))
