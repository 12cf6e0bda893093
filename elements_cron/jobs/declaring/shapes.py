"""A class's *shape*: a digest of its fields and code. Of two shapes, the one the database saw first is the older."""

import inspect
import typing
from collections.abc import Iterator
from types import CodeType
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import BaseModel

from elements_cron.jobs.serializing.digests import digest_of
from elements_cron.runtime.annotations import annotations_of

_known: WeakKeyDictionary[type, str] = WeakKeyDictionary()


def shape_of(job_class: type[BaseModel]) -> str:
    if job_class not in _known:
        own = [base for base in job_class.__mro__ if _package(base) not in ("pydantic", "elements_cron")]
        methods = [member for base in own for member in vars(base).values()]
        _known[job_class] = digest_of(
            [job_class.__name__, list(_fields(job_class, set())), sorted(_code(methods, _package(job_class), set()))]
        )
    return _known[job_class]


def _fields(annotation: Any, seen: set[type]) -> Iterator[str]:
    """The names of the fields, those of nested models included."""
    if isinstance(annotation, type) and annotation not in seen:
        seen.add(annotation)
        if issubclass(annotation, BaseModel):
            fields = {name: field.annotation for name, field in annotation.model_fields.items()}
        else:
            fields = annotations_of(annotation)
        for name, inner in fields.items():
            yield name
            yield from _fields(inner, seen)
    for inner in typing.get_args(annotation):
        yield from _fields(inner, seen)


def _code(members: list[Any], package: str, seen: set[CodeType]) -> Iterator[str]:
    """Digests of these functions' code, and of the functions in the class's own package that they name."""
    for function in (inspect.unwrap(member) for member in members if inspect.isfunction(member)):
        if inspect.isfunction(function) and function.__code__ not in seen:
            seen.add(function.__code__)
            for code in _nested(function.__code__):
                constants = [each for each in code.co_consts if not isinstance(each, CodeType)]
                yield digest_of((code.co_code, code.co_names, constants))
                named = (function.__globals__.get(name) for name in code.co_names)
                ours = [each for each in named if inspect.isfunction(each) and _package(each) == package]
                yield from _code(ours, package, seen)


def _package(value: Any) -> str:
    return str(value.__module__).partition(".")[0]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
