"""What JSON, or Postgres's jsonb, would lose of a value that has a declared type. It is stored beside that JSON."""

import copy
import dataclasses
import json
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from numbers import Number
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from elements_cron.jobs.serializing.comparing import attributes_of

_MAY_HAVE_INSTANT = re.compile(r"\dT\d\d:\d\d")
_SCALARS = (str, int, float, type(None))


def parts_of(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The value and everything inside it, each with its path."""
    yield path, value
    for label, part in _children(value):
        if not isinstance(part, _SCALARS):
            yield from parts_of(part, f"{path}/{label}")


def zones_in(value: object, text: str) -> dict[str, str]:
    """The zone of each datetime in the value, by path. `text` is its JSON, which keeps only offsets."""
    if not _MAY_HAVE_INSTANT.search(text):
        return {}
    instants = ((path, part.tzinfo) for path, part in parts_of(value) if isinstance(part, datetime))
    return {path: zone.key for path, zone in instants if isinstance(zone, ZoneInfo) and zone.key}


def with_zones(value: Any, zones: Mapping[str, str] | None) -> Any:
    def restore(path: str, instant: datetime) -> datetime:
        return instant.astimezone(zone_named(zones[path])) if zones and path in zones else instant

    return _with_instants(value, "", restore) if zones else value


def zone_named(key: str) -> ZoneInfo:
    try:
        return ZoneInfo(key)
    except ZoneInfoNotFoundError:
        raise ValueError(f"This machine does not know the zone {key}. Update its tzdata.") from None


def key_orders(value: object, text: str) -> dict[str, list[str]]:
    """By path, the order of the keys of each object in `text` that jsonb would reorder.

    Empty if `value` has no dict.
    """
    if text.count("{") < 2 or not any(isinstance(part, Mapping) for _, part in parts_of(value)):
        return {}
    objects = ((path, list(part)) for path, part in parts_of(json.loads(text)) if path and isinstance(part, dict))
    return {path: keys for path, keys in objects if keys != sorted(keys, key=lambda key: (len(key.encode()), key))}


def in_key_order(text: str, orders: Mapping[str, list[str]]) -> str:
    if not orders:
        return text
    for path, part in list(parts_of(whole := json.loads(text))):
        for key in orders.get(path, ()):
            if key in part:
                part[key] = part.pop(key)
    return json.dumps(whole)


def lost_private_attribute(value: object, restore: Callable[[], object], *, undeclared: bool) -> str | None:
    """Names a private attribute that has been set. One whose default differs each time, like a lock, is passed over."""
    models = {path: part for path, part in parts_of(value) if _private(part, undeclared)}
    first, second = (dict(parts_of(restore())) for _ in range(2)) if models else ({}, {})
    for path, model in models.items():
        fresh, again = _private(first.get(path), undeclared), _private(second.get(path), undeclared)
        for name, held in _private(model, undeclared).items():
            if name not in fresh or (fresh[name] == again.get(name) and held != fresh[name]):
                return f"{type(model).__name__}.{name}"
    return None


def names_never_given(value: object) -> list[str]:
    """The names of the fields, at any depth, that have their default wherever they occur."""
    given: dict[str, bool] = {}
    for _, model in parts_of(value):
        for name, field in model.__pydantic_fields__.items() if isinstance(model, BaseModel) else ():
            is_given = name in model.model_fields_set or _was_changed(getattr(model, name), field)
            given[name] = given.get(name) or is_given
    return [name for name, is_given in given.items() if not is_given]


def _was_changed(value: Any, field: FieldInfo) -> bool:
    """Whether a field's default was changed in place, as by `append`, which pydantic does not count as setting it."""
    if field.default_factory is None:
        return bool(value != field.default)
    return bool(
        value.model_fields_set if isinstance(value, BaseModel) else isinstance(value, list | set | dict) and value
    )


class _Blocker(NamedTuple):
    """Takes a place in a set's table that the member with this hash would have had."""

    member_hash: int
    number: int

    def __hash__(self) -> int:
        return self.member_hash


def reorder_sets(value: object) -> None:
    """Changes the order of the value's sets, as another process's hashes would. Sets of numbers keep theirs."""
    for members in (part for _, part in parts_of(value) if isinstance(part, set) and len(part) > 1):
        first, tries = next(iter(members)), 0
        while next(iter(members)) is first and not isinstance(first, Number | UUID) and (tries := tries + 1) < 50:
            blockers = [_Blocker(hash(first), number) for number in range(10 * tries)]
            members.remove(first)
            members.update(blockers, [first])
            for each in blockers:
                members.remove(each)


def _private(model: object, undeclared: bool) -> dict[str, Any]:
    if not isinstance(model, BaseModel):
        return {}
    loose = {name: held for name, held in vars(model).items() if name[0] == "_" and not hasattr(type(model), name)}
    return (loose if undeclared else {}) | (model.__pydantic_private__ or {})


def _children(value: Any) -> list[tuple[object, Any]]:
    if isinstance(value, Mapping):
        return [pair for key, part in value.items() for pair in ((f"key {_label(key)}", key), (_label(key), part))]
    if isinstance(value, list | tuple | deque):
        return list(enumerate(value))
    if isinstance(value, set | frozenset):
        return [(_label(member), member) for member in value]
    is_record = isinstance(value, BaseModel) or (dataclasses.is_dataclass(value) and not isinstance(value, type))
    return list((attributes_of(value) or {}).items()) if is_record else []


def _label(key: object) -> str:
    return key.isoformat() if isinstance(key, datetime) else json.dumps(str(key))


def _with_instants(value: Any, path: str, restore: Callable[[str, datetime], datetime]) -> Any:
    if isinstance(value, datetime):
        return restore(path, value)
    if not (children := _children(value)):
        return value
    parts = [_with_instants(part, f"{path}/{label}", restore) for label, part in children]
    if isinstance(value, dict):
        rebuilt = copy.copy(value)
        rebuilt.clear()
        rebuilt.update(dict(zip(parts[::2], parts[1::2], strict=True)))
        return rebuilt
    if isinstance(value, list | tuple | deque | set | frozenset):
        return getattr(type(value), "_make", type(value))(parts)
    for (name, old), new in zip(children, parts, strict=True):
        if new is not old:
            object.__setattr__(value, str(name), new)  # It has just been loaded, and may be frozen.
    return value
