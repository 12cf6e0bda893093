"""What a step needs to know about its function, whatever the arguments."""

import functools
import inspect
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from elements_cron.jobs.serializing import ResultCodec
from elements_cron.jobs.steps.options import StepOptions, name_of, options_of


class Callee(NamedTuple):
    """One that `is_self_contained` is no lambda or inner function, and so has captured nothing from the run."""

    name: str
    options: StepOptions
    codec: ResultCodec
    is_self_contained: bool


def callee_of(function: Any) -> Callee:
    """Raises `ValueError` if its results can't be restored."""
    while isinstance(function, functools.partial):
        function = function.func
    owner = None
    if type(function) is MethodType and type(function.__func__) is FunctionType:
        function, bound_to = function.__func__, function.__self__
        owner = bound_to if isinstance(bound_to, type) else type(bound_to)
    return _remembered(function, owner) if _is_lasting(function) else _described(function, owner)


def _is_lasting(function: object) -> bool:
    """A wrapper of a bound method has the method's name, and would keep its object alive."""
    inner = getattr(function, "__wrapped__", function)
    return type(function) is FunctionType is type(inner) and "<locals>" not in inner.__qualname__


def _described(function: Any, owner: type | None) -> Callee:
    codec = ResultCodec(function, owner)
    return Callee(name_of(function), options_of(function), codec, _is_lasting(inspect.unwrap(function)))


_remembered = functools.lru_cache(maxsize=1024)(_described)
