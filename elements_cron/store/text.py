"""What Postgres can hold as text."""

import json

LONGEST_NAME = 200
_LONGEST_ERROR = 64_000

# A database encoded in SQL_ASCII refuses JSON's escapes for anything beyond ASCII.
as_json = json.JSONEncoder(ensure_ascii=False).encode


def storable(text: str) -> str:
    """Escapes NUL and lone surrogates, which turn up in exception messages, and cuts out an endless middle."""
    if len(text) > _LONGEST_ERROR:
        half = _LONGEST_ERROR // 2
        text = f"{text[:half]}\n[{len(text) - _LONGEST_ERROR:,} characters left out]\n{text[-half:]}"
    return text.replace("\0", "\\x00").encode(errors="backslashreplace").decode()


def checked(what: str, text: object, longest: int = LONGEST_NAME) -> str:
    """For names and keys, which must be stored exactly or not at all."""
    if not isinstance(text, str):
        raise TypeError(f"{what} must be a str, and is a {type(text).__name__}. Wrap it in str().")
    if not text.strip() or len(text) > longest:
        raise ValueError(f"{what} has {len(text.strip()):,} characters. Give it from 1 to {longest:,}.")
    if storable(text) != text:
        raise ValueError(f"{what} holds NUL or a lone surrogate, which Postgres can't store. Take it out.")
    return text
