"""Every use of another library's private names. Each has a test, and pyproject.toml bounds that library's version."""

import asyncio
import inspect
import subprocess
import sys
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, contextmanager
from copy import copy
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import asyncpg
from starlette.applications import Starlette
from starlette.requests import Request

if TYPE_CHECKING:
    from lark import Lark

F = TypeVar("F", bound=Callable[..., Any])
Lifespan = Callable[[Starlette], AbstractAsyncContextManager[Any]]

_CANCEL_PATIENCE = 10.0


def mark_as_async(function: F) -> F:
    """Declares that a plain function returns a coroutine. Only Python 3.11 has no public way."""
    if sys.version_info >= (3, 12):
        return inspect.markcoroutinefunction(function)
    vars(function)["_is_coroutine"] = vars(asyncio.coroutines)["_is_coroutine"]
    return function


def waits_for_other_tasks(task: asyncio.Task[Any]) -> bool:
    """As under `gather` or `wait`, or at the end of a task group, and unlike for a socket, a lock or the time."""
    waiter = getattr(task, "_fut_waiter", None)
    if waiter is None or waiter.done():
        return task.done()
    if isinstance(waiter, asyncio.Task) or type(waiter).__name__ == "_GatheringFuture":
        return True
    awaiting: Any = task.get_coro()
    while frame := getattr(awaiting, "cr_frame", None):
        module, function = frame.f_globals.get("__name__", ""), frame.f_code.co_name
        if (module in ("asyncio.tasks", "anyio.streams.memory") and function != "sleep") or (
            function == "__aexit__" and module in ("asyncio.taskgroups", "anyio._backends._asyncio")
        ):
            return True
        awaiting = awaiting.cr_await
    return False


def interpreter_flags() -> list[str]:
    """Those that this Python was started with, such as -O. `multiprocessing` passes them on in the same way."""
    return list(vars(subprocess)["_args_from_interpreter_flags"]())


def has_started(app: Starlette) -> bool:
    """Starlette builds its middleware when it is first called."""
    return getattr(app, "middleware_stack", None) is not None


def lifespan_of(app: Starlette) -> Lifespan:
    return app.router.lifespan_context


def replace_lifespan(app: Starlette, lifespan: Lifespan) -> None:
    """Starlette takes a lifespan only in its constructor."""
    app.router.lifespan_context = lifespan


def dependant_of(parameters: list[inspect.Parameter]) -> Any:
    """FastAPI's tree for parameters whose defaults are `Depends`. Its documented API solves one only for a route."""
    from fastapi.dependencies.utils import get_dependant

    def endpoint() -> None: ...

    by_keyword = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
    vars(endpoint)["__signature__"] = inspect.Signature(by_keyword)
    return get_dependant(path="", call=endpoint)


def needs_of(dependant: Any) -> Iterator[tuple[object, str]]:
    """Each dependency in the tree that takes something from a request, and that thing in words.

    A header or a cookie counts even if it has a default, which would stand in for the caller's tenant or user.
    """
    from fastapi.security.base import SecurityBase

    places = {"header": "the header", "cookie": "the cookie", "query": "the query parameter", "body": "the body's"}
    for place, words in places.items():
        for field in getattr(dependant, f"{place}_params"):
            if place in ("header", "cookie") or field.field_info.is_required():
                yield dependant.call, f"{words} {field.alias!r}"
    if dependant.websocket_param_name:
        yield dependant.call, "a WebSocket"
    if isinstance(dependant.call, SecurityBase):
        yield dependant.call, "a caller's credentials"
    for inner in dependant.dependencies:
        yield from needs_of(inner)


class _NeverSwallowing(AsyncExitStack):
    """If one dependency hid an error, those that it depends on would commit."""

    async def enter_async_context(self, manager: Any) -> Any:
        async def leave(*raised: Any) -> None:
            await manager.__aexit__(*raised)

        value = await manager.__aenter__()
        self.push_async_exit(leave)
        return value


@asynccontextmanager
async def solved_dependencies(
    dependant: Any, request: Request, app: object
) -> AsyncIterator[tuple[dict[str, Any], list[Any], list[Any]]]:
    """Gives the arguments, what each dependency returned, and the errors. It closes them in the order of a route."""
    from fastapi.dependencies.utils import solve_dependencies

    async with _NeverSwallowing() as for_request:
        async with _NeverSwallowing() as for_function:
            request.scope.update(fastapi_inner_astack=for_request, fastapi_function_astack=for_function)
            solved = await solve_dependencies(
                request=request,
                dependant=dependant,
                dependency_overrides_provider=app if hasattr(app, "dependency_overrides") else None,
                async_exit_stack=for_request,
                embed_body_fields=True,
            )
            yield solved.values, [*solved.values.values(), *solved.dependency_cache.values()], solved.errors
        if solved.background_tasks:
            await solved.background_tasks()


@contextmanager
def as_if_flushing(session: Any) -> Iterator[None]:
    """SQLAlchemy's manual has a session's `get_bind` tell a write by this attribute. Setting it needs no version."""
    was, session._flushing = getattr(session, "_flushing", False), True
    try:
        yield
    finally:
        session._flushing = was


class EarleyRule(NamedTuple):
    """One alternative of a Lark rule, with the terminals that it can open with and those that it needs."""

    name: str
    openings: set[str]
    needs: set[str]
    compiled: Any


def earley_rules(lark: "Lark") -> list[EarleyRule]:
    openings = {symbol: {each.name for each in first} for symbol, first in lark.parser.parser.FIRST.items()}
    return [
        EarleyRule(rule.origin.name, openings[rule.expansion[0]], {s.name for s in rule.expansion if s.is_term}, rule)
        for rule in lark.rules
    ]


def alias_and_priority(packed_node: Any) -> tuple[str, int]:
    """Reads the rule by which a node of Lark's parse forest was derived."""
    rule = packed_node.rule
    return str(rule.alias or rule.origin.name), rule.options.priority or 0


class SteeredEarley:
    """Lark's Earley parser for one parse, told which rules to try. It counts the nodes that it makes."""

    def __init__(self, lark: "Lark", matches: Callable[[str, Any], bool]) -> None:
        self.nodes = 0
        self._parser = copy(lark.parser.parser)
        self._parser.term_matcher = lambda terminal, token: matches(terminal.name, token)
        self._node_class, self._parser.SymbolNode = self._parser.SymbolNode, self._counted_node

    def try_only(self, rules: Iterable[EarleyRule]) -> None:
        self._parser.predictions = predictions = defaultdict(list)
        for rule in rules:
            predictions[rule.compiled.origin].append(rule.compiled)

    def forest(self, tokens: Iterable[Any], start: str) -> Any:
        """Takes each token only when it has finished with the one before."""
        return self._parser.parse(SimpleNamespace(lex=lambda _expected: tokens), start)

    def _counted_node(self, *label: object) -> Any:
        self.nodes += 1
        return self._node_class(*label)


class PoolerSafeConnection(asyncpg.Connection):
    """Mends three things that asyncpg does by itself, and that go wrong above all behind PgBouncer."""

    pooled = False
    _protocol: Any

    def _abort(self) -> None:
        # asyncpg forgets its protocol here. A statement that is between two round trips, as each is behind a pooler,
        # would then fail with an AttributeError, and not with the protocol's word that the connection is closed.
        protocol = self._protocol
        super()._abort()  # type: ignore[misc]
        self._protocol = protocol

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
