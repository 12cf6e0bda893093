"""A set of days in canonical English. These words identify stored schedules, so they must not change."""

from collections import defaultdict
from collections.abc import Iterable

from .days import Days, Pick
from .units import DAILY, MONTH_NAMES, WEEKDAY_NAMES, WHOLE_WEEK, WHOLE_YEAR, WORKING_WEEK
from .wording import every, listed, ordinal, spans


def describe_days(days: Days) -> str:
    """Say which days, but for what `describe_limits` adds."""
    measure, size = days.cycle
    if days.picks:
        if days.cycle == DAILY:
            measure = "year" if any(pick.month for pick in days.picks) else "month"
        text = f"{every(size, measure)} on {_picks(days.picks)}"
        return text if days.weekdays == WHOLE_WEEK else f"{text} if it is a {_weekdays(days.weekdays, 'or')}"
    months = f" in {_months(days.months)}" if days.months != WHOLE_YEAR and not _excepts_months(days) else ""
    if size == 1 or measure in ("month", "year"):
        text = f"every {'day' if days.weekdays == WHOLE_WEEK else _weekdays(days.weekdays)}{months}"
        return text if size == 1 else f"{text} of every {ordinal(size)} {measure}"
    if measure == "day" and days.weekdays == WHOLE_WEEK:
        return every(size, measure) + months
    weekdays = "weekdays" if days.weekdays == WORKING_WEEK else _weekdays(days.weekdays)
    return f"{every(size, measure)} on {weekdays}{months}"


def describe_limits(days: Days) -> str:
    """Say the exceptions and the start, which follow the times."""
    exceptions = []
    if monthly := [pick for pick in days.skipped if not pick.month]:
        exceptions.append(f"on {_picks(monthly)} of the month")
    if yearly := [pick for pick in days.skipped if pick.month]:
        exceptions.append(f"on {_picks(yearly)}")
    if days.months != WHOLE_YEAR and _excepts_months(days):
        exceptions.append(f"in {_months(WHOLE_YEAR - days.months)}")
    text = f" except {' and '.join(exceptions)}" if exceptions else ""
    return f"{text} starting {days.start}" if days.start else text


def _excepts_months(days: Days) -> bool:
    # "the 31st in june" would be read as a date.
    return bool(days.picks) or days.cycle.measure == "month"


def _weekdays(weekdays: frozenset[int], conjunction: str = "and") -> str:
    if weekdays == WORKING_WEEK:
        return "weekday"
    return listed(spans(weekdays, WEEKDAY_NAMES.__getitem__), conjunction)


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


def _positions(positions: list[int], among: frozenset[int]) -> str:
    names = spans((p for p in positions if p > 0), ordinal) + spans((p for p in positions if p < 0), ordinal)
    if among == WORKING_WEEK:
        return " and ".join(f"the {name} weekday" for name in names)
    return f"the {listed(names)} {'day' if among == WHOLE_WEEK else _weekdays(among)}"
