"""FastAPI's `Depends`, outside a request. FastAPI does the solving, and is imported only by an app that uses it."""

from collections.abc import AsyncGenerator
from inspect import Parameter
from typing import Any, NamedTuple, NoReturn

from starlette.requests import Request

from elements_cron.internals import dependant_of, needs_of, solved_dependencies
from elements_cron.runtime.runtime import Runtime

_REPAIR = "Give it a dependency that reads a field, or a context variable that is listed in Cron(carry=[...])."


class Solved(NamedTuple):
    """`values` has what every dependency gave, the nested ones too."""

    arguments: dict[str, Any]
    values: list[Any]


class Dependencies:
    """Raises `TypeError` if one of them, at any depth, needs what only a request has."""

    def __init__(self, owner: str, parameters: list[Parameter]) -> None:
        self._owner = owner
        self._dependant = dependant_of(parameters)
        for dependency, need in needs_of(self._dependant):
            name = getattr(dependency, "__name__", type(dependency).__name__)
            raise TypeError(f"{owner} runs outside any request, and its dependency {name} needs {need}. {_REPAIR}")

    async def opened(self, runtime: Runtime) -> AsyncGenerator[Solved, None]:
        scope = {"type": "http", "method": "POST", "path": "/", "query_string": b"", "state": dict(runtime.state)}
        request = _StandInRequest(scope | {"app": runtime.app})
        async with solved_dependencies(self._dependant, request, runtime.app) as (arguments, values, errors):
            if errors:
                needs = ", ".join(" ".join(map(str, error["loc"])) for error in errors)
                raise TypeError(
                    f"{self._owner} runs outside any request, and one of dependency_overrides needs {needs}. "
                    "Give the override no such parameter."
                )
            yield Solved(arguments, values)


class _NoHeaders:
    """An empty mapping would let a dependency fall back on its default tenant or user."""

    def __getattr__(self, _: str) -> NoReturn:
        raise TypeError(f"A task or a job has no request, so its dependency can't read headers or cookies. {_REPAIR}")

    __getitem__ = __contains__ = __getattr__


class _StandInRequest(Request):
    @property
    def app(self) -> Any:
        if self.scope["app"] is None:
            raise RuntimeError("This Cron is attached to no app, so there is no request.app. Call cron.attach(app).")
        return self.scope["app"]

    @property
    def headers(self) -> Any:
        return _NoHeaders()

    cookies = headers
