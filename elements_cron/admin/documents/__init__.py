"""What the store holds, as JSON. The pages are rendered from these documents too, so they can't show more."""

from datetime import datetime
from typing import Any

Document = dict[str, Any]


def instant(moment: datetime | None) -> str | None:
    return None if moment is None else moment.isoformat()


def document(row: Any, without: str = "") -> Document:
    """The fields of a named tuple, or of a dataclass with slots, with instants in ISO 8601."""
    values = {name: getattr(row, name) for name in getattr(row, "_fields", None) or row.__slots__ if name != without}
    return {name: value.isoformat() if isinstance(value, datetime) else value for name, value in values.items()}


def page_of(key: str, rows: list[Document], limit: int) -> Document:
    """`rows` holds one more than `limit` if there is a next page."""
    return {key: rows[:limit], "next_before": rows[limit - 1]["id"] if len(rows) > limit else None}
