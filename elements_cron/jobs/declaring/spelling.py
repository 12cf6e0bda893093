"""A type such as `Publish[list[Mail]]` written as JSON, and read back."""

import functools
import sys
import typing
from types import NoneType, UnionType
from typing import Any

# The stored field that holds the spelling of a generic job's class.
SPELLING = "__type__"


def is_filled_in(kind: object) -> bool:
    """Whether it is a generic model that has been given its arguments."""
    return isinstance(kind, type) and bool(getattr(kind, "__pydantic_generic_metadata__", {}).get("origin"))


def spelling_of(kind: Any) -> Any:
    """As JSON: "module:name", a list of a generic and its arguments, or a dict that holds a Literal's value."""
    if kind is None or kind is NoneType:
        return None
    if kind is ...:
        return "builtins:Ellipsis"
    if is_filled_in(kind):
        generic = kind.__pydantic_generic_metadata__
        return [spelling_of(generic["origin"]), *map(spelling_of, generic["args"])]
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    name = f"{getattr(kind, '__module__', '')}:{getattr(kind, '__qualname__', '')}"
    if origin is typing.Literal:
        return [name, *({"value": value} for value in arguments)]
    if origin in (typing.Union, UnionType):
        name = "typing:Union"
    return [name, *map(spelling_of, arguments)] if arguments else name


def spelt(spelling: Any) -> Any:
    """Finds names only among what is imported already. Raises if they aren't there."""
    if isinstance(spelling, list):
        origin, *arguments = map(spelt, spelling)
        return origin[tuple(arguments) if len(arguments) > 1 else arguments[0]]
    if isinstance(spelling, str):
        module, _, name = spelling.partition(":")
        return functools.reduce(lambda scope, part: vars(scope)[part], name.split("."), sys.modules[module])
    return spelling and spelling["value"]
