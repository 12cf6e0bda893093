"""Schedules in canonical English. These words identify stored schedules, so they must not change."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from zoneinfo import ZoneInfo

from ..instants.ticks import Ticks
from ..schedule import Schedule
from ..values.days import EVERY_DAY, Limited, Pattern, Pick, Shift, Shifted, pattern_of
from ..values.recurrences import EqualGaps, OnDate, OnDays
from ..values.times import Times, Window
from ..values.units import (
    BUSINESS_DAY,
    BUSINESS_DAYS,
    DAILY,
    DAY,
    HOLIDAY,
    MONTH_NAMES,
    WEEKDAY_NAMES,
    WHOLE_WEEK,
    WHOLE_YEAR,
    WORKING_WEEK,
    Kinds,
)
from .wording import clock_face, every, every_interval, listed, ordinal, spans


def described(recurrences: Sequence[OnDays | EqualGaps], zone: ZoneInfo) -> Schedule:
    """Return the union of these as a schedule, with its description."""
    parts = {_recurrence(each): each for each in recurrences}
    calendar = next((f" with {each.days.holidays} holidays" for each in recurrences if each.days.holidays), "")
    return Schedule(zone, in_zone("; ".join(parts) + calendar, zone), Ticks(tuple(parts.values()), zone))


def in_zone(text: str, zone: ZoneInfo) -> str:
    return text if zone.key == "UTC" else f"{text} in {zone.key}"


def kinds_of_day(kinds: Kinds, conjunction: str = "and") -> str:
    if kinds in (WHOLE_WEEK, WORKING_WEEK):
        return "day" if kinds == WHOLE_WEEK else "weekday"
    by_calendar = [name for kind, name in ((BUSINESS_DAY, "business day"), (HOLIDAY, "holiday")) if kind in kinds]
    return listed(spans(kinds & WHOLE_WEEK, WEEKDAY_NAMES.__getitem__) + by_calendar, conjunction)


def _recurrence(recurrence: OnDays | EqualGaps) -> str:
    if isinstance(recurrence, OnDate):
        return f"on {recurrence.days.start} at {listed(map(clock_face, recurrence.times.seconds))}"
    days = recurrence.days.days
    pattern, shift = pattern_of(recurrence.days), days.shift if isinstance(days, Shifted) else None
    # Beside days of the month, months are written as an exception: "the 31st in june" would be read as a date.
    months_kept = pattern.months if pattern.picks or pattern.cycle.measure == "month" else WHOLE_YEAR
    which_days = _days(pattern, shift, says_months=pattern.months != months_kept)
    if isinstance(recurrence, EqualGaps):
        text = every_interval(recurrence.gap)
    elif not recurrence.times.step:
        text = f"{which_days} at {listed(map(clock_face, recurrence.times.seconds))}"
    else:
        text = _interval(recurrence.times) + ("" if days == EVERY_DAY else f", {which_days}")
    return text + _limits(recurrence.days, WHOLE_YEAR - months_kept, recurrence.outside)


def _interval(times: Times) -> str:
    text = every_interval(times.step or 0)
    for unit, marks in (("minute", times.at_minutes), ("second", times.at_seconds)):
        text += f" at {unit} {listed(spans(marks))}" if marks else ""
    return f"{text} {_window(times.window)}" if times.window else text


def _window(window: Window) -> str:
    ends = [clock_face(end) for end in window]
    if window[1] >= DAY and all("10" <= end < "13" for end in ends):
        # "between 11:00 and 10:00" doesn't show that it goes the long way round.
        ends = [end + ("pm" if end >= "12" else "am") for end in ends]
    return f"between {listed(ends)}"


def _days(days: Pattern, shift: Shift | None, *, says_months: bool) -> str:
    (measure, size), kinds = days.cycle, kinds_of_day(days.weekdays)
    before, after = _shift(shift) if shift else (" on", "")
    months = f" in {_months(days.months)}" if says_months else ""
    if days.picks:
        if days.cycle == DAILY:
            measure = "year" if any(pick.month for pick in days.picks) else "month"
        text = f"{every(size, measure)}{before} {_picks(days.picks)}"
        text += "" if days.weekdays == WHOLE_WEEK else f" if it is a {kinds_of_day(days.weekdays, 'or')}"
    elif size == 1 or measure in ("month", "year"):
        text = f"every {kinds}{months}" + (f" of every {ordinal(size)} {measure}" if size > 1 else "")
    elif measure == "day" and days.weekdays == WHOLE_WEEK:
        text = every(size, measure) + months
    else:
        every_kind = (
            "monday to sunday" if days.weekdays == WHOLE_WEEK else kinds + "s" * (kinds in ("weekday", "business day"))
        )
        text = f"{every(size, measure)} on {every_kind}{months}"
    return text + after


def _shift(shift: Shift) -> tuple[str, str]:
    """Return the words before and after the days that are shifted."""
    (steps, among, inclusive), kind = shift, kinds_of_day(shift.among)
    if among in (WORKING_WEEK, BUSINESS_DAYS) and inclusive and abs(steps) == 1:
        return " on", f" or the {'next' if steps > 0 else 'previous'} {kind}"
    if not steps:
        return f" on the {kind} nearest", ""
    side = ("on or " if inclusive else "") + ("after" if steps > 0 else "before")
    if among in (WHOLE_WEEK, WORKING_WEEK, BUSINESS_DAYS) and not inclusive:
        return f", {abs(steps)} {kind}{'s' * (abs(steps) > 1)} {side}", ""
    return f" on the {ordinal(abs(steps))} {kind} {side}", ""


def _limits(days: Limited, months: frozenset[int], outside: frozenset[Window]) -> str:
    skipped, exceptions = days.skipped, []
    if kinds := skipped.kinds:
        exceptions.append(f"on {kinds_of_day(kinds)}s")
    if monthly := [pick for pick in skipped.picks if not pick.month]:
        exceptions.append(f"on {_picks(monthly)} of the month")
    if yearly := [pick for pick in skipped.picks if pick.month]:
        exceptions.append(f"on {_picks(yearly)}")
    if months := months | skipped.months:
        exceptions.append(f"in {_months(months)}")
    if dates := [f"{first} to {last}" if first < last else str(first) for first, last in sorted(skipped.dates)]:
        exceptions.append(f"on {listed(dates)}")
    exceptions += [_window(ends) for ends in sorted(outside) if ends[0] < ends[1]]
    if times := [clock_face(first) for first, last in sorted(outside) if first == last]:
        exceptions.append(f"at {listed(times)}")
    text = f" except {' and '.join(exceptions)}" if exceptions else ""
    text += f" starting {days.start}" if days.start else ""
    return text + (f"{',' * bool(exceptions and not days.start)} until {days.end}" if days.end else "")


def _months(months: Iterable[int]) -> str:
    return listed(spans(months, lambda month: MONTH_NAMES[month - 1]))


def _picks(picks: Iterable[Pick]) -> str:
    by_month: dict[int, set[Pick]] = defaultdict(set)
    for pick in picks:
        by_month[pick.month or 0].add(pick._replace(month=None))
    months_sharing: dict[frozenset[Pick], list[int]] = defaultdict(list)
    for month in sorted(by_month):
        months_sharing[frozenset(by_month[month])].append(month)
    return " and on ".join(_picks_of(shared, months) for shared, months in months_sharing.items())


def _picks_of(picks: frozenset[Pick], months: list[int]) -> str:
    if all(pick.among == WHOLE_WEEK and pick.position > 0 for pick in picks):
        numbers = [pick.position for pick in picks]
        if len(months) == 1 and months[0]:
            return f"{_months(months)} {listed(spans(numbers))}"
        text = f"the {listed(spans(numbers, ordinal))}"
    else:
        kinds = sorted({pick.among for pick in picks}, key=lambda among: (-len(among), min(among)))
        text = " and ".join(_positions([p.position for p in picks if p.among == kind], kind) for kind in kinds)
    return f"{text} of {_months(months)}" if months[0] else text


def _positions(positions: list[int], among: Kinds) -> str:
    names = spans((p for p in positions if p > 0), ordinal) + spans((p for p in positions if p < 0), ordinal)
    if among in (WORKING_WEEK, BUSINESS_DAYS):
        return " and ".join(f"the {name} {kinds_of_day(among)}" for name in names)
    return f"the {listed(names)} {kinds_of_day(among)}"
