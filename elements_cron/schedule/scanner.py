"""Splits a phrase into words and looks each one up."""

import re
from collections.abc import Iterator
from datetime import date
from difflib import get_close_matches
from fractions import Fraction
from typing import NamedTuple

from .errors import ScheduleError, refusal
from .vocabulary import IDIOMS, REFUSED, WORDS
from .words import Clock, Line, Mark, Word
from .zones import resembles_zone, zone_in_phrase

_PIECE = re.compile(
    r"""(?P<DATE>[0-9]{4}-[0-9]{1,2}-[0-9]{1,2})(?![0-9])
      | (?P<CLOCK>[0-9]{1,2}(?::[0-9]{2}){1,2}|[0-9]{1,2}\.?[0-9]{2}(?=\s*[ap]\.?m))(?![0-9])
      | :(?P<MARK>[0-9]{2})(?![0-9:])
      | (?P<ORDINAL>[0-9]+)(?:st|nd|rd|th)(?![a-z])
      | (?P<NUMBER>[0-9]*\.[0-9]+|[0-9]+)
      | (?P<MERIDIEM>[ap]\.?m|(?<=[0-9])[ap])(?![a-z])\.?
      | (?P<WORD>[^\W\d_]+(?:['\N{RIGHT SINGLE QUOTATION MARK}][a-z]+)?)(?:\.(?![0-9.]))?
      | (?P<SIGN>\S)""",
    re.VERBOSE | re.IGNORECASE,
)
_ZONE = re.compile(r"([a-z][a-z0-9_+/-]*(?:(?<=[0-9]):[0-9]{2})?)(?:\s+time(?:\s*zone)?\b)?", re.IGNORECASE)
_CITY = re.compile(r"([a-z]+ [a-z]+)", re.IGNORECASE)
_KNOWN = {word for entry in (*WORDS, *IDIOMS, *REFUSED) for word in entry.split()}
_LONGEST_IDIOM = max(len(idiom.split()) for idiom in IDIOMS)
_RANGE_ENDS = {"WEEKDAY", "MONTH", "NUMBER", "ORDINAL", "CLOCK", "MERIDIEM", "MARK", "DATE"}


class _Piece(NamedTuple):
    shape: str
    text: str
    column: int


def scan(phrase: str) -> Line:
    pieces = _without_joining_hyphens(_without_zone_brackets(list(_split(phrase))), phrase)
    return Line(_look_up(piece, phrase) for piece in _without_idioms(pieces, phrase))


def _split(phrase: str) -> Iterator[_Piece]:
    end, position = len(phrase.rstrip().removesuffix(".")), 0
    while match := _PIECE.search(phrase, position, end):
        shape = str(match.lastgroup)
        text = match[shape].lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        zone = _ZONE.match(phrase, match.start(), end) if shape == "WORD" and text not in _KNOWN else None
        if zone and not resembles_zone(zone[1]):
            zone = _CITY.match(phrase, match.start(), end)
        if zone and resembles_zone(zone[1]):
            shape, text, match = "ZONE", zone[1], zone
        yield _Piece(shape, text, match.start())
        position = match.end()


def _without_zone_brackets(pieces: list[_Piece]) -> list[_Piece]:
    """Other brackets stay, and are refused: they may tie an aside to just the words before it."""
    for i in range(1, len(pieces) - 1):
        if (pieces[i - 1].text, pieces[i].shape, pieces[i + 1].text) == ("(", "ZONE", ")"):
            return [*pieces[: i - 1], pieces[i], *pieces[i + 2 :]]
    return pieces


def _without_joining_hyphens(pieces: list[_Piece], phrase: str) -> list[_Piece]:
    """Keep the hyphen of "mon-fri", which is a range, and drop that of "half-hour" or "twenty-five"."""

    def joins(left: _Piece, hyphen: _Piece, right: _Piece) -> bool:
        if hyphen.text != "-" or right.shape != "WORD" or not phrase[hyphen.column - 1].isalnum():
            return False
        if f"{left.text} - {right.text}" in IDIOMS:
            return False
        left_kind, left_value = WORDS.get(left.text, (left.shape, None))
        right_kind, _ = WORDS.get(right.text, (right.shape, None))
        is_tens = left_kind == "NUMBER" and isinstance(left_value, int) and left_value >= 20
        return is_tens or not (right_kind in _RANGE_ENDS and (left_kind in _RANGE_ENDS or left.text == "second"))

    return [p for i, p in enumerate(pieces) if not (0 < i < len(pieces) - 1 and joins(*pieces[i - 1 : i + 2]))]


def _without_idioms(pieces: list[_Piece], phrase: str) -> Iterator[_Piece]:
    index = 0
    while index < len(pieces):
        column = pieces[index].column
        for length in range(min(_LONGEST_IDIOM, len(pieces) - index), 0, -1):
            text = " ".join(piece.text for piece in pieces[index : index + length])
            if text in IDIOMS:
                yield from (_Piece("NUMBER" if w.isdigit() else "WORD", w, column) for w in IDIOMS[text].split())
                break
            if text in REFUSED:
                raise refusal(phrase, column, *REFUSED[text])
        else:
            yield pieces[index]
        index += length


def _look_up(piece: _Piece, phrase: str) -> Word:
    kind, text, column = piece
    value: object
    match kind:
        case "DATE":
            value = checked_date(*map(int, text.split("-")), phrase=phrase, column=column)
        case "CLOCK":
            # The last two digits of "930am" are its minutes.
            hour, minute, second, *_ = map(int, [*re.split("[:.]|(?<=[0-9])(?=[0-9]{2}$)", text), "0"])
            value = Clock(hour, minute, second, has_colon=True, padded=text.startswith("0"))
        case "MARK":
            value = Mark(int(text))
        case "ORDINAL":
            value, text = int(text), phrase[column : column + len(text) + 2].lower()
        case "NUMBER":
            value = int(text) if text.isdigit() else Fraction(text)
        case "MERIDIEM":
            value = f"{text[0]}m"
        case "ZONE":
            value = zone_in_phrase(text, phrase, column)
        case _ if text in WORDS:
            kind, value = WORDS[text]
        case _:
            raise _unknown(text, phrase, column)
    return Word(kind, text, value, phrase, column)


def checked_date(*year_month_day: int, phrase: str, column: int) -> date:
    year, month, day = year_month_day
    if not 1900 <= year <= 9000:
        raise refusal(phrase, column, "has a year out of range", "Give a year from 1900 to 9000.")
    try:
        return date(year, month, day)
    except ValueError:
        raise refusal(phrase, column, "has no such date", 'Write year, month and day: "2027-02-08".') from None


def _unknown(text: str, phrase: str, column: int) -> ScheduleError:
    spellings = [word for word in (*WORDS, *IDIOMS) if word.isalpha() and len(word) > 2 and word[0] == text[0]]
    near = get_close_matches(text, spellings, n=1, cutoff=0.75)
    if text == ":":
        repair = 'Write a time with two digits after the colon, as in "9:05am".'
    elif near:
        repair = f'Did you mean "{near[0]}"?'
    else:
        repair = 'Every word must count. Leave it out, or write something like "every weekday at 9am".'
    what = f'the unknown word "{text}"' if text[0].isalpha() else "a character that means nothing here"
    return refusal(phrase, column, f"has {what}", repair)
