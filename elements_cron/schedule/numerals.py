"""What a number is: an amount, a time, a minute of the hour, a day of the month. Steps of `roles`."""

from dataclasses import replace
from fractions import Fraction

from .scanner import checked_date
from .units import WORKING_WEEK
from .vocabulary import A_DAY, A_MINUTE, A_MONTH, A_SECOND
from .wording import ordinal
from .words import Clock, Line, Mark, Word

_DIAL_UNITS = (A_MINUTE, A_SECOND)
# Nobody counts further back than this, and few ranges to the month's end start so early.
_FURTHEST_BACK = 7


def fold_compound(line: Line, i: int) -> None:
    """Join "twenty five", "twenty first" and "seven thirty"."""
    first, second = line[i], line.at(i + 1)
    if first.kind != "NUMBER" or not first.text.isalpha() or not second.text.isalpha():
        return
    if first.value >= 20 and second.text == "second":
        if not line.has(i - 1, "EVERY") or line.has(i + 2, "UNIT") or line.at(i + 2).text == "of":
            line[i : i + 2] = [first.recast("ORDINAL", first.value + 2)]
        elif first.value == 20:
            raise first.refused(
                "could be an interval or a day of the month", 'Write "every 20 seconds" or "on the 22nd".'
            )
    elif first.value >= 20 and second.kind in ("NUMBER", "ORDINAL") and 0 < second.value < 10:
        line[i : i + 2] = [first.recast(second.kind, first.value + second.value)]
    elif first.value <= 12 and second.kind == "NUMBER" and second.value >= 10:
        fold_compound(line, i + 1)
        if line.has(i + 1, "NUMBER") and not line.has(i + 2, "UNIT|PAST") and not line.has(i - 1, "MONTH"):
            line[i : i + 2] = [first.recast("CLOCK", Clock(first.value, line[i + 1].value))]


def fold_fraction(line: Line, i: int) -> None:
    """Read "an hour", "half an hour", "two and a half hours" and "3 times a day"."""
    word = line[i]
    if line.has(i, "NUMBER", "TIMES"):
        line[i : i + 2] = [word.recast("COUNT")]
    elif line.has(i - 1, "COUNT") and (word.kind == "A" or word.text == "/"):
        line[i] = word.recast("EVERY")
    elif line.has(i, "NUMBER", "AND_A_HALF"):
        line[i : i + 2] = [word.recast("NUMBER", word.value + Fraction(1, 2))]
    elif line.has(i, "A", "UNIT"):
        line[i] = word.recast("NUMBER", 1)
    elif line.has(i, "HALF", "A", "UNIT") or line.has(i, "A", "HALF", "UNIT"):
        line[i : i + 2] = [word.recast("NUMBER", Fraction(1, 2))]
    elif line.has(i, "HALF", "UNIT"):
        line[i] = word.recast("NUMBER", Fraction(1, 2))


def settle_second(line: Line, i: int) -> None:
    """Tell the unit "second" from the ordinal."""
    word, following = line[i], line.at(i + 1)
    if word.text != "second" or line.has(i - 1, "NUMBER|OTHER") or following.kind in ("NUMBER", "MARK"):
        return
    if line.has(i - 1, "ORDINAL"):
        return
    if line.has(i - 1, "EVERY"):
        if following.text == "of" or following.kind == "MONTH":
            raise word.refused(
                "could mean each second or the 2nd", 'Write "every second in ..." or "on the 2nd of ...".'
            )
        if not (line.has(i + 1, "WEEKDAY|UNIT|ORDINAL|PART") or line.has(i + 1, "AND|TO", "ORDINAL")):
            return
    elif line.has(i - 1, "PAST") or (line.has(i - 1, "IN") and following.kind != "WEEKDAY"):
        return
    line[i] = word.recast("ORDINAL", 2)


def fold_clock(line: Line, i: int) -> None:
    """Join "9 pm", "9 o'clock" and "12 noon"."""
    while line.has(i, "NUMBER|CLOCK"):
        word, following = line[i], line.at(i + 1)
        is_noon = following.kind == "CLOCK" and following.text.isalpha() and following.value.meridiem
        if is_noon and word.text in ("12", "12:00", "twelve") and not _follows_day_label(line, i):
            clock = following.value
        elif following.kind == "OCLOCK":
            clock = _as_clock(word).value
        elif following.kind == "MERIDIEM" and not _as_clock(word).value.meridiem:
            clock = _as_clock(word).value._replace(meridiem=following.value)
        else:
            return
        line[i : i + 2] = [word.recast("CLOCK", clock)]


def fold_date(line: Line, i: int) -> None:
    """Join "february 8, 2027" and "8th of february 2027"."""
    day = "NUMBER|ORDINAL"
    for shape in (("MONTH", day), (day, "MONTH"), (day, "IN", "MONTH")):
        end = i + len(shape) + (line.at(i + len(shape)).text == ",")
        year = line.at(end)
        if line.has(i, *shape) and year.kind == "NUMBER" and len(year.text) == 4 and year.text.isdigit():
            first, last = line[i], line[i + len(shape) - 1]
            month, number = (first, last) if first.kind == "MONTH" else (last, first)
            value = checked_date(year.value, month.value, _whole(number), phrase=first.phrase, column=first.column)
            line[i : end + 1] = [first.recast("DATE", value)]


def count_back(line: Line, i: int) -> None:
    """Tell "2nd to last" from the range "20th to the last"."""
    word = line[i]
    if word.kind != "ORDINAL" or word.value < 2:
        return
    linked = line.has(i + 1, "TO|FROM")
    last = line.at(i + 1 + linked)
    if last.kind != "ORDINAL" or last.value != -1:
        return
    if line.has(i + 1, "TO"):
        near_end = word.value <= _FURTHEST_BACK
        says_range = last.after_the or line[i + 1].text not in ("to", "-") or last.text == "end"
        if line.has(i - 1, "FROM") and (says_range or not near_end):
            return
        if not near_end and (says_range or line[i + 1].text == "-"):
            return
        if says_range or not near_end or line.has(i - 1, "FROM"):
            raise word.refused(
                "could be a range or count back from the end",
                f'Write "from the {ordinal(word.value)} to the last" or "the {ordinal(word.value)} last".',
            )
    elif last.after_the and not linked:
        return
    line[i : i + 2 + linked] = [word.recast("ORDINAL", -word.value)]


def first_few(line: Line, i: int) -> None:
    """Read "first 3 days" as "1st to 3rd day"."""
    word, count = line[i], line.at(i + 1)
    counts_days = line.has(i + 2, "WEEKDAY") or line.at(i + 2).value == A_DAY
    if word.text in ("first", "last", "final") and count.kind == "NUMBER" and counts_days:
        first, last = sorted((word.value, word.value * _whole(count)))
        line[i : i + 2] = [replace(word, value=first), word.recast("TO"), replace(word, value=last)]


def place_numbers(line: Line, i: int) -> None:
    """Give a list of numbers its role, from the words on either side of it."""
    kind = line[i].kind
    if kind not in ("NUMBER", "ORDINAL"):
        return
    end = i + 1
    while line.has(end, "AND|TO", kind):
        end += 2
    before, after = line.at(i - 1), line.at(end)
    on_dial = after.kind == "UNIT" and after.value in _DIAL_UNITS
    unit = after.value.size if on_dial else None
    side = end + on_dial
    if kind == "ORDINAL":
        # "the first minute" may be minute 0.
        if on_dial and before.kind in ("AT", "ON") and all(word.value > 1 for word in line[i:end:2]):
            _place_marks(line, i, end, unit)
            del line[end]
        elif line.has(end, "AND|TO", "NUMBER") and not line.has(end + 2, "UNIT|PAST|PART|TO"):
            line[end + 1] = _as_ordinal(line[end + 1])
    elif _is_label(line, i - 1) and before.value in _DIAL_UNITS:
        _place_marks(line, i, end, before.value.size)
        del line[i - 1]
    elif before.kind != "EVERY" and not _follows_day_label(line, i) and _ends_marks(line, i, side, on_dial):
        _place_marks(line, i, end, unit)
        if line.has(side, "TO"):
            line[side] = line[side].recast("BEFORE")
        del line[end:side]
    elif after.kind == "UNIT" and end == i + 1 and not _follows_day_label(line, i):
        line[i] = line[i].recast("AMOUNT")
    elif line.has(i - 2, "MARK", "AND|TO") and not line.has(end, "PART") and not line.has(end, "TO", "CLOCK"):
        _place_marks(line, i, end, line[i - 2].value.unit)
    elif _are_days(line, i, end):
        end -= 2 * (end > i + 1 and after.kind in ("UNIT", "PART", "PAST", "BEFORE"))
        line[i:end:2] = map(_as_ordinal, line[i:end:2])
        if _is_label(line, i - 1):
            line[i:end:2] = [replace(word, text=f"day {word.text}") for word in line[i:end:2]]
            del line[i - 1]
    elif before.kind == "EVERY":
        raise line[i].refused("needs one number and a unit", _interval_repair(line, i, end))
    elif _are_times(line, i, end):
        line[i:end:2] = map(_as_clock, line[i:end:2])
    else:
        repair = 'Add a unit ("5 minutes"), or write it as a time ("at 5pm") or a day ("on the 5th").'
        raise line[i].refused("doesn't say what this number is", repair)


def _interval_repair(line: Line, i: int, end: int) -> str:
    number, after = line[i], line.at(end)
    if end > i + 1:
        return 'Give one number, without commas, as in "every 1000 seconds" or "every 1.5 hours".'
    if after.kind != "WEEKDAY":
        return f'Write "every {number.value} minutes", say.'
    if after.value == WORKING_WEEK:
        return 'Name the days, as in "every mon, wed and fri".'
    return f'Write "every {number.value} weeks on {after.text}".'


def _ends_marks(line: Line, i: int, side: int, on_dial: bool) -> bool:
    if line.has(side, "PAST|BEFORE") or line.has(side, "TO", "UNIT"):
        return True
    return on_dial and (line.has(i - 1, "AT") or line.has(side, "TO", "CLOCK|NUMBER"))


def _are_days(line: Line, i: int, end: int) -> bool:
    if _follows_day_label(line, i) or line.has(i - 1, "ON") or line[i].after_the:
        return True
    month = end + line.has(end, "IN")
    month += month > end and line.has(month, "EVERY")
    names_month = line.has(month, "MONTH") or (month > end and line.at(month).value == A_MONTH)
    could_be_time = line.has(i - 1, "AT|PAST|BEFORE") or line.has(i - 2, "CLOCK", "AND|TO")
    if names_month and line.at(end).text != "in" and not line.has(month + 1, "NUMBER|ORDINAL"):
        if could_be_time and line.at(i - 1).text != ",":
            raise line[i].refused("could be an hour or a day of the month", 'Write "at 17:00" or "on the 17th", say.')
        return True
    return line.has(i - 2, "ORDINAL", "TO") or (names_month and not could_be_time and line.at(end).text != "in")


def _are_times(line: Line, i: int, end: int) -> bool:
    return (
        line.has(i - 1, "AT|PART|FROM|STARTING|PAST|BEFORE")
        or line.has(i - 2, "CLOCK", "AND|TO")
        or line.has(end, "AND|TO", "CLOCK")
        or line.has(end, "PART")
        or (line.has(i + 1, "TO") and not line.has(end, "UNIT"))
    )


def _is_label(line: Line, i: int) -> bool:
    """Tell whether a unit names the number after it, as in "minute 5", rather than ending a period."""
    return line.has(i, "UNIT") and not line.has(i - 1, "EVERY|OTHER|AMOUNT|NUMBER|ORDINAL|PAST|BEFORE|IN")


def _follows_day_label(line: Line, i: int) -> bool:
    return line.has(i - 1, "MONTH") or (_is_label(line, i - 1) and line[i - 1].value == A_DAY)


def _place_marks(line: Line, start: int, end: int, unit: int | None) -> None:
    line[start:end:2] = [word.recast("MARK", Mark(_whole(word), unit)) for word in line[start:end:2]]


def _as_ordinal(word: Word) -> Word:
    return word.recast("ORDINAL", _whole(word))


def _as_clock(word: Word) -> Word:
    if word.kind == "CLOCK":
        return word
    if word.text[0].isdigit() and not (word.text.isdigit() and len(word.text) <= 2):
        raise word.refused("has no such time", 'Write it with a colon, as in "9:30am" or "17:00".')
    return word.recast("CLOCK", Clock(_whole(word)))


def _whole(word: Word) -> int:
    if not isinstance(word.value, int):
        raise word.refused("has a fraction where it needs a whole number", "Write a whole number.")
    return word.value
