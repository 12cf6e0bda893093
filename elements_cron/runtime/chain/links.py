"""A generator around a run. It sees the run's exception, and can neither hide that nor skip the run."""

from collections.abc import AsyncGenerator, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any, Generic, Literal, TypeVar

from elements_cron.runtime.runs.ending import Unwinding
from elements_cron.runtime.tick import Tick

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class CurrentRun:
    """What `around` is given. `id` is that of the row in `cron_runs` or `jobs`, and 0 for an `every_replica` task."""

    kind: Literal["task", "job"]
    name: str
    id: int
    job: Any = field(default=None, repr=False)
    tick: Tick | None = None


class PlainLink:
    def __init__(self, generator: Generator[object, None, object]) -> None:
        self._generator = generator

    def __enter__(self) -> None:
        try:
            next(self._generator)
        except StopIteration:
            raise _miscounted(self._generator, "ended with no yield") from None

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        with _resuming(error) as failure:
            try:
                self._generator.throw(failure) if failure else next(self._generator)
            except StopIteration:
                return
            self._generator.close()
            raise _miscounted(self._generator, "yielded twice")


class AsyncLink(Generic[T]):
    def __init__(self, generator: AsyncGenerator[T, None]) -> None:
        self._generator = generator

    async def __aenter__(self) -> T:
        try:
            return await anext(self._generator)
        except StopAsyncIteration:
            raise _miscounted(self._generator, "ended with no yield") from None

    async def __aexit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        with _resuming(error) as failure:
            try:
                await (self._generator.athrow(failure) if failure else anext(self._generator))
            except StopAsyncIteration:
                return
            await self._generator.aclose()
            raise _miscounted(self._generator, "yielded twice")


@contextmanager
def _resuming(error: BaseException | None) -> Iterator[BaseException | None]:
    """Gives what to throw into the generator. If that comes out again, the run's own exception goes on as it was."""
    failure = error.failure if isinstance(error, Unwinding) else error
    traceback = failure.__traceback__ if failure else None
    try:
        yield failure
    except BaseException as raised:
        # Python turns a StopIteration that leaves a generator into a RuntimeError.
        if raised is not failure and not (isinstance(failure, StopIteration) and raised.__cause__ is failure):
            raise
    finally:
        if failure:
            failure.__traceback__ = traceback


def _miscounted(generator: Any, what: str) -> RuntimeError:
    return RuntimeError(f"{generator.__name__} {what}. A function under @cron.around must yield exactly once.")
