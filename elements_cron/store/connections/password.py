"""The setting `database_password`: a function that is asked for each new connection."""

import asyncio
import inspect

from elements_cron.errors import SetupError
from elements_cron.settings import Password
from elements_cron.store.connections.failures import Obstructed

_PATIENCE = 10.0
_PATIENCE_WITH_A_FALLBACK = 1.0


class PasswordSource:
    """Any event loop may ask. The function runs on the app's, since it may use a client that belongs there."""

    def __init__(self, function: Password) -> None:
        self._function = function
        self._loop = asyncio.get_running_loop()
        self._last: str | None = None

    async def get(self) -> str:
        # The lease keeper must connect even while a job blocks the app's loop, so it may use the last password.
        fallback = None if asyncio.get_running_loop() is self._loop else self._last
        try:
            async with asyncio.timeout(_PATIENCE if fallback is None else _PATIENCE_WITH_A_FALLBACK):
                password = await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._ask(), self._loop))
        except Exception as error:
            if fallback is not None and isinstance(error, TimeoutError):
                return fallback
            raise Obstructed(
                f"The function database_password gave no password: {type(error).__name__}. Call it yourself to see "
                "the message, which may hold a secret."
            ) from None
        if not isinstance(password, str):
            raise SetupError(f"The function database_password returned a {type(password).__name__}. Return a str.")
        self._last = password
        return password

    async def _ask(self) -> object:
        function = self._function
        answer = function() if inspect.iscoroutinefunction(function) else await asyncio.to_thread(function)
        return await answer if inspect.isawaitable(answer) else answer
