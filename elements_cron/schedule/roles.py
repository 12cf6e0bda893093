"""Settles each word's role from its neighbours, which leaves the grammar with nothing to guess.

Each step looks at one position and may rewrite the words from there on.
"""

from dataclasses import replace

from .numerals import (
    count_back,
    first_few,
    fold_clock,
    fold_compound,
    fold_date,
    fold_fraction,
    place_numbers,
    settle_second,
)
from .vocabulary import A_DAY, A_MINUTE, A_WEEK, AN_HOUR, WEEKDAYS
from .words import Clock, Line, Mark
from .zones import offset_refusal

_WIDEST_OFFSET = 14
_LISTED = ("WEEKDAY", "MONTH", "ORDINAL", "CLOCK", "MARK")
# Prepositions that add nothing before a word of this kind.
_IMPLIED = {"ZONE": ("IN", "ON"), "PART": ("IN", "AT", "ON"), "EVERY": ("ON", "AT"), "FROM": ("ON", "IN")}


def assign_roles(line: Line) -> Line:
    for step in (
        _drop_article,
        fold_compound,
        fold_fraction,
        settle_second,
        fold_clock,
        fold_date,
        _check_sign,
        _settle_but,
        _drop_filler,
        _start_of_period,
        _open_range,
        count_back,
        first_few,
        place_numbers,
        _attach,
        _turn_date_range,
        _link,
    ):
        index = 0
        while index < len(line):
            step(line, index)
            index += 1
    return line


def _drop_article(line: Line, i: int) -> None:
    if line.has(i, "THE", "ORDINAL|NUMBER|UNIT|WEEKDAY|PART|MARK|HALF|ZONE"):
        line[i : i + 2] = [replace(line[i + 1], after_the=True)]


def _check_sign(line: Line, i: int) -> None:
    """Refuse "09:00+02:00" and "the 1st + 2", where the sign is no "and" or "to"."""
    sign, number = line[i], line.at(i + 1)
    if sign.text not in ("+", "plus", "-") or not line.has(i + 1, "NUMBER|CLOCK") or line.has(i + 2, "UNIT|PART"):
        return
    is_clock = number.kind == "CLOCK"
    if is_clock and (number.value.meridiem or number.value.hour > _WIDEST_OFFSET):
        return
    if sign.text == "-":
        leans_right = sign.phrase[: sign.column].endswith(" ") and number.column == sign.column + 1
        follows_time = line.has(i - 2, "AT", "CLOCK") and number.text.startswith("0")
        is_offset = line.has(i - 1, "ZONE") or follows_time or (leans_right and is_clock)
    else:
        is_offset = is_clock or line.has(i - 1, "CLOCK|ZONE")
    if is_offset:
        raise offset_refusal(("-" if sign.text == "-" else "+") + number.text, sign.phrase, sign.column)
    if sign.text != "-":
        raise sign.refused("could add numbers or list them", 'Give the sum, or write "and" for a list.')


def _settle_but(line: Line, i: int) -> None:
    """Tell "but sundays", which excepts them, from "but only sundays", which doesn't."""
    word = line[i]
    is_excepting = any(earlier.kind == "EXCEPT" for earlier in line[:i])
    if word.text == "but" and line.has(i + 1, "ONLY") and not is_excepting:
        del line[i]
    elif (word.kind == "ONLY" and is_excepting) or (word.text == "but" and line.has(i + 1, "ON|IN|AT|FROM|IF|EVERY")):
        raise word.refused(
            "doesn't show whether those days are kept or left out",
            'Write "only on sundays" to keep days, or end with "except sundays" to leave them out.',
        )


def _drop_filler(line: Line, i: int) -> None:
    if line.has(i, "ONLY") and len(line) > 1:
        del line[i]
    word, following = line.at(i), line.at(i + 1)
    if word.kind in _IMPLIED.get(following.kind, ()) or line.has(i, "IN", "EVERY", "WEEKDAY|PART"):
        del line[i]
    elif line.has(i - 1, "IN", "EVERY", "MONTH"):
        line[i - 1 : i + 1] = [line[i - 1] if line.has(i - 2, "ORDINAL|WEEKDAY|UNIT|NUMBER") else word]
    elif word.text == "start" and not word.after_the and following.kind in ("AT", "ON", "FROM"):
        line[i : i + 2] = [word.recast("STARTING")]


def _start_of_period(line: Line, i: int) -> None:
    """Read "top of the hour" and "start of the week". Longer periods have days to count."""
    word = line[i]
    link = i + 1 + (word.kind == "ORDINAL" and word.value == 1 and line.at(i + 1).value == A_DAY)
    end = link + 1 + line.has(link + 1, "EVERY")
    if (word.text not in ("start", "top") and link == i + 1) or not line.has(link, "IN") or not line.has(end, "UNIT"):
        return
    unit = line[end]
    if unit.value == A_WEEK:
        line[i : end + 1] = [word.recast("WEEKDAY", WEEKDAYS["monday"])]
    elif unit.value == A_DAY and link == i + 1:
        line[i : end + 1] = [word.recast("CLOCK", Clock(0))]
    elif unit.value in (AN_HOUR, A_MINUTE) and link == i + 1:
        line[i:end] = [word.recast("MARK", Mark(0)), word.recast("PAST")]


def _open_range(line: Line, i: int) -> None:
    """Read "between A and B" as "from A to B"."""
    if line[i].text != "between":
        return
    link = next((j for j in range(i + 1, len(line)) if line[j].kind == "TO" or line[j].text in ("and", "&")), None)
    if link is None or any(word.kind in ("AND", "EVERY", "ON") for word in line[i:link]):
        raise line[i].refused("needs two ends", 'Write both, as in "between 9am and 5pm".')
    line[link] = line[link].recast("TO")


def _attach(line: Line, i: int) -> None:
    word = line[i]
    if word.text in ("mo", "m", "w", "s") and not line.has(i - 1, "AMOUNT"):
        raise word.refused("could mean a unit or a day of the week", "Write the whole word.")
    if line.has(i, "CLOCK", "PART"):
        line[i : i + 2] = [word.recast("CLOCK", word.value._replace(part=line[i + 1].value))]
    elif line.has(i - 1, "ORDINAL", "UNIT") and word.value == A_DAY and not line.has(i - 3, "IN", "EVERY"):
        line[i] = word.recast("DAY")


def _turn_date_range(line: Line, i: int) -> None:
    """Read "1 june to 31 august" as "june 1 to august 31"."""
    for shape in (("ORDINAL", "MONTH"), ("ORDINAL", "IN", "MONTH")):
        size = len(shape)
        if line.has(i, *shape, "TO", *shape):
            first, last = line[i : i + size], line[i + size + 1 : i + 2 * size + 1]
            line[i : i + 2 * size + 1] = [first[-1], first[0], line[i + size], last[-1], last[0]]


def _link(line: Line, i: int) -> None:
    """Tell the "and" within a list from the one between clauses."""
    word = line[i]
    if word.kind in ("WEEKDAY", "MONTH") and line.has(i + 1, word.kind):
        line.insert(i + 1, replace(line[i + 1], kind="AND", text=","))
    if word.kind != "AND":
        return
    if word.text == "," and line.at(i + 1).text in ("and", "&", "or"):
        del line[i]
        word = line[i]
    left, right = line.at(i - 1), line.at(i + 1)
    in_list = left.kind == right.kind and left.kind in _LISTED
    if word.text == "or" and not (in_list and any(earlier.kind == "IF" for earlier in line[:i])):
        raise word.refused("offers a choice", 'Write "and" to run on both.')
    if word.text == "/" and not (in_list and left.kind in ("WEEKDAY", "MONTH", "CLOCK")):
        raise word.refused("has a slash, which could mean several things", 'Write "june 5", or a list with commas.')
    if not in_list and not line.has(i - 2, "AMOUNT", "UNIT", "AND", "AMOUNT"):
        line[i] = word.recast("JOIN")
