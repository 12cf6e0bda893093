"""Finds the lines of RFC 5545 that say when, in a whole event or standing alone. icalendar takes them apart."""

import re
from collections.abc import Iterable, Iterator
from inspect import cleandoc
from typing import NamedTuple
from zoneinfo import ZoneInfo

from icalendar import TypesFactory
from icalendar.parser import Contentline, Contentlines
from icalendar.timezone.windows_to_olson import WINDOWS_TO_OLSON

from ..errors import check_length, refusal
from ..zones import zone_in_phrase

_TIMING = ("DTSTART", "RRULE", "RDATE", "EXDATE")
# Longer than a description may be, since an event repeats the zone for each exception.
_MAX_TIMING_LENGTH = 12_000
# These change an event's runs, so they can't be passed over as its title is.
_UNREAD = re.compile(r"(EXRULE|RECURRENCE-ID)\b|STATUS:CANCELLED", re.I)
# Outside an event, a space may stand for a line break, and the rule may lack its name.
_SPACE_BEFORE_LINE = re.compile(rf"(?<!\s)\s+(?=(?:{'|'.join(_TIMING)}|EXRULE|DTEND|DURATION)[;:])", re.I)
_NAMELESS_RULE = re.compile(r"(?:^\s*|(?<![;:\s])\s+)(?=(?:[A-Z]+=[^\s;]*;\s*)*FREQ=)", re.I)
_LAST_WORDS_ZONE = re.compile(r"(?<=\s)in\s+(\S+)\s*$", re.I)
_WINDOWS_ZONES = {name.lower(): key for name, key in WINDOWS_TO_OLSON.items()}


class ContentLine(NamedTuple):
    name: str
    zone: ZoneInfo | None
    value: str


class Event(NamedTuple):
    text: str  # what an error quotes, which leaves out the rest of a whole event
    lines: list[ContentLine]
    zone: ZoneInfo | None  # from a closing "in Europe/Berlin"


def read_event(text: str) -> Event:
    zone = None
    if re.match(r"\s*BEGIN:", text, re.I):
        # cleandoc takes off the indentation of source code. It would turn the tab of a folded line into several spaces.
        lines = _timing(_in_the_event(_unfolded(cleandoc(text.replace("\n\t", "\n ")))))
        check_length(text := "\n".join(lines), _MAX_TIMING_LENGTH)
    else:
        closing = _LAST_WORDS_ZONE.search(text)
        zone = zone_in_phrase(closing[1], text, closing.start(1)) if closing else None
        named = _NAMELESS_RULE.sub("\nRRULE:", text[: closing.start()] if closing else text, count=1)
        lines = _timing(_unfolded(_SPACE_BEFORE_LINE.sub("\n", named).strip()))
    return Event(text, [_taken_apart(line, text) for line in lines], zone)


def _unfolded(text: str) -> list[str]:
    lines = Contentlines.from_ical(text)  # type: ignore[no-untyped-call]
    return [line.strip() for line in lines if line.strip()]


def _in_the_event(lines: list[str]) -> Iterator[str]:
    """Leave out the calendar around an event, and the zones and alarms, which have a DTSTART or times of their own."""
    if [line.upper() for line in lines].count("BEGIN:VEVENT") != 1:
        raise refusal(lines[0], 0, "doesn't hold exactly one VEVENT", "Give one event for each schedule.")
    inside: list[str] = []
    for line in lines:
        name, _, component = line.upper().partition(":")
        if name == "BEGIN":
            inside.append(component)
        elif name == "END" and inside[-1:] == [component]:
            inside.pop()
        elif inside[-1:] == ["VEVENT"]:
            yield line
    if inside:
        raise refusal(lines[0], 0, "is cut short", f'Give all of it, with its "END:{inside[-1]}".')


def _timing(lines: Iterable[str]) -> list[str]:
    found = []
    for line in lines:
        name = re.split("[;:]", line.upper())[0].strip()
        if name in _TIMING:
            found.append(line)
        elif _UNREAD.match(line) or not (name.startswith("X-") or name in TypesFactory.types_map):
            repair = "Leave it out. Runs are read from DTSTART, one RRULE, and any RDATE and EXDATE."
            raise refusal(line[:80], 0, "is a line that isn't read", repair)
    return found


def _taken_apart(line: str, text: str) -> ContentLine:
    column = max(0, text.find(line[:20]))
    try:
        name, parameters, value = Contentline(line).parts()  # type: ignore[no-untyped-call]
    except ValueError:
        repair = 'Write it like "DTSTART;TZID=Europe/Berlin:20270301T090000".'
        raise refusal(text, column, "has a line that isn't read", repair) from None
    zone = None
    if "TZID" in parameters:
        key = " ".join(str(parameters["TZID"]).split())
        zone = zone_in_phrase(_WINDOWS_ZONES.get(key.lower(), key), text, column)
    return ContentLine(name.upper(), zone, "".join(part.strip() for part in re.split("([;,=])", value.upper())))
