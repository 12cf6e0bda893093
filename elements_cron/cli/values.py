"""What Postgres and the store return, as JSON and as text."""

import json
import re
import secrets
from collections.abc import Mapping
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any

import asyncpg

from elements_cron.store.jobs.phases import NEVER


def json_text(value: object, **options: Any) -> str:
    """`json` writes a number only from an int or a float. So a `Decimal` goes as marked text, and is unquoted."""
    mark = secrets.token_hex(16)
    text = json.dumps(_jsonable(value), default=lambda number: f"{mark}{number:f}", **options)
    return re.sub(f'"{mark}([^"]+)"', r"\1", text)


def _jsonable(value: Any) -> Any:
    match value:
        case None | bool() | int() | str():
            return value
        case float() | Decimal() if not Decimal(value).is_finite():
            return str(Decimal(value))  # JSON has no NaN or Infinity.
        case float():
            return value
        case Decimal():  # Most readers take 100.00 for a float, and round it.
            return whole if (whole := value.to_integral_value()) == value else value
        case date() | time():
            return value.isoformat()
        case bytes():
            return f"\\x{value.hex()}"
        case Mapping() | asyncpg.Record():
            return {str(key): _jsonable(item) for key, item in value.items()}
        case list() | tuple():
            return [_jsonable(item) for item in value]
        case asyncpg.Range():
            ends = ",".join(as_text(end) for end in (value.lower, value.upper))
            return "empty" if value.isempty else f"{'(['[value.lower_inc]}{ends}{')]'[value.upper_inc]}"
        case asyncpg.BitString():
            return value.as_string().replace(" ", "")
    return str(value)


def as_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, datetime):
        return value.isoformat(" ").replace("+00:00", "Z")
    plain = _jsonable(value)
    return plain if isinstance(plain, str) else json_text(plain, ensure_ascii=False)


def to_second(instant: str | datetime | None) -> datetime | None:
    """For a table, where an instant that never comes is left blank."""
    moment = datetime.fromisoformat(instant) if isinstance(instant, str) else instant
    return None if moment is None or moment == NEVER else moment.astimezone(UTC).replace(microsecond=0)
