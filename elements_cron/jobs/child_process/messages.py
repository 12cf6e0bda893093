"""What a worker and its child say to each other. Both run the app's own code, so pickles are safe between them."""

import io
import operator
import pickle
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn, Self

import asyncpg

from elements_cron.jobs.declaring.spelling import is_filled_in
from elements_cron.jobs.errors import JobFailed, is_final
from elements_cron.jobs.finding.directory import CURRENT_JOBS, Jobs
from elements_cron.runtime.runs.ending import failure

LENGTH = struct.Struct("!Q")


class Call(NamedTuple):
    """Either side asks the other to call a function. It is answered by `Returned` or `Raised`."""

    function: Callable[[], Any]


class Returned(NamedTuple):
    value: Any

    def get(self) -> Any:
        return self.value


class OtherProcess(Exception):
    """Carries the traceback of an exception from the other process, as that exception's cause."""


class Raised(NamedTuple):
    pickled: bytes
    traceback: str

    @classmethod
    def of(cls, error: BaseException) -> Self:
        text = failure(error).error or ""
        with suppress(Exception):
            copy = pickle.loads(pickled := _pickled(error))
            if type(copy) is type(error) and repr(copy) == repr(error):
                return cls(pickled, text)
        # Many exceptions hold a connection, or have an __init__ that pickle can't call.
        kind = JobFailed if is_final(error) else RuntimeError
        return cls(_pickled(kind(f"{type(error).__name__}: {error}")), text)

    def get(self) -> NoReturn:
        error: BaseException = pickle.loads(self.pickled)
        raise error from OtherProcess(f"\n{self.traceback}")


def framed(message: Call | Returned | Raised) -> bytes:
    body = _pickled(message)
    return LENGTH.pack(len(body)) + body


class Row:
    """Stands in for asyncpg's `Record`, which can't be pickled or built."""

    def __init__(self, names: tuple[str, ...], values: tuple[Any, ...]) -> None:
        self._names, self._values = names, values
        self._by_name = dict(zip(names, values, strict=True))

    def __getitem__(self, key: str | int | slice) -> Any:
        return self._by_name[key] if isinstance(key, str) else self._values[key]

    def __len__(self) -> int:
        return len(self._values)

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __eq__(self, other: object) -> bool:
        return self._values == other

    def __hash__(self) -> int:
        return hash(self._values)

    def __repr__(self) -> str:
        return f"<Row {' '.join(f'{name}={value!r}' for name, value in self.items())}>"

    def get(self, name: str, default: Any = None) -> Any:
        return self._by_name.get(name, default)

    def keys(self) -> Iterator[str]:
        return iter(self._names)

    def values(self) -> Iterator[Any]:
        return iter(self._values)

    def items(self) -> Iterator[tuple[str, Any]]:
        return zip(self._names, self._values, strict=True)

    __iter__ = values


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, asyncpg.Record):
            return Row, (tuple(value.keys()), tuple(value))
        if isinstance(value, Jobs):
            return _current_jobs, ()
        # `Publish[Mail]` can't be found by its name in a process that has not spelt it yet.
        if is_filled_in(value):
            generic = value.__pydantic_generic_metadata__
            return operator.getitem, (generic["origin"], generic["args"])
        return NotImplemented


def _current_jobs() -> Jobs:
    return CURRENT_JOBS


def _pickled(value: object) -> bytes:
    _Pickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()
