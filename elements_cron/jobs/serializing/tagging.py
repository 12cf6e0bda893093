"""A value with no declared type, as JSON that names the types which JSON lacks."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from asyncpg import Record
from pydantic import BaseModel, Secret, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

from elements_cron.jobs.serializing.hints import zone_named

HOLDS_A_SECRET = "it holds a secret, which JSON would turn into asterisks. Read secrets outside steps."

_TAG = "$"


def _instant(text: str, zone: str | None) -> datetime:
    return datetime.fromisoformat(text).astimezone(zone_named(zone)) if zone else datetime.fromisoformat(text)


def _zone_of(instant: datetime) -> str | None:
    return instant.tzinfo.key if isinstance(instant.tzinfo, ZoneInfo) else None


# For each type, its parts and the way back from them. A subclass comes before its base.
_TYPES: dict[type, tuple[Callable[[Any], Any], Callable[..., Any]]] = {
    Decimal: (lambda number: [str(number)], Decimal),
    UUID: (lambda uuid: [str(uuid)], UUID),
    datetime: (lambda instant: [instant.isoformat(), _zone_of(instant)], _instant),
    date: (lambda day: [day.isoformat()], date.fromisoformat),
    time: (lambda hour: [hour.isoformat()], time.fromisoformat),
    timedelta: (lambda length: [length.days, length.seconds, length.microseconds], timedelta),
    tuple: (list, lambda *parts: parts),
    set: (list, lambda *parts: set(parts)),
    frozenset: (list, lambda *parts: frozenset(parts)),
    dict: (lambda mapping: list(map(list, mapping.items())), lambda *pairs: dict(pairs)),
}
_MAKERS = {kind.__name__: make for kind, (_, make) in _TYPES.items()}


def is_plain_json(value: object) -> bool:
    if value is None or type(value) in (str, int, float, bool):
        return True
    with suppress(TypeError, ValueError, RecursionError):
        return bool(json.loads(json.dumps(value)) == value)
    return False


def tagged(value: Any) -> Any:
    """A model, a dataclass or a row becomes a dict, and any other type what pydantic makes of it."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Secret | SecretStr | SecretBytes):
        raise ValueError(HOLDS_A_SECRET)
    if isinstance(value, BaseModel):
        return tagged(value.model_dump(round_trip=True, by_alias=False, warnings=False))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return tagged({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
    if isinstance(value, Mapping | Record):
        value = dict(value.items())
        if _TAG not in value and all(type(key) is str for key in value):
            return {key: tagged(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(tagged, value))
    for kind, (parts_of, _) in _TYPES.items():
        if isinstance(value, kind):
            return {_TAG: [kind.__name__, *map(tagged, parts_of(value))]}
    return tagged(to_jsonable_python(value))


def untagged(data: Any) -> Any:
    if isinstance(data, list):
        return list(map(untagged, data))
    if not isinstance(data, dict):
        return data
    if _TAG not in data:
        return {key: untagged(part) for key, part in data.items()}
    kind, *parts = data[_TAG]
    return _MAKERS[kind](*map(untagged, parts))
