"""Reading annotations that may name what is not there, such as a later class or an import for type checkers alone."""

import builtins
import functools
import inspect
import sys
from collections import ChainMap
from collections.abc import Callable
from typing import Any, ForwardRef

if sys.version_info >= (3, 14):
    from annotationlib import Format, get_annotations

    annotations_of = functools.partial(get_annotations, format=Format.FORWARDREF)
    signature_of = functools.partial(inspect.signature, annotation_format=Format.FORWARDREF)
else:
    annotations_of = inspect.get_annotations
    signature_of = inspect.signature


class Undefined(type):
    """Stands for a name that the function's module lacks, so that the rest of the annotation can still be read."""

    def __getattr__(cls, name: str) -> "Undefined":
        if name.startswith("_"):
            raise AttributeError(name)
        return Undefined(name, (), {})

    def __getitem__(cls, _: object) -> "Undefined":
        return cls


class _Names(ChainMap[str, Any]):
    def __missing__(self, name: str) -> Undefined:
        return Undefined(name, (), {})


def evaluated(annotation: Any, function: Callable[..., object]) -> Any:
    """What an annotation of `function` means, be it text, a forward reference or a `type` alias."""
    if isinstance(annotation, ForwardRef):
        annotation = annotation.__forward_arg__
    if isinstance(annotation, str):
        try:
            # The text is the function's own source.
            return evaluated(eval(annotation, {}, _Names(_globals_of(function), vars(builtins))), function)
        except Exception:
            return Undefined(annotation, (), {})
    return evaluated(annotation.__value__, function) if type(annotation).__name__ == "TypeAliasType" else annotation


def _globals_of(function: Any) -> dict[str, Any]:
    while isinstance(function := inspect.unwrap(function), functools.partial):
        function = function.func
    if isinstance(function, type):
        return getattr(sys.modules.get(function.__module__), "__dict__", {})
    if not inspect.isroutine(function):
        function = inspect.unwrap(type(function).__call__)
    return getattr(function, "__globals__", {})
