"""Waiting on a condition with a deadline, instead of sleeping and hoping."""

import asyncio
import inspect
import time

PAUSE = 0.02


async def eventually(probe, timeout=20, message="the condition never held"):
    """Returns the first truthy value of `probe`, plain or async. `message` may be a function."""
    value = None
    try:
        async with asyncio.timeout(timeout) as deadline:
            while True:
                result = probe()
                value = await result if inspect.isawaitable(result) else result
                if value:
                    return value
                await asyncio.sleep(PAUSE)
    except TimeoutError:
        if not deadline.expired():
            raise
    raise _gave_up(message, timeout, value)


def until(probe, timeout=20, message="the condition never held"):
    """The blocking twin of `eventually`."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise _gave_up(message, timeout, value)
        time.sleep(PAUSE)
    return value


def _gave_up(message, timeout, value):
    return AssertionError(f"After {timeout} s (last saw {value!r}): {message() if callable(message) else message}")
