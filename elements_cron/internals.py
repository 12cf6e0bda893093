"""Every use of another library's private names. Each has a test, and pyproject.toml bounds that library's version."""

import asyncio
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from typing import Any, TypeVar

import asyncpg
from starlette.applications import Starlette

F = TypeVar("F", bound=Callable[..., Any])
Lifespan = Callable[[Starlette], AbstractAsyncContextManager[Any]]

_CANCEL_PATIENCE = 10.0


def mark_as_async(function: F) -> F:
    """Declares that a plain function returns a coroutine. Only Python 3.11 has no public way."""
    if sys.version_info >= (3, 12):
        return inspect.markcoroutinefunction(function)
    vars(function)["_is_coroutine"] = vars(asyncio.coroutines)["_is_coroutine"]
    return function


def has_started(app: Starlette) -> bool:
    """Starlette builds its middleware when it is first called."""
    return getattr(app, "middleware_stack", None) is not None


def lifespan_of(app: Starlette) -> Lifespan:
    return app.router.lifespan_context


def replace_lifespan(app: Starlette, lifespan: Lifespan) -> None:
    """Starlette takes a lifespan only in its constructor."""
    app.router.lifespan_context = lifespan


@contextmanager
def as_if_flushing(session: Any) -> Iterator[None]:
    """SQLAlchemy's manual has a session's `get_bind` tell a write by this attribute. Setting it needs no version."""
    was, session._flushing = getattr(session, "_flushing", False), True
    try:
        yield
    finally:
        session._flushing = was


class PoolerSafeConnection(asyncpg.Connection):
    """Mends two things that asyncpg does by itself, and that go wrong behind PgBouncer."""

    pooled = False

    async def _cancel(self, *args: Any) -> None:
        # PgBouncer 1.18 exits if a cancel request is hung up on, which asyncpg does when its connection closes.
        request = super()._cancel(*args)  # type: ignore[misc]
        await (asyncio.shield(asyncio.wait_for(request, _CANCEL_PATIENCE)) if self.pooled else request)

    async def _introspect_types(self, *args: Any) -> Any:
        # asyncpg turns JIT off, looks a type up, and turns it on again. Outside a transaction each of the three
        # gets another backend: the look-up is compiled, which takes seconds, and JIT stays off for other clients.
        if not self.pooled or self.is_in_transaction():
            return await super()._introspect_types(*args)  # type: ignore[misc]
        async with self.transaction():
            return await super()._introspect_types(*args)  # type: ignore[misc]
