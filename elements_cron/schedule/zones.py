"""Time zones by name. Their rules come from the tzdata package, so that replicas on different images agree."""

import re
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib import resources
from itertools import accumulate
from operator import add
from zoneinfo import ZoneInfo

from .describing.wording import quoted_choices
from .errors import ScheduleError, check_length, refusal

_UTC_NAMES = {"utc", "gmt", "etc/utc", "etc/gmt", "z", "zulu", "universal"}
_ABBREVIATIONS = {
    "America/New_York": "est edt et eastern est5edt",
    "America/Chicago": "cst cdt ct central cst6cdt",
    "America/Denver": "mst mdt mt mountain mst7mdt",
    "America/Phoenix": "mst",
    "America/Los_Angeles": "pst pdt pt pacific pst8pdt",
    "America/Anchorage": "akst akdt",
    "America/Halifax": "ast adt",
    "America/Sao_Paulo": "brt",
    "Pacific/Honolulu": "hst",
    "Europe/London": "bst gb uk",
    "Europe/Lisbon": "wet",
    "Europe/Berlin": "cet cest met",
    "Europe/Athens": "eet eest",
    "Europe/Moscow": "msk",
    "Africa/Johannesburg": "sast",
    "Asia/Kolkata": "ist india",
    "Europe/Dublin": "ist",
    "Asia/Jerusalem": "ist",
    "Asia/Shanghai": "cst prc",
    "Asia/Singapore": "sgt",
    "Asia/Hong_Kong": "hkt",
    "Asia/Tokyo": "jst",
    "Asia/Seoul": "kst rok",
    "Australia/Sydney": "aest aedt",
    "Australia/Perth": "awst",
    "Pacific/Auckland": "nzst nzdt nz",
}
_OFFSET = re.compile(r"(?:utc|gmt)?([+-])([0-9]{1,2}?):?([0-9]{2})?")


class _PackagedZone(ZoneInfo):
    def __reduce__(self) -> tuple[object, ...]:
        return packaged_zone, (self.key,)


@cache
def packaged_zone(key: str) -> ZoneInfo:
    with resources.files("tzdata").joinpath("zoneinfo", *key.split("/")).open("rb") as file:
        return _PackagedZone.from_file(file, key)


@cache
def _shown_zone(key: str) -> ZoneInfo:
    """Return `ZoneInfo(key)`, which equals a user's own, unless the host's file for it disagrees with tzdata."""
    usual, packaged = ZoneInfo(key), packaged_zone(key)
    weeks = list(accumulate([timedelta(weeks=1)] * 52 * 12, add, initial=datetime(2024, 1, 1, tzinfo=UTC)))
    return usual if list(map(usual.utcoffset, weeks)) == list(map(packaged.utcoffset, weeks)) else packaged


def load_zone(name: str) -> ZoneInfo:
    """Return the zone with this IANA name, in any case."""
    if not isinstance(name, str):
        raise ScheduleError(f'A time zone is a name, not {name!r}. Write one such as "Europe/Berlin".')
    check_length(name)
    return zone_in_phrase(name.strip(), name, 0)


def zone_in_phrase(name: str, phrase: str, column: int) -> ZoneInfo:
    name = name.lower()
    if name in _UTC_NAMES:
        return ZoneInfo("UTC")
    if name in _names():
        return _shown_zone(_names()[name])
    if meant := _abbreviated_as(name):
        cause = "abbreviates a time zone, which is ambiguous about the place or its summer time"
        raise refusal(phrase, column, cause, f"Write {quoted_choices(meant)}.")
    if _OFFSET.fullmatch(name):
        raise offset_refusal(name, phrase, column)
    near = _in_city(name) or _spelt_like(name)
    repair = f"Did you mean {quoted_choices(near)}?" if near else 'Write an IANA name such as "Europe/Berlin".'
    raise refusal(phrase, column, "names no known time zone", repair)


def offset_refusal(text: str, phrase: str, column: int) -> ScheduleError:
    offset, fixed = _OFFSET.fullmatch(text), None
    if offset and offset[3] in (None, "00"):
        fixed = _names().get(f"etc/gmt{'-' if offset[1] == '+' else '+'}{int(offset[2])}")
    repair = 'Name the place, such as "Europe/Berlin"'
    repair += f', or write "{fixed}" (its sign is reversed) for that fixed offset.' if fixed else "."
    return refusal(phrase, column, "gives an offset in place of a time zone", repair)


def resembles_zone(name: str) -> bool:
    name = name.lower()
    if name in _UTC_NAMES or "/" in name or _OFFSET.fullmatch(name):
        return True
    return bool(name in _names() or _abbreviated_as(name) or _in_city(name))


def _abbreviated_as(name: str) -> list[str]:
    return [zone for zone, abbreviations in _ABBREVIATIONS.items() if name in abbreviations.split()]


def _in_city(name: str) -> list[str]:
    ending = "/" + name.rpartition("/")[2].replace(" ", "_")
    return [zone for lowered, zone in _names().items() if lowered.endswith(ending)]


def _spelt_like(name: str) -> list[str]:
    from difflib import get_close_matches

    # "America/New York" is cut at its space.
    longer = [lowered for lowered in _names() if lowered.startswith(f"{name}_")]
    return [_names()[match] for match in longer or get_close_matches(name, _names(), 2, 0.8)]


@cache
def _names() -> dict[str, str]:
    # tzdata's list is the same on every replica; the host's has entries such as "localtime".
    names = resources.files("tzdata").joinpath("zones").read_text(encoding="ascii").split()
    return {name.lower(): name for name in names if not name.isupper() and name != "Factory"}
