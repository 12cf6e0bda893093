"""Splits a phrase into the grammar's words."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import pairwise

from ...errors import ScheduleError
from ...zones import offset_refusal, resembles_zone, zone_in_phrase
from .grammar import vocabulary
from .slips import slip_at
from .words import Word

# What word processors and language models write in place of the keyboard's signs.
_PLAIN = str.maketrans("\N{RIGHT SINGLE QUOTATION MARK}\N{HYPHEN}\N{NON-BREAKING HYPHEN}\N{MINUS SIGN}", "'---")
_PIECE = re.compile(r"(?P<word>[^\W\d_]+(?:'[a-z]+)?)(?:\.(?![0-9.]))?|\S", re.I)
_NAME = r"[a-z][a-z0-9_+/-]*(?:(?<=[0-9]):[0-9]{2})?"
_ZONES = [
    re.compile(rf"(?:(?:cron_)?tz=)?({name})(?:\s+time(?:\s*zone)?\b)?", re.I) for name in (_NAME, "[a-z]+ [a-z]+")
]


def split(phrase: str) -> list[Word]:
    pieces = list(_pieces(phrase.translate(_PLAIN)))
    for i in range(len(pieces) - 2, 0, -1):
        if [piece.text for piece in pieces[i - 1 : i + 2 : 2]] == ["(", ")"] and pieces[i].is_a("ZONE"):
            pieces[i - 1 : i + 2] = [pieces[i]]
    return _settled([word for word in _joined(pieces) if not word.is_a("FILLER")])


def _pieces(phrase: str) -> Iterator[Word]:
    end, position = len(phrase.rstrip().removesuffix(".")), 0
    while match := _PIECE.search(phrase, position, end):
        column, position = match.span()
        text = (match["word"] or match[0]).lower()
        terminals = vocabulary().terminals.get(text, frozenset())
        matches = ((shape.match(phrase, column, end), names) for shape, names in vocabulary().patterns)
        if shapes := [(found.end(), names) for found, names in matches if found]:
            position = max(stop for stop, _ in shapes)
            text = phrase[column:position].lower()
            terminals = frozenset().union(*(names for stop, names in shapes if stop == position))
        elif text not in vocabulary().pieces:
            names = (zone.match(phrase, column, end) for zone in _ZONES)
            if name := next((name for name in names if name and resembles_zone(name[1])), None):
                text, position = zone_in_phrase(name[1], phrase, column).key, name.end()
                terminals = frozenset(["ZONE", "AFTER_THE"])
        yield Word(text, terminals, phrase, column)


def _joined(pieces: list[Word]) -> Iterator[Word]:
    """Take the longest run of pieces that is a spelling, as "half-hourly" and "on the hour" are."""
    start = 0
    while start < len(pieces):
        word, text, stop = pieces[start], pieces[start].text, start + 1
        for index in range(stop, len(pieces)):
            if text not in vocabulary().openings:
                break
            if not _may_join(pieces, index) or f"{text} -" in vocabulary().openings:
                text += f" {pieces[index].text}"
                if text in vocabulary().terminals:
                    word, stop = Word(text, vocabulary().terminals[text], word.phrase, word.column), index + 1
        if not word.terminals:
            raise slip_at(word.phrase, word.column) or _unknown(word)
        if not _may_join(pieces, start) or all(pieces[i].is_a("RANGE_END") for i in (start - 1, start + 1)):
            yield word
        start = stop


def _unknown(word: Word) -> ScheduleError:
    text = word.text
    if not text[0].isalpha():
        if text == ":" and not word.phrase[: word.column][-1:].isalpha():
            repair = 'Write a time with two digits after the colon, as in "9:05am".'
        elif text.isalnum():
            repair = "Write numbers with the digits 0 to 9."
        else:
            repair = "Leave it out, or put a space or a comma in its place."
        return word.refused("has a character that means nothing here", repair)
    alike = [known for known in vocabulary().terminals if known.isalpha() and len(known) > 2 and known[0] == text[0]]
    if near := get_close_matches(text, alike, n=1, cutoff=0.75):
        repair = f'Did you mean "{near[0]}"?'
    elif re.match(r"\S+\s+holiday", word.phrase[word.column :], re.I):
        repair = 'Write "holidays" alone, and end with the calendar, as in "with US holidays".'
    else:
        repair = 'Every word must count. Leave it out, or write something like "every weekday at 9am".'
    return word.refused(f'has the unknown word "{text}"', repair)


def _may_join(pieces: list[Word], index: int) -> bool:
    hyphen = pieces[index]
    if hyphen.text != "-" or not 0 < index < len(pieces) - 1:
        return False
    return hyphen.phrase[hyphen.column - 1].isalnum() and pieces[index + 1].text[0].isalpha()


def _settled(words: list[Word]) -> list[Word]:
    """Settle the few words that depend on their neighbours."""
    kept: list[Word] = []
    between: Word | None = None
    for index, (word, following) in enumerate(zip(words, [*words[1:], None], strict=False)):
        word.previous = kept[-1] if kept else None
        has_unit = any(w.is_a("UNIT", "DAY_PART", "MERIDIEM") for w in words[index + 2 : index + 3])
        if word.text in ("+", "plus", "-") and following and following.is_a("NUMBER", "DIGITAL") and not has_unit:
            _check_sign(word, following)
        if word.is_a("THE") and following and following.is_a("AFTER_THE"):
            following.after_the = True
            continue
        if word.text.split()[-1] == "second":
            kept += _settle_second(word, words[index + 1 : index + 3])
        if word.is_a("YEAR") and any(w.is_a("MONTH") for w in kept[-3:]) and not (following and following.is_a("UNIT")):
            word.terminals -= {"NUMBER", "HOUR_NUMBER"}
        if word.after_the or word.follows("MONTH"):
            word.terminals -= {"HOUR_NUMBER"}
        goes_on = following and following.is_a("DAYS_LEAD", "IF", "REPEATS")
        if (word.text == "but" and goes_on) or (word.is_a("ONLY") and any(w.is_a("EXCEPT") for w in kept)):
            repair = 'Write "only on sundays" to keep days, or end with "except sundays" to leave them out.'
            raise word.refused("doesn't show whether those days are kept or left out", repair)
        if word.is_a("ONLY"):
            continue
        if word.is_a("A", "SLASH") and word.follows("COUNT", "TIMES"):
            word.terminals = frozenset(["EVERY", "DAYS_LEAD", "MONTHS_LEAD", "REPEATS"])
        elif between and (word.is_a("TO") or word.text in ("and", "&")):
            word.terminals, between = frozenset(["TO"]), None
        elif between and word.is_a("AND", "REPEATS", "ON") and not (following and following.is_a("YEAR")):
            break
        between = word if word.text.endswith("between") else between
        kept.append(word)
    for word, following in pairwise(kept):
        word.following = following
    if between:
        raise between.refused("needs two ends", 'Write both, as in "between 9am and 5pm".')
    return kept


def _settle_second(word: Word, after: list[Word]) -> list[Word]:
    """Tell the unit "second" from the ordinal. Return the "thirty" of "every thirty second" as a word of its own."""
    following, third = (*after, *[Word("", frozenset(), "", 0)] * 2)[:2]
    tens, is_unit, before = word.text.removesuffix("second").strip(), following.is_a("NUMBER", "MARK"), []
    if tens:
        if not word.follows("EVERY") or following.is_a("UNIT") or following.text == "of":
            return []
        if tens == "twenty":
            raise word.refused(
                "could be an interval or a day of the month", 'Write "every 20 seconds" or "on the 22nd".'
            )
        is_unit, before = True, [Word(tens, frozenset(["NUMBER"]), word.phrase, word.column, word.previous)]
    elif word.follows("EVERY"):
        if following.text == "of" or following.is_a("MONTH"):
            raise word.refused(
                "could mean each second or the 2nd", 'Write "every second in june" or "on the 2nd of june".'
            )
        is_unit = not (following.is_a("WEEKDAY", "UNIT", "NTH") or (following.is_a("AND", "TO") and third.is_a("NTH")))
    elif word.follows("NUMBER", "NTH", "A", "HALF", "EVERY_OTHER") or (
        word.follows("IN") and not following.is_a("WEEKDAY")
    ):
        is_unit = True
    as_unit = frozenset(["SECOND", "DIAL", "NOT_DAY", "UNIT"])
    word.terminals = as_unit if is_unit else word.terminals - as_unit
    return before


def _check_sign(sign: Word, number: Word) -> None:
    """Refuse "09:00+02:00" and "the 1st + 2", where the sign is no "and" or "to"."""
    is_time = number.is_a("DIGITAL")
    if is_time and int(re.split("[:.]", number.text)[0]) > 14:
        return
    if sign.text == "-":
        leans_right = sign.phrase[: sign.column].endswith(" ") and number.column == sign.column + 1
        after_time = sign.follows("DIGITAL") and sign.previous and sign.previous.follows("AT") and number.text < "1"
        is_offset = sign.follows("ZONE") or after_time or (leans_right and is_time)
    else:
        is_offset = is_time or sign.follows("DIGITAL", "MERIDIEM", "ZONE")
    if is_offset:
        raise offset_refusal(("-" if sign.text == "-" else "+") + number.text, sign.phrase, sign.column)
    if sign.text != "-":
        raise sign.refused("could add numbers or list them", 'Give the sum, or write "and" for a list.')
