"""What can be stored: names, errors, JSON, arrays and instants."""

import json
from collections.abc import Hashable, Sequence
from datetime import datetime

LONGEST_NAME = 200
_LONGEST_ERROR = 64_000
# Near the ends of Python's calendar, changing zone overflows, and that would happen in the worker's loop.
_YEARS = range(1900, 9000)

# A database encoded in SQL_ASCII refuses JSON's escapes for anything beyond ASCII.
as_json = json.JSONEncoder(ensure_ascii=False).encode


def as_array(values: Sequence[Hashable]) -> str:
    """An array as Postgres's text, which asyncpg sends faster than a list. One of numbers must hold no None."""
    if values and type(values[0]) in (int, float, bool):
        return "{" + ",".join(map(str, values)) + "}"
    quoted = {value: "null" if value is None else _quoted(value) for value in set(values)}
    return "{" + ",".join(map(quoted.__getitem__, values)) + "}"


def _quoted(value: object) -> str:
    text = value if isinstance(value, str) else str(value)  # str() would give the name of an enum's member.
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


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


def aware(what: str, instant: object) -> datetime:
    if not isinstance(instant, datetime) or instant.utcoffset() is None:
        raise ValueError(
            f"{what} takes a datetime with a time zone, and got {instant!r}, which is naive or not a datetime. "
            "Add a zone, like tzinfo=UTC."
        )
    if instant.year not in _YEARS:
        raise ValueError(f"{what} is in the year {instant.year}. Give an instant from {_YEARS[0]} to {_YEARS[-1]}.")
    return instant
