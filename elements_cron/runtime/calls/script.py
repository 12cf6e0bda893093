"""What `cron.connect()` returns: one block, for `async with` or for `with`."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from typing import Any

from elements_cron.runtime import scope
from elements_cron.runtime.calls.calling import on_a_loop


class Script:
    """`connect` yields the scope that the block's code belongs to."""

    def __init__(self, connect: AbstractAsyncContextManager[scope.Scope]) -> None:
        self._connect = connect

    async def __aenter__(self) -> None:
        self._async_block = self._on_this_loop()
        await self._async_block.__aenter__()

    async def __aexit__(self, *raised: Any) -> bool | None:
        return await self._async_block.__aexit__(*raised)

    def __enter__(self) -> None:
        self._block = self._on_a_loop_of_its_own()
        self._block.__enter__()

    def __exit__(self, *raised: Any) -> bool | None:
        return self._block.__exit__(*raised)

    @asynccontextmanager
    async def _on_this_loop(self) -> AsyncIterator[None]:
        async with self._connect as here:
            with scope.entered(here):
                yield

    @contextmanager
    def _on_a_loop_of_its_own(self) -> Iterator[None]:
        from anyio.from_thread import start_blocking_portal

        if on_a_loop():
            raise RuntimeError("This would block the event loop. In async code, write `async with cron.connect():`.")
        with (
            start_blocking_portal() as portal,
            portal.wrap_async_context_manager(self._connect) as here,
            scope.entered(here),
        ):
            yield
