"""Treating Django's connections around a run as Django does around a request. An app without Django pays nothing."""

import sys
from collections.abc import AsyncGenerator, Generator
from contextlib import suppress


def is_set_up() -> bool:
    # Another thread may be halfway through importing it.
    is_imported = "django.db" in sys.modules and hasattr(sys.modules["django.db"], "close_old_connections")
    return is_imported and bool(sys.modules["django.conf"].settings.configured)


def close_all() -> None:
    """Closes the connections of a thread that is about to end."""
    for connection in sys.modules["django.db"].connections.all(initialized_only=True) if is_set_up() else ():
        if not connection.in_atomic_block:  # One that is in a transaction belongs to a Django test, and must stay open.
            with suppress(Exception):  # A broken one is gone all the same.
                connection.close()


def in_a_lasting_thread() -> Generator[None, None, None]:
    """A connection may be kept for the next run, as CONN_MAX_AGE and CONN_HEALTH_CHECKS say."""
    db = sys.modules["django.db"]
    db.reset_queries()
    db.close_old_connections()
    try:
        yield
    finally:
        db.close_old_connections()


async def on_the_loop() -> AsyncGenerator[None, None]:
    """Async queries would otherwise all share one thread, and its one connection, for the life of the process."""
    from asgiref.sync import ThreadSensitiveContext, sync_to_async

    async with ThreadSensitiveContext():
        try:
            yield
        finally:
            await sync_to_async(close_all)()
