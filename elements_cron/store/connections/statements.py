"""Turning one of the store's templates and its arguments into what a driver is sent."""

import re
from collections.abc import Sequence
from datetime import timedelta
from functools import cache

from elements_cron.store.migrations import in_schema

_SCHEMAS: set[str] = set()


def bind(template: str, schema: str, args: Sequence[object]) -> tuple[str, list[object]]:
    """Durations go as seconds. Drivers send their days as days, which Postgres adds by the session's time zone."""
    durations = tuple(number for number, value in enumerate(args, 1) if isinstance(value, timedelta))
    values = [value.total_seconds() if isinstance(value, timedelta) else value for value in args]
    return _query(template, schema, durations), values


def is_ours(query: str) -> bool:
    """Whether a statement that another library has recorded came from `bind`."""
    return any(in_schema("{schema}.", schema) in query for schema in _SCHEMAS.copy())


@cache
def _query(template: str, schema: str, durations: tuple[int, ...]) -> str:
    _SCHEMAS.add(schema)
    for number in durations:
        template = re.sub(rf"\${number}\b", f"make_interval(secs => ${number})", template)
    return in_schema(template, schema)
