"""Fields and step results on their way through JSON."""

import dataclasses
import functools
import inspect
import json
import typing
from collections.abc import Awaitable, Callable, Coroutine
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, PydanticUserError, TypeAdapter

M = TypeVar("M", bound=BaseModel)

LARGEST = 1_000_000
_MASK = b'"**********"'
_ELSEWHERE = "Store the data elsewhere, and pass its id."


def dump_fields(job: BaseModel) -> str:
    """Refuses what the worker would not get back as it is."""
    name = type(job).__name__
    try:
        text = job.model_dump_json(round_trip=True, by_alias=False, warnings=False)
        if (size := len(text.encode())) <= LARGEST:
            restored = load_fields(type(job), text)
    except ValueError as error:
        raise ValueError(f"The fields of {name} don't survive JSON. Use types that do, like ids.\n{error}") from None
    if size > LARGEST:
        raise ValueError(f"The fields of {name} take {size:,} bytes, and the limit is 1 MB. {_ELSEWHERE}")
    if "\\u0000" in text.replace("\\\\", ""):
        raise ValueError(f"A field of {name} holds a NUL character, which Postgres can't store. Take it out.")
    for field in type(job).model_fields:
        if not _same(getattr(restored, field), getattr(job, field)):
            raise ValueError(
                f"The field {field!r} of {name} would not come back from JSON as it is. Give it an exact type "
                "that JSON can carry. For a secret, pass its id and look it up in run()."
            )
    return text


def _same(one: Any, other: Any) -> bool:
    """Equality, except that Python finds a time in a clock change's hour unequal to itself in any other zone."""
    if one == other:
        return True
    if isinstance(one, datetime) and isinstance(other, datetime):
        return bool(one.tzinfo and other.tzinfo) and one.astimezone(UTC) == other.astimezone(UTC)
    if type(one) is not type(other):
        return False
    if isinstance(one, BaseModel):
        return _same(dict(one), dict(other))
    if dataclasses.is_dataclass(one):
        return all(_same(getattr(one, part.name), getattr(other, part.name)) for part in dataclasses.fields(one))
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(_same(value, other[key]) for key, value in one.items())
    return isinstance(one, list | tuple) and len(one) == len(other) and all(map(_same, one, other))


def load_fields(job_class: type[M], text: str) -> M:
    # A field that a newer release added must not fail the job on an older worker.
    extra: Any = "allow" if job_class.model_config.get("extra") == "allow" else "ignore"
    return job_class.model_validate_json(text, extra=extra, by_alias=False, by_name=True)


class ResultCodec:
    """Restores a step's result by the function's return annotation. Raises `ValueError` where it can't."""

    def __init__(self, function: Callable[..., Any]) -> None:
        try:
            self._adapter = _adapter(_return_type(function))
        except (NameError, TypeError, PydanticUserError) as error:
            raise ValueError(f"its return annotation can't be read from JSON: {error}") from None

    def dump(self, result: object) -> str:
        text = self._adapter.dump_json((result,), round_trip=True, by_alias=False, warnings=False)[1:-1]
        if len(text) > LARGEST:
            raise ValueError(f"it takes {len(text):,} bytes, and the limit is 1 MB. {_ELSEWHERE}")
        json.loads(text, parse_constant=_refuse_constant)
        if _MASK in text and not _same(self.load(text.decode()), result):
            raise ValueError("it holds a secret, which JSON would turn into asterisks. Read secrets outside steps.")
        return text.decode()

    def load(self, text: str) -> Any:
        return self._adapter.validate_json(f"[{text}]", by_alias=False, by_name=True)[0]


def _refuse_constant(name: str) -> None:
    raise ValueError(f"JSON has no {name}. Return None or a string in its place.")


@functools.lru_cache(maxsize=512)
def _adapter(result_type: Any) -> TypeAdapter[Any]:
    # In a tuple, because a model refuses to be given a config. Without this one, NaN would turn into null.
    return TypeAdapter(tuple[result_type], config=ConfigDict(ser_json_inf_nan="constants"))


def _return_type(function: Callable[..., Any]) -> Any:
    function = inspect.unwrap(function.func if isinstance(function, functools.partial) else function)
    if isinstance(function, type):
        return function
    # Only the return: a parameter's type may have been imported for type checkers alone.
    annotations = {"return": getattr(function, "__annotations__", {}).get("return", Any)}
    namespace = getattr(function, "__globals__", {})
    result = typing.get_type_hints(SimpleNamespace(__annotations__=annotations), namespace)["return"]
    return typing.get_args(result)[-1] if typing.get_origin(result) in (Awaitable, Coroutine) else result
