"""The values of numbers, in digits or in words."""

import re
from fractions import Fraction
from functools import cache

from ..syntax.grammar import vocabulary
from ..syntax.words import Word

FRACTIONS = {"half": Fraction(1, 2), "quarter": Fraction(1, 4)}


def number_of(word: Word) -> int | Fraction:
    if digits := re.match("[0-9.]+", word.text):
        return int(digits[0]) if digits[0].isdigit() else Fraction(digits[0])
    for terminal, value in (("START", 1), ("LAST", -1), ("PERIOD_END", -1), ("PENULTIMATE", -2)):
        if word.is_a(terminal):
            return value
    return FRACTIONS["half"] if word.is_a("HALF") else sum(_number_words()[each] for each in word.text.split())


def whole_number(word: Word) -> int:
    if not isinstance(number := number_of(word), int):
        raise word.refused("has a fraction where it needs a whole number", "Write a whole number.")
    return number


@cache
def _number_words() -> dict[str, int]:
    words = {"thirtieth": 30, "a": 1, "an": 1}
    for terminal, first, step in (("CARDINAL", 0, 1), ("TENS", 20, 10), ("ORDINAL", 1, 1), ("COUNT", 1, 1)):
        words |= {word: first + place * step for place, word in enumerate(vocabulary().spellings[terminal])}
    return words
