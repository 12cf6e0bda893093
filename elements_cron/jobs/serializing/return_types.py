"""From any callable to the pydantic adapter of what it returns."""

import functools
import inspect
import itertools
import typing
from collections.abc import Awaitable, Callable, Coroutine
from types import SimpleNamespace
from typing import Any, Generic
from weakref import WeakKeyDictionary

from pydantic import BaseModel, ConfigDict, TypeAdapter, create_model

from elements_cron.runtime.annotations import annotations_of

# Without this, NaN would turn into null. A model refuses to be given a config, so each result goes in a tuple.
_CONFIG = ConfigDict(ser_json_inf_nan="constants")
UNTYPED: TypeAdapter[Any] = TypeAdapter(tuple[Any], config=_CONFIG)

_known: WeakKeyDictionary[Callable[..., Any], dict[type | None, TypeAdapter[Any]]] = WeakKeyDictionary()


def adapter_for(function: Any, owner: type | None) -> TypeAdapter[Any]:
    if inspect.isfunction(function) and (known := _known.get(function, {}).get(owner)):
        return known
    if inspect.ismethod(function):
        bound_to = function.__self__
        return adapter_for(function.__func__, bound_to if isinstance(bound_to, type) else type(bound_to))
    if isinstance(function, functools.partial):
        return adapter_for(function.func, owner)
    if isinstance(function, type):
        return _adapter(function, "")
    if (wrapped := inspect.unwrap(function)) is not function:
        return adapter_for(wrapped, owner)
    if not inspect.isfunction(function):
        call = type(function).__call__
        return adapter_for(call, type(function)) if inspect.isfunction(call) else UNTYPED
    if "return" not in annotations_of(function):
        return UNTYPED
    result = _return_type(function, owner)
    return _known.setdefault(function, {}).setdefault(owner, _adapter(result, repr(result)))


@functools.lru_cache(maxsize=512)
def _adapter(result: Any, spelling: str) -> TypeAdapter[Any]:
    """The spelling is in the cache's key because `A | B` equals `B | A`, though they restore differently."""
    return TypeAdapter(tuple[result], config=_CONFIG)


def _return_type(function: Any, owner: type | None) -> Any:
    bases = owner.__mro__ if owner else ()
    variables = {each.__name__: each for scope in (*bases, function) for each in getattr(scope, "__type_params__", ())}
    # Only the return: a parameter's type may have been imported for type checkers alone.
    only_return = SimpleNamespace(__annotations__={"return": annotations_of(function)["return"]})
    result = typing.get_type_hints(only_return, function.__globals__, variables)["return"]
    if typing.get_origin(result) in (Awaitable, Coroutine):
        result = typing.get_args(result)[-1]
    heirs = list(itertools.takewhile(lambda base: function.__name__ not in vars(base), bases))
    for heir in reversed(heirs):
        result = _filled_in(result, heir)
    return result


def _filled_in(result: Any, heir: type) -> Any:
    """With the arguments of a class like `Publish[Mail]`. Pydantic does it, since `typing` can't see into models."""
    generic = getattr(heir, "__pydantic_generic_metadata__", None)
    if not generic or not generic["origin"]:
        return result
    parameters = generic["origin"].__pydantic_generic_metadata__["parameters"]
    bases: Any = (BaseModel, Generic.__class_getitem__(parameters))
    holder: Any = create_model("Result", __base__=bases, result=(result, ...))
    return holder[generic["args"]].model_fields["result"].annotation
