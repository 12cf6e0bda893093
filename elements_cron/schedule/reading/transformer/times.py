"""The rules for times of day and places on the dial."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...values.units import DAILY, HOUR, MINUTE
from ..clauses import Clause, Face, Offsets
from ..syntax.grammar import vocabulary
from ..syntax.slips import slip_at
from ..syntax.words import Word
from .numbers import number_of, whole_number


class WhichTimes:
    def times(self, clause: Clause, children: list[Any]) -> list[Clause]:
        faces = [child for child in children if isinstance(child, Face)]
        marks, direction, _ = _offsets_in([child for child in children if isinstance(child, Word)])
        past = direction * sum(number * (unit or MINUTE) for number, unit in marks)
        first, last = clause.words[0], clause.words[-1]
        has_part = first.follows("DAY_PART", "EVERY_PART", "WEEKNIGHT") or last.precedes("DAY_PART")
        if len(clause.find("NUMBER", "AND", "SLASH")) == len(clause.words) == 2 * len(faces) - 1 and not has_part:
            raise first.unexplained()
        return [replace(clause, value=[face._replace(past=past) for face in faces] if past else faces)]

    def daily_times(self, clause: Clause, children: list[Any]) -> list[Clause]:
        every, *words = clause.words
        faces = [child for child in children if isinstance(child, Face)]
        if not (faces[0].meridiem or faces[0].part or clause.find("OCLOCK")):
            repair = f'Write "every day at {words[0].text}", or give an interval its units: "every 1h 30m".'
            raise words[0].refused("could be a time of day or an interval", repair)
        return [Clause("frequency", [every], DAILY), Clause("times", words, faces)]

    def window(self, clause: Clause, children: list[Any]) -> list[Clause]:
        return [replace(clause, value=[child for child in children if isinstance(child, Face)])]

    start_time = window

    def part(self, clause: Clause, _: list[Any]) -> list[Clause]:
        return [replace(clause, value=_part_of_day(clause.words[0]))]

    def face(self, clause: Clause, _: list[Any]) -> Face:
        first, *rest = clause.words
        if first.is_a("DIGITAL"):
            # The last two digits of "930am" are its minutes.
            hour, minute, second, *_ = map(int, [*re.split("[:.]|(?<=[0-9])(?=[0-9]{2}$)", first.text), "0"])
            face = Face(first, hour, minute, second, has_colon=True, padded=first.text.startswith("0"))
        elif not first.is_a("NUMBER"):
            face, rest = Face(first, 12), [first, *rest]
        elif re.fullmatch(r"[0-9.]{3,}|\..", first.text):
            raise first.refused("has no such time", 'Write it with a colon, as in "9:30am" or "17:00".')
        else:
            face = Face(first, whole_number(first))
        for word in rest:
            if word.is_a("DAY_PART"):
                face = face._replace(part=_part_of_day(word))
            elif word.is_a("NUMBER"):
                face = face._replace(minute=whole_number(word))
            elif word.is_a("MERIDIEM") and face.meridiem:
                raise word.refused("says am or pm twice", "Keep one.")
            elif not word.is_a("OCLOCK"):
                is_pm = word.is_a("NOON") or word.text.startswith("p")
                face = face._replace(meridiem="pm" if is_pm else "am")
        if face.meridiem and face.hour > 12 and (slip := slip_at(first.phrase, first.column)):
            raise slip
        return face

    def offsets(self, clause: Clause, _: list[Any]) -> list[Clause]:
        if any(number_of(word) < 2 for word in clause.find("NTH")):
            raise clause.refused("could count minutes from 0 or from 1", 'Write "at minute 0" or "at minute 59", say.')
        return [replace(clause, value=_offsets_in(clause.words))]


def _part_of_day(word: Word) -> str:
    return word.text.split()[-1].removesuffix("s").removesuffix("ly")


def _offsets_in(words: Sequence[Word]) -> Offsets:
    """Read places on the dial. A unit goes for the numbers after it ("minute 5"), or else before it ("5 minutes")."""
    marks: list[tuple[int, int | None]] = []
    unit, direction, dial, is_range = None, 0, None, False
    for index, word in enumerate(words):
        rest = words[index + 1 :]
        if word.is_a("ON_THE_HOUR"):
            numbers = [0] * ("the half" not in word.text) + [30] * ("half" in word.text)
            of_minute = "MINUTE" in vocabulary().terminals[word.text.split()[-1]]
            return Offsets([(each, None) for each in numbers], 1, MINUTE if of_minute else HOUR)
        if word.is_a("UNIT") and direction:
            if not word.is_a("HOUR", "MINUTE") or word.text == "m":
                raise word.refused("counts from something other than the hour", 'Write "10 past the hour", say.')
            dial = HOUR if word.is_a("HOUR") else MINUTE
        elif word.is_a("DIAL"):
            unit = MINUTE if word.is_a("MINUTE") else 1
            marks = marks if rest and rest[0].is_a("NUMBER") else [(number, unit) for number, _ in marks]
        elif word.is_a("QUARTER_HOUR"):
            marks.append((15, MINUTE))
        elif word.is_a("FRACTION_PAST"):
            marks.append((30 if "half" in word.text else 15, None))
            direction = 1 if word.text.endswith(("past", "after")) else -1
        elif word.is_a("NUMBER", "NTH", "A", "MARK"):
            last, unit = (int(word.text[1:]), None) if word.is_a("MARK") else (whole_number(word), unit)
            first, is_range = marks[-1][0] if is_range else last, False
            if not first <= last < 60:
                raise word.refused("has no such minute or second", "Give numbers from 0 to 59, and ranges rising.")
            marks += [(each, unit) for each in range(first, last + 1)]
        elif word.is_a("TO") and any(each.is_a("NUMBER", "NTH", "MARK") for each in rest):
            is_range = True
        elif word.is_a("AFTER", "BEFORE", "TO"):
            direction = 1 if word.is_a("AFTER") else -1
    return Offsets(marks, direction, dial)
