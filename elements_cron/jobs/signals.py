"""`Signal`, and the names that signals go by. Pure."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from elements_cron.jobs.timer import instant
from elements_cron.store.text import checked

_MOST_NAMES = 100


@dataclass(frozen=True, slots=True)
class Signal:
    """What `cron.jobs.signal` sent."""

    name: str
    data: Any
    sent_at: datetime


def signal_in(entry: str | None) -> Signal | None:
    if entry is None:
        return None
    saved = json.loads(entry)
    return Signal(saved["name"], saved["data"], instant(saved["sent_at"]))


def read_data(text: str) -> object:
    """A signal's data as somebody typed it, perhaps on a phone that curls quotes. Nothing is None."""
    try:
        with suppress(ValueError):
            return json.loads(text.strip() or "null")
        return json.loads(text.replace("“", '"').replace("”", '"'))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"""The data is not JSON ({error}). Write it like {{"amount": 90}} or "text".""") from None


def signal_name(name: object) -> str:
    return checked("A signal's name", name)


def signal_names(names: str | Iterable[str]) -> list[str]:
    """Sorted, since the order means nothing."""
    many = [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
    if not 1 <= len(many) <= _MOST_NAMES:
        raise ValueError(f'It got {len(many):,} names of signals. Pass from 1 to {_MOST_NAMES}, like "paid".')
    return sorted(set(map(signal_name, many)))
