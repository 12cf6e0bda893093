"""Reading a timer call as a model wrote it. Each `ValueError` is written for the model, and gives the repair. Pure."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json

from elements_cron.agents.dates import check_one_off, read_when
from elements_cron.agents.descriptions import TIMER_TOOLS
from elements_cron.schedule import Schedule, describe_duration, load_zone, parse_duration, wall_clock

PARAMETERS: dict[str, dict[str, Any]] = {tool["name"]: tool["parameters"] for tool in TIMER_TOOLS}

_CLOCK_FIELDS = ("minute", "hour", "day_of_week", "day_of_month")
_LONGEST_DELAY = timedelta(days=366)
_LONGEST_TEXT = 1000
_TICKS_CHECKED = 10
_OR_IN_WORDS = 'Or give only `when` in place of the fields, like "every weekday at 8:30am" or "june 5 at 2pm".'
_READERS: dict[str, tuple[TypeAdapter[Any], str]] = {
    "integer": (TypeAdapter(int), "a whole number"),
    "boolean": (TypeAdapter(bool), "true or false"),
    "string": (TypeAdapter(str, config={"coerce_numbers_to_str": True, "str_strip_whitespace": True}), "text"),
}


def read_arguments(tool: str, given: object) -> dict[str, Any]:
    """The arguments that have a value, converted to their types. Models send null or "" for one they don't want."""
    if tool not in PARAMETERS:
        raise ValueError(f"There is no tool {tool!r:.80}. The timer tools are {', '.join(PARAMETERS)}.")
    arguments, properties = _as_object(given), PARAMETERS[tool]["properties"]
    present = {name: value for name, value in arguments.items() if value is not None and str(value).strip()}
    faults = [f"{tool} has no argument {name!r:.80}." for name in arguments if name not in properties][:10]
    faults += [
        f"{name} is required: {properties[name]['description']}"
        for name in PARAMETERS[tool]["required"]
        if name not in present
    ]
    if faults:
        raise ValueError(" ".join([*faults, _usage(tool, arguments)]))
    return {name: _read(name, value, properties[name]["type"]) for name, value in present.items()}


def check_interval(interval: timedelta, shortest: timedelta) -> None:
    if interval < shortest:
        raise ValueError(
            f"That would wake you every {describe_duration(interval)}, and the shortest interval allowed is "
            f"{shortest.total_seconds():.12g} seconds. Choose that or a longer one."
        )


def check_schedule(arguments: dict[str, Any], shortest: timedelta, now: datetime) -> None:
    """A schedule whose first ticks are too close is refused, so that the model hears of the limit."""
    schedule = _schedule(arguments)
    if not (tick := schedule.next_after(now)):
        there = now.astimezone(schedule.zone)
        raise ValueError(f"{schedule.describe()} is over, since it is {there:%Y-%m-%d %H:%M} there. Give a later time.")
    if "when" in arguments:
        check_one_off(schedule, arguments["when"], tick, now, fires_once=arguments.get("max_fires") == 1)
    for _ in range(min(arguments.get("max_fires", _TICKS_CHECKED), _TICKS_CHECKED) - 1):
        if not (following := schedule.next_after(tick)):
            break
        # A day that the clocks shorten is still a day.
        on_the_clock = following.astimezone(schedule.zone) - tick.astimezone(schedule.zone)
        check_interval(max(following - tick, on_the_clock), shortest)
        tick = following


def _schedule(arguments: dict[str, Any]) -> Schedule:
    fields = {name: arguments[name] for name in _CLOCK_FIELDS if name in arguments}
    zone = load_zone(arguments["tz"])
    if "when" not in arguments:
        try:
            return wall_clock(tz=zone.key, **fields)
        except ValueError as error:
            raise ValueError(f"{error} {_OR_IN_WORDS}") from None
    if fields:
        raise ValueError(f"`when` takes the place of {', '.join(fields)}. Put the days and the time in `when` alone.")
    return read_when(arguments["when"], zone.key)


def _as_object(given: object) -> dict[str, Any]:
    if isinstance(given, str):
        try:
            given = from_json(given) if given.strip() else None
        except ValueError as error:
            raise ValueError(f"The arguments are not valid JSON ({error}). Send one JSON object.") from None
    if not isinstance(given, dict | None):
        raise ValueError('The arguments are not a JSON object. Send them as {"name": value, ...}.')
    return given or {}


def _usage(tool: str, arguments: dict[str, Any]) -> str:
    """Also names the tool that the stray arguments belong to, since they often show which one was meant."""
    own = PARAMETERS[tool]["properties"]
    usage = f"{tool} takes {', '.join(own) or 'no arguments'}."
    stray = arguments.keys() - own.keys()
    for other in TIMER_TOOLS:
        if theirs := [name for name in other["parameters"]["properties"] if name in stray - {"name", "reason"}]:
            usage += f" To use {' and '.join(theirs)}, call {other['name']} instead."
    return usage


def _read(name: str, value: Any, kind: str) -> Any:
    if kind == "number":
        return _read_seconds(name, value)
    if name == "day_of_week":  # `wall_clock` reads names, numbers and lists of them.
        return value
    reader, expected = _READERS[kind]
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        raise ValueError(f"{name} has {len(value):,} characters. Shorten it to {_LONGEST_TEXT:,}.")
    with suppress(ValueError):
        if kind == "boolean" or not isinstance(value, bool):
            return reader.validate_python(value)
    advice = f" {_OR_IN_WORDS}" if name in _CLOCK_FIELDS else ""
    raise ValueError(f"{name} is {value!r:.80}. Give {expected}.{advice}")


def _read_seconds(name: str, value: Any) -> timedelta:
    with suppress(ValueError):
        if (length := parse_duration(value)) <= _LONGEST_DELAY:
            return length
    raise ValueError(
        f"{name} is {value!r:.80}. Give a number of seconds from 0 to {_LONGEST_DELAY.total_seconds():.0f}, "
        "which is a year. For a date or a time of day, call cron_at."
    )
