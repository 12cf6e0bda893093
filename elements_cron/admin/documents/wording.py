"""Instants, durations and tracebacks in few words, for the pages and the command line."""

import json
import re
from collections.abc import Callable
from datetime import datetime
from itertools import pairwise
from typing import Any

from elements_cron.admin.documents import Document
from elements_cron.schedule import load_zone
from elements_cron.store.jobs.phases import NEVER

_UNITS = ((86_400, "d"), (3600, "h"), (60, "min"), (1, "s"))
_LONGEST_FIELDS = 20_000


def span(seconds: float) -> str:
    """At most two units, and the second only while it matters."""
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 10:
        return f"{round(seconds, 1):g} s"
    for (size, unit), (finer, finer_unit) in pairwise(_UNITS):
        if seconds >= size:
            whole, rest = int(seconds // size), int(seconds % size // finer)
            return f"{whole} {unit} {rest} {finer_unit}" if rest and whole < 10 else f"{whole:,} {unit}"
    return f"{int(seconds)} s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def seconds_between(earlier: str, later: str) -> float:
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


def relative(instant: str, now: str) -> str:
    seconds = seconds_between(now, instant)
    if -1 < seconds <= 0:
        return "just now"
    return f"in {span(int(seconds) + 1)}" if seconds > 0 else f"{span(int(-seconds))} ago"


def wall_time(instant: str, zone: str | None = None, now: str | None = None) -> str:
    local = datetime.fromisoformat(instant).astimezone(load_zone(zone or "UTC"))
    year = "" if now and now[:4] == str(local.year) else f" {local.year}"
    name = f"{local:%Z}" if f"{local:%Z}".isalpha() else f"UTC{local:%Z}"  # Many zones have only a number.
    return f"{local:%a} {local.day} {local:%b}{year}, {local:{'%H:%M:%S' if local.second else '%H:%M'}} {name}"


def never(instant: str) -> bool:
    return datetime.fromisoformat(instant) >= NEVER


def lateness(run: Document) -> float | None:
    """None for a run that somebody asked for, or that never started."""
    if run["requested_by"] or run["status"] == "missed":
        return None
    return max(seconds_between(run["scheduled_at"], run["ran_at"]), 0)


def duration(run: Document) -> float | None:
    return None if run["duration_ms"] is None else run["duration_ms"] / 1000


def gist(error: str | None) -> str:
    """The exception of a traceback: the first line at the margin after its last frame.

    A sentence before the traceback, such as that of a timeout, is the cause, and the exception only its effect.
    """
    if sentence := re.match(r"(\w+ .*)\n\n", error or ""):
        return sentence[1]
    after_frames = re.split(r'(?m)^ +(?:\| +)?File ".*\n', error or "")[-1]
    lines = [line for line in after_frames.splitlines() if line.strip()]
    found = next((line for line in lines if not line.startswith(" ")), None)
    found = found or next((line for line in reversed(lines) if re.search(r"\w\w", line)), "").strip(" |")
    return found.removeprefix("elements_cron.jobs.errors.")


def fields(values: object, indent: int | None = None) -> str:
    text = json.dumps(values, ensure_ascii=False, indent=indent)
    return text if len(text) <= _LONGEST_FIELDS else f"{text[:_LONGEST_FIELDS]}…\n(The JSON of this page has the rest.)"


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (span, counted, seconds_between, relative, wall_time, never, lateness, duration, gist, fields)
}
