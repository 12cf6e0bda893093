"""A short digest of plain data, which is the same in every process."""

import asyncio
import dataclasses
import hashlib
import marshal
import re
from collections import deque
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import cached_property
from inspect import ismemberdescriptor
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from pathlib import PurePath
from typing import Any, TypeVar
from uuid import UUID
from zoneinfo import ZoneInfo

from asyncpg import Record
from pydantic import AnyUrl, BaseModel, NameEmail

from elements_cron.jobs.serializing.defaults import telling_defaults

T = TypeVar("T")

BETWEEN_PAUSES = 500
# Later versions of the format depend on which equal objects happen to be one object.
_MARSHAL_VERSION = 2
_DEEPEST = 50
_ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{6,16}\b")
_BY_TEXT: tuple[type, ...] = (UUID, date, time, timedelta, PurePath, AnyUrl, NameEmail, ZoneInfo, Fraction, range)
_BY_TEXT += (IPv4Address, IPv6Address, IPv4Network, IPv6Network)


def digest_of(value: object) -> str:
    """Values that are not plain data, such as sessions and clients, all have the same digest."""
    return hashlib.blake2b(_encoded(value, frozenset()), digest_size=10).hexdigest()


def encoded(value: object) -> bytes:
    """What its digest is taken of. Text, times and UUIDs stand in it as UTF-8."""
    return _encoded(value, frozenset())


async def digest_of_many(values: Sequence[object]) -> tuple[str, list[int]]:
    """A digest that is the same in any order, and the order itself: the indexes, sorted by the values' digests."""
    digests = []
    for number, value in enumerate(values, 1):
        digests.append(digest_of(value))
        if number % BETWEEN_PAUSES == 0:
            await asyncio.sleep(0)  # The worker's other jobs go on meanwhile.
    return digest_of(sorted(digests)), sorted(range(len(digests)), key=digests.__getitem__)


def rearranged(answers: list[T], old_ranks: Sequence[int] | None, new_ranks: Sequence[int]) -> list[T]:
    """Puts answers that were saved for the values in their old order into their new order."""
    if not old_ranks:
        return answers
    return [answers[old] for _, old in sorted(zip(new_ranks, old_ranks, strict=True))]


def _encoded(value: Any, outer: frozenset[int]) -> bytes:
    """`outer` has the ids of the values around it, since data may refer to itself."""
    try:  # All at once, if it has only built-in types. Sets are written sorted.
        return marshal.dumps(value, _MARSHAL_VERSION)
    except ValueError:
        if id(value) in outer or len(outer) > _DEEPEST:
            return b""
    inside = outer | {id(value)}
    if isinstance(value, list | tuple | deque):
        parts = [_encoded(part, inside) for part in value]
    elif isinstance(value, set | frozenset):
        parts = sorted(_encoded(part, inside) for part in value)
    elif (fields := _fields_of(value)) is not None:
        parts = sorted(_encoded(key, inside) + _encoded(part, inside) for key, part in fields.items())
    else:
        return marshal.dumps(_scalar(value), _MARSHAL_VERSION)
    return b"(%b)" % b"".join(parts)


def _fields_of(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, BaseModel):
        return {name: getattr(value, name) for name in {*value.model_fields_set, *telling_defaults(value)}}
    if dataclasses.is_dataclass(value) and not isinstance(value, type) and not hasattr(value, "_sa_instance_state"):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.compare}
    if isinstance(value, dict | Record):
        return dict(value.items())
    if hasattr(type(value), "_asdict"):  # SQLAlchemy's Row.
        return dict(value._asdict())
    if not _is_value(value) or _scalar(value) is not None:
        return None
    if isinstance(value, Mapping):
        return value
    kind: Any = type(value)
    if (attributes := getattr(kind, "__attrs_attrs__", None)) is not None:
        return {each.name: getattr(value, each.name, None) for each in attributes if each.eq}
    # A repr comes first, since attributes may hold caches that differ between processes.
    if kind.__repr__ is not object.__repr__ and not _ADDRESS.search(shown := repr(value)):
        return {"repr": shown}
    names = [*getattr(value, "__dict__", ()), *_slots_of(kind)]
    return {name: getattr(value, name, None) for name in names if not _is_cached(kind, name)}


def _is_value(value: object) -> bool:
    """An object with an `==` of its own stands for its contents, as an id or a sum of money does."""
    kind: Any = type(value)
    return kind.__eq__ is not object.__eq__ and not callable(value) and not hasattr(kind, "assert_called")


def _slots_of(kind: type) -> list[str]:
    return [name for base in kind.__mro__ for name, member in vars(base).items() if ismemberdescriptor(member)]


def _is_cached(kind: type, name: str) -> bool:
    return isinstance(getattr(kind, name, None), cached_property)


def _scalar(value: Any) -> str | None:
    if state := getattr(value, "__dict__", {}).get("_sa_instance_state"):  # An ORM's row goes by its primary key.
        return str(state.identity)
    if hasattr(type(value), "_meta") and hasattr(type(value), "pk"):  # Django's.
        return str(value.pk)
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, datetime):  # Always of one length, which is encoded too.
        return (value if value.utcoffset() is None else value.astimezone(UTC)).isoformat(timespec="microseconds")
    if isinstance(value, Decimal):
        return str(value.normalize())
    return str(value) if isinstance(value, (*_BY_TEXT, str, int, float)) else None
