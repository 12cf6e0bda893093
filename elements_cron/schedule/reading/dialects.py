"""Other schedulers' expressions. They look like cron and differ from it, so each is refused with its translation."""

import re
from zoneinfo import ZoneInfo

from ..describing.wording import every, ordinal
from ..errors import ScheduleError, refusal
from ..values.units import WEEKDAY_NAMES
from .crontab import FIVE_FIELDS, from_fields, without_zone

_NO_PHRASE = "It has no exact translation. Say in words on which days and at which times it should run."
_NUMBERS = r"[-0-9*?,/#LWH()]+"
_FIELD = re.compile(rf"{_NUMBERS}|(?:{_NUMBERS}|[A-Z]{{3}}(?![A-Z]))++")
_DAY = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in WEEKDAY_NAMES)
_SYSTEMD = re.compile(
    rf"(?P<weekdays>(?:(?:{_DAY})(?:\.\.|-|,)?)+)? ?"
    r"(?:(?:(?P<year>[*0-9.,/]+)-)?(?P<month>[*0-9.,/]+)(?P<link>[-~])(?P<day>[*0-9.,/]+))? ?"
    r"(?:(?P<hour>[*0-9.,/]+):(?P<minute>[*0-9.,/]+)(?::(?P<second>[*0-9.,/]+))?)?",
    re.I,
)
_SYSTEMD_WORDS = ("minutely", "hourly", "daily", "weekly", "monthly", "quarterly", "semiannually", "yearly", "annually")


def refuse_dialects(phrase: str, zone: ZoneInfo) -> None:
    """Raise if this is an expression of EventBridge, Quartz, Spring, Jenkins or systemd."""
    if call := re.fullmatch(r"\s*(cron|rate)\s*\((.*)\)\s*", phrase, re.I | re.S):
        raise _eventbridge(phrase, call[2].upper().split(), zone)
    tokens, own_zone = without_zone(phrase, zone)
    suffix = "" if own_zone is zone else f" in {own_zone.key}"
    text = " ".join(token[0] for token in tokens).upper().removeprefix("CRON ")
    event, fields = text.removeprefix("ONCALENDAR=").strip(), text.split()
    if event != text or (_SYSTEMD.fullmatch(event) and re.search(r"\.\.|[*/].*:|:.*[*/]|\*[-~]|-\*", event)):
        raise _refusal(phrase, "is a systemd calendar event", _systemd(event), suffix)
    if not all(_FIELD.fullmatch(field) for field in fields) or not re.fullmatch(_NUMBERS, fields[0]):
        return
    if len(fields) == 5 and re.search(r"\bH\b", text):
        same = _phrase([_jenkins(field, lowest) for field, lowest in zip(fields, "00110", strict=True)])
        advice = ", which takes the first value that H allows. To spread tasks out, give them `jitter=`"
        raise _refusal(phrase, "has Jenkins's H, which stands for a different time in each job", same, suffix, advice)
    if len(fields) == 5 and "?" in fields[2::2]:
        cause = f"has a bad day-of-{'month' if fields[2] == '?' else 'week'} field"
        raise refusal(phrase, phrase.index("?"), cause, 'Write "*" for "?". Here 0 is sunday, where Quartz has 1.')
    if len(fields) == 6 and "?" in (fields[2], fields[4]):
        raise _eventbridge(phrase, fields, zone)
    if len(fields) in (6, 7) and not re.search("[,-] | [,-]", text):
        raise _with_seconds(phrase, fields, suffix)


def _refusal(phrase: str, cause: str, same: str | None, suffix: str = "", advice: str = "") -> ScheduleError:
    return refusal(phrase, 0, cause, f'Write "{same}{suffix}"{advice}.' if same else _NO_PHRASE)


def _eventbridge(phrase: str, fields: list[str], zone: ZoneInfo) -> ScheduleError:
    same, advice = None, ""
    if rate := re.fullmatch("([1-9][0-9]{0,3}) (MINUTE|HOUR|DAY)S?", " ".join(fields)):
        same, advice = every(int(rate[1]), rate[2].lower()), ", which counts by the clock and not from its creation"
    elif len(fields) == 6:
        same = _phrase([*fields[:4], _from_sunday_as_1(fields[4])], year=fields[5])
    # EventBridge's rules run in UTC.
    return _refusal(phrase, "is an EventBridge expression", same, "" if zone.key == "UTC" else " in UTC", advice)


def _with_seconds(phrase: str, fields: list[str], suffix: str) -> ScheduleError:
    second, *five = fields[:6]
    quartz = _phrase([*five[:4], _from_sunday_as_1(five[4])], second, *fields[6:])
    # Spring has no year, and steps through the week from monday.
    spring = quartz if len(fields) == 7 else None if "/" in five[4] else _phrase(five, second)
    if "?" not in five and len(fields) == 6:
        step = re.fullmatch(r"[*0]/(1|2|3|4|5|6|10|12|15|20|30)( \*){5}", " ".join(fields))
        same = f"every {step[1]}s" if step else spring
        repair = f'If the seconds come first, write "{same}{suffix}".' if same else FIVE_FIELDS
        return refusal(phrase, 0, "has more than five fields, and libraries disagree on where the seconds go", repair)
    if quartz == spring:
        return _refusal(phrase, "is a Quartz or Spring expression", quartz, suffix)
    choices = [f'"{same}{suffix}" for {name}' for name, same in (("Quartz", quartz), ("Spring", spring)) if same]
    repair = f"Write {' or '.join(choices)}." if choices else _NO_PHRASE
    return refusal(phrase, 0, "is for Quartz, where sunday is 1, or Spring, where it is 0", repair)


def _from_sunday_as_1(field: str) -> str:
    if "/" in field or re.search("(?<![0-9])[089]", field):
        return "unknown"
    return "6" if field == "L" else re.sub("(?<!#)[1-7]", lambda day: str(int(day[0]) - 1), field)


def _jenkins(field: str, lowest: str) -> str:
    field = re.sub(r"H\(([0-9]+-[0-9]+)\)(?=/)", r"\1", field)
    return re.sub(r"\bH\b", lowest, re.sub(r"H\(([0-9]+)-[0-9]+\)", r"\1", field).replace("H/", "*/"))


def _systemd(event: str) -> str | None:
    if event.lower() in _SYSTEMD_WORDS:
        return event.lower()
    found = _SYSTEMD.fullmatch(event)
    if not found or not event or (found["link"] == "~" and not re.fullmatch("[0-9]{1,2}", found["day"])):
        return None
    field = {name: value.replace("..", "-") for name, value in found.groupdict().items() if value}
    weekdays = re.sub("(?<=[A-Z]{3})[A-Z]+", "", field.get("weekdays", "*")).rstrip(",").replace("-SUN", "-7")
    day = f"L-{int(found['day']) - 1}" if found["link"] == "~" else field.get("day", "*")
    fields = [field.get("minute", "0"), field.get("hour", "0"), day, field.get("month", "*"), weekdays]
    return _phrase(fields, field.get("second", "0"), field.get("year", "*"))


def _phrase(fields: list[str], second: str = "0", year: str = "*") -> str | None:
    """Return the phrase for five fields as cron numbers them, where both day fields must match."""
    fields = ["*" if field == "?" else field for field in fields]
    years = re.fullmatch("(19[7-9][0-9]|2[01][0-9]{2})(?:-(2[01][0-9]{2}))?", year)
    if before_last := re.fullmatch("L-(1?[0-9]|2[0-7])", fields[2]):
        fields[2] = "L"
    is_plain = not re.fullmatch("[0-9]+W", fields[2]) or fields[4] == "*"
    if not (schedule := is_plain and from_fields(fields, ZoneInfo("UTC"), second, both_days=True)):
        return None
    same = schedule.describe()
    if same.startswith("cron") and (before_last or years):
        return None
    same = same.replace("last day", f"{ordinal(-1 - int(before_last[1]))} day") if before_last else same
    if years and years[1] <= (years[2] or years[1]):
        return f"{same} starting {years[1]}-01-01 until {years[2] or years[1]}-12-31"
    return same if year in ("*", "?") else None
