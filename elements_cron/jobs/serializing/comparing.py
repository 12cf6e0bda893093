"""Whether a value came back as it was sent. `==` can't say: it finds 1, 1.0 and True alike."""

import dataclasses
from collections import OrderedDict, deque
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from pydantic import BaseModel

_PLAIN = frozenset({str, int, float, bool, type(None)})
# Libraries hand out subclasses of these, such as asyncpg's UUID, where the app declares and expects the class itself.
_SUBCLASSED = frozenset({UUID, datetime, date, time, timedelta, Decimal})
_ABSENT = object()


class Difference(NamedTuple):
    """Names types and places, and no values, which may be secrets."""

    what: str
    path: tuple[object, ...] = ()

    def __str__(self) -> str:
        return f"at {'.'.join(f'{part!s:.40}' for part in self.path)}, {self.what}" if self.path else self.what


def change(sent: Any, back: Any) -> Difference | None:
    """The first place where `back` is not equal to `sent`, or is of another type."""
    kind = type(back)
    if sent is back or (kind in _PLAIN and type(sent) is kind and sent == back):
        return None
    if _class_of(sent) is not _class_of(back) and not (kind in _SUBCLASSED and isinstance(sent, kind)):
        return Difference(f"{type(sent).__name__} turns into {kind.__name__}")
    if isinstance(sent, list | tuple | deque) and len(sent) == len(back):
        return _first(zip(range(len(sent)), sent, back, strict=True))
    if isinstance(sent, Mapping):
        if isinstance(sent, OrderedDict) and list(sent) != list(back):
            return Difference("the keys of an OrderedDict change places")
        return _members_change("key", sent, back) or _first((key, sent[key], back[key]) for key in sent)
    if isinstance(sent, set | frozenset):
        return _members_change("member", sent, back)
    if (attributes := attributes_of(sent)) is not None:
        return change(attributes, attributes_of(back))
    return None if equal(sent, back) else Difference(f"the {kind.__name__} turns into a different one")


def equal(one: Any, other: Any) -> bool:
    # Python finds a time in a clock change's hour unequal to itself in any other zone.
    if one != other and isinstance(one, datetime) and isinstance(other, datetime) and one.tzinfo and other.tzinfo:
        return one.astimezone(UTC) == other.astimezone(UTC)
    return bool(one == other)


def attributes_of(value: Any) -> dict[str, Any] | None:
    """What a model, a dataclass or an object with no `==` of its own consists of."""
    if isinstance(value, BaseModel):
        return {name: getattr(value, name) for name in value.__pydantic_fields__} | (value.__pydantic_extra__ or {})
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.compare}
    kind: Any = type(value)
    return getattr(value, "__dict__", None) if kind.__eq__ is object.__eq__ else None


def _class_of(value: object) -> type:
    return (isinstance(value, BaseModel) and value.__pydantic_generic_metadata__["origin"]) or type(value)


def _first(parts: Iterable[tuple[object, Any, Any]]) -> Difference | None:
    for place, sent, back in parts:
        if found := change(sent, back):
            return Difference(found.what, (place, *found.path))
    return None


def _members_change(noun: str, sent: Iterable[Any], back: Iterable[Any]) -> Difference | None:
    unmatched = {member: member for member in back}
    for member in sent:
        if (match := unmatched.pop(member, _ABSENT)) is _ABSENT or change(member, match):
            return Difference(f"a {noun} of type {type(member).__name__} is changed or lost")
    return Difference(f"a {noun} is added") if unmatched else None
