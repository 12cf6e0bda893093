"""Loads grammar.lark on first use: its terminals as a vocabulary, and its rules into Lark's Earley parser."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

from lark import Lark
from lark.lexer import Lexer

from elements_cron.internals import EarleyRule, earley_rules

_FIRST_RULES = ["schedule", "duration", "days_of_week"]
_TERMINAL = re.compile(r"^([A-Z_]+):(.*(?:\n +\|.*)*)", re.M)
_SYMBOL = re.compile(r'"[^"]*"|/(?:\\.|[^/])+/|[A-Z_]+|[()|?]')


class Vocabulary:
    """Every way to write each terminal. Lark would take as long to load these as it does the rules."""

    def __init__(self, definitions: dict[str, str]) -> None:
        @cache
        def spell(name: str) -> list[str]:
            return _alternatives(deque(_SYMBOL.findall(definitions[name])), spell)

        names: dict[str, frozenset[str]] = {}
        # Thousands of spellings share a few sets of terminals.
        with_name = cache(lambda others, name: others | {name})
        for name in (name for name in definitions if name[0] != "_"):
            for text in spell(name):
                names[text] = with_name(names.get(text, frozenset()), name)
        patterns = [text for text in names if len(text) > 1 and text[0] == "/"]
        self.patterns = [(re.compile(text[1:-1], re.I | re.A), names.pop(text)) for text in patterns]
        self.spellings = {name: [text for text in spell(name) if text in names] for name in definitions}
        self.terminals = names
        self.pieces = {piece for text in names for piece in text.split()}
        self.openings = {text.rsplit(" ", cut)[0] for text in names for cut in range(1, text.count(" ") + 1)}


class Grammar(NamedTuple):
    lark: Lark
    terminals: frozenset[str]  # those that some rule takes
    rules: list[EarleyRule]


class _SplitAlready(Lexer):
    def __init__(self, _configuration: object) -> None: ...

    def lex(self, *_: Any) -> Iterator[Any]:
        return iter(())


@cache
def vocabulary() -> Vocabulary:
    return Vocabulary(dict(_TERMINAL.findall(_source())))


@cache
def grammar() -> Grammar:
    source = _source()
    declared = " ".join(name for name, _ in _TERMINAL.findall(source))
    source = f"{_TERMINAL.sub('', source)}\n%declare {declared}"
    lark = Lark(source, parser="earley", lexer=_SplitAlready, ambiguity="forest", start=_FIRST_RULES)
    rules = earley_rules(lark)
    return Grammar(lark, frozenset(name for rule in rules for name in rule.needs), rules)


def _source() -> str:
    return resources.files("elements_cron.schedule.reading").joinpath("grammar.lark").read_text(encoding="utf-8")


def _alternatives(symbols: deque[str], spell: Callable[[str], list[str]]) -> list[str]:
    """List all that a definition allows, up to a closing bracket, with a space between the parts of a sequence."""
    found: list[str] = []
    heads = [""]
    while symbols and (symbol := symbols.popleft()) != ")":
        if symbol == "|":
            found, heads = found + heads, [""]
            continue
        if symbol == "(":
            tails = _alternatives(symbols, spell)
        else:
            tails = [symbol.strip('"')] if symbol[0] in '"/' else spell(symbol)
        if symbols and symbols[0] == "?":
            symbols.popleft()
            tails = ["", *tails]
        heads = [f"{head} {tail}" if head and tail else head or tail for head in heads for tail in tails]
    return found + heads
