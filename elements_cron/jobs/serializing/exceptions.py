"""A step's exception, with its class, its message and its plain attributes. Nothing is pickled or imported."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypedDict
from weakref import WeakValueDictionary

from elements_cron.jobs.serializing.comparing import change
from elements_cron.jobs.serializing.tagging import tagged, untagged
from elements_cron.store.text import storable

_LARGEST_PART = 20_000
_NOT_PLAIN = object()

# Classes that a function makes can share a name. The one that was raised here last is the one meant.
_raised: WeakValueDictionary[str, type[BaseException]] = WeakValueDictionary()


class SavedException(TypedDict):
    """`classes` are its own and its bases, the nearest first."""

    classes: list[str]
    text: str
    args: list[Any] | None
    attributes: dict[str, Any]


def saved(error: BaseException) -> SavedException:
    classes = {_name_of(kind): kind for kind in type(error).__mro__ if issubclass(kind, BaseException)}
    _raised.update(classes)
    # An OSError keeps its file name apart from its args.
    args = [_plain(arg) for arg in (OSError.__reduce__(error)[1] if isinstance(error, OSError) else error.args)]
    attributes = {name: plain for name, value in vars(error).items() if (plain := _plain(value)) is not _NOT_PLAIN}
    return SavedException(
        classes=list(classes), text=_text_of(error), args=None if _NOT_PLAIN in args else args, attributes=attributes
    )


def rebuilt(record: SavedException) -> BaseException:
    """An exception of the most specific of its saved classes that can be made to give the same text."""
    for kind in filter(None, map(_class_named, record["classes"])):
        for args in (record["args"], [record["text"]]):
            with suppress(Exception):
                error = _made(kind, untagged(args))
                vars(error).update({name: untagged(value) for name, value in record["attributes"].items()})
                if _text_of(error) == record["text"]:
                    return error
    return Exception(record["text"])


def _class_named(name: str) -> type[BaseException] | None:
    return _raised.get(name) or {_name_of(kind): kind for kind in _subclasses(BaseException)}.get(name)


def _made(kind: type[BaseException], args: list[object]) -> BaseException:
    """An instance made without calling the class's own `__init__`, whose parameters are unknown."""
    builtin: Any = next(base for base in kind.__mro__ if base.__module__ == "builtins")
    error: BaseException = builtin.__new__(kind, *args)
    builtin.__init__(error, *args)
    return error


def _plain(value: object) -> Any:
    with suppress(Exception):
        if not isinstance(value, Iterator) and len(text := json.dumps(tagged(value), allow_nan=False)) < _LARGEST_PART:
            return _NOT_PLAIN if change(value, untagged(json.loads(text))) else json.loads(text)
    return _NOT_PLAIN


def _text_of(error: BaseException) -> str:
    try:
        return storable(str(error))
    except Exception:
        return f"<{type(error).__name__} whose str() fails>"


def _name_of(kind: type) -> str:
    """A class may be named after one of its bases, as pydantic-ai's HTTP errors are."""
    namesakes = sum(
        (base.__module__, base.__qualname__) == (kind.__module__, kind.__qualname__) for base in kind.__mro__
    )
    return f"{kind.__module__}:{kind.__qualname__}" + "+" * (namesakes - 1)


def _subclasses(kind: type[BaseException]) -> Iterator[type[BaseException]]:
    yield kind
    for subclass in kind.__subclasses__():
        yield from _subclasses(subclass)
