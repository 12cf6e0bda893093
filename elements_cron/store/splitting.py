"""Splitting a script into statements, because asyncpg returns rows only for one that is sent alone."""
# mypy: allow-untyped-calls

import re
from collections.abc import Iterator
from typing import Any

from sqlparse import keywords, tokens
from sqlparse.engine import StatementSplitter
from sqlparse.lexer import Lexer

from elements_cron.errors import SetupError

# Where Postgres differs from the mixture of dialects that sqlparse reads.
_POSTGRES = [
    (r"e'(?:\\[\s\S]|''|[^'\\])*'|'[^']*'|\"[^\"]*\"", tokens.String),
    (r"[#`\[]|[-+/@%^&|]+?(?=--|/\*)", tokens.Operator),
    (r"(?:go|declare|begin(?!\s+atomic))(?![\w$])", tokens.Name),
]


def split(script: str) -> list[str]:
    """Each is without its semicolon and the comments around it."""
    statements = []
    for statement in StatementSplitter().process(_tokens(script)):
        kept = [
            position
            for position, token in enumerate(statement.tokens)
            if not (token.is_whitespace or token.ttype in tokens.Comment or token.value == ";")
        ]
        if kept:
            statements.append("".join(map(str, statement.tokens[kept[0] : kept[-1] + 1])))
    return statements


def _tokens(script: str) -> Iterator[tuple[Any, str]]:
    lexer = Lexer()
    lexer.default_initialization()
    lexer.set_SQL_REGEX(_POSTGRES + keywords.SQL_REGEX)
    position = 0
    while position < len(script):
        for kind, text in lexer.get_tokens(script[position:]):
            if script.startswith("/*", position) and (comment := _comment_at(script, position)) != text:
                # Comments nest in Postgres, and sqlparse ends one at the first "*/". So it starts again after this one.
                yield tokens.Comment.Multiline, comment
                position += len(comment)
                break
            yield kind, text
            position += len(text)


def _comment_at(script: str, start: int) -> str:
    depth = 0
    for mark in re.compile(r"/\*|\*/").finditer(script, start):
        if not (depth := depth + (1 if mark[0] == "/*" else -1)):
            return script[start : mark.end()]
    raise SetupError("The SQL has a comment that never ends. Close it with */.")
