"""Calendars of holidays, from the `holidays` library, which is imported only when one is named."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable
from datetime import date, timedelta
from functools import lru_cache
from typing import TYPE_CHECKING

from ..errors import ScheduleError, check_length
from .units import BUSINESS_DAY, HOLIDAY

if TYPE_CHECKING:
    from holidays import HolidayBase

_CALENDAR = re.compile(r"(?P<place>[^- ]+)(?:-(?P<region>.+?))?(?P<categories>(?: [a-z_]+)*)")
# The years by which a calendar is judged. They are fixed, so that the verdict doesn't depend on the day.
_SAMPLE_YEARS = range(2030, 2033)
# A feast that is missing for this long has not merely fallen on weekends, which a market's calendar leaves out.
_LONGEST_ABSENCE = 12


def check_holidays(name: str) -> str:
    """Return the name of a calendar that is fit for a new schedule, as descriptions spell it."""
    calendar = calendar_named(name)
    if missing := _regional_holiday_left_out(calendar):
        place = calendar.split()[0]
        regions = ", ".join(f'"{place}-{region}"' for region in _load(place).subdivisions)
        raise ScheduleError(
            f'The calendar "{calendar}" has only the holidays that all its regions share, '
            f"so it takes {missing} for a business day. Name a region: {regions}."
        )
    return calendar


def calendar_named(name: str) -> str:
    """Return a calendar's name as descriptions spell it, such as "US", "DE-BY", "NYSE" or "JP bank"."""
    from holidays.registry import COUNTRIES, FINANCIAL

    text = name.strip() if isinstance(name, str) else ""
    check_length(text)
    place, *words = re.split(r"[-\s:+/]+", text.upper())
    if not any(place in codes[1:] for codes in (*COUNTRIES.values(), *FINANCIAL.values())):
        repair = 'Write the code of a country ("US"), a region ("DE-BY") or a market ("NYSE").'
        raise ScheduleError(f"{name!r:.60} is not a calendar of holidays. {repair}")
    known = _load(place)
    regions = {region.upper(): region for region in known.subdivisions}
    categories = {word.lower() for word in words} & set(known.supported_categories)
    if rest := [word for word in words if word.lower() not in categories]:
        if " ".join(rest) not in regions:
            raise _unknown_part(name, place, known)
        place += f"-{regions[' '.join(rest)]}"
    return " ".join([place, *sorted(categories - {known.default_category})])


@lru_cache(maxsize=1024)
def days_of_kind(calendar: str, year: int) -> dict[int, frozenset[date]]:
    """Return a year's holidays and its business days, which follow the calendar's own weekend."""
    if year not in years_covered(calendar):
        return {HOLIDAY: frozenset(), BUSINESS_DAY: frozenset()}
    closed = _load(calendar, [year])
    # Some countries work on a weekend to make up for a long holiday. A business day is never in the weekend.
    closed.weekend_workdays.clear()
    dates = (date(year, 1, 1) + timedelta(days) for days in range(date(year, 12, 31).timetuple().tm_yday))
    return {HOLIDAY: frozenset(closed), BUSINESS_DAY: frozenset(filter(closed.is_working_day, dates))}


@lru_cache(maxsize=256)
def years_covered(calendar: str) -> range:
    """Return the years whose holidays are known. The table of a movable feast may end before its calendar does."""
    stated = _load(calendar)
    with warnings.catch_warnings():
        # India's calendar warns of the years past its tables, which are asked for here on purpose.
        warnings.filterwarnings("ignore", "Requested Holidays are available only")
        closed = _load(calendar, range(_SAMPLE_YEARS.start, stated.end_year + 1))
    last_years = [stated.end_year]
    for name in {name for day in closed if day.year == _SAMPLE_YEARS.start for name in closed.get_list(day)}:
        days = closed.get_named(name, split_multiple_names=False)
        years = {day.year for day in days}
        is_movable_feast = years.issuperset(_SAMPLE_YEARS) and len({day.month for day in days}) > 1
        if is_movable_feast and max(years) < stated.end_year - _LONGEST_ABSENCE:
            last_years.append(max(years))
    return range(stated.start_year, min(last_years) + 1)


@lru_cache(maxsize=256)
def _regional_holiday_left_out(calendar: str) -> str | None:
    """Name a holiday that two thirds of a country's regions keep, and that its nationwide calendar lacks."""
    if "-" in calendar:
        return None
    nationwide, place = _load(calendar, _SAMPLE_YEARS[:1]), calendar.split()[0]
    regions = [_load(f"{place}-{region}", _SAMPLE_YEARS[:1]) for region in nationwide.subdivisions]
    kept = Counter(day for region in regions for day in sorted(region) if nationwide.is_working_day(day))
    for day, count in kept.most_common(1):
        if 3 * count >= 2 * len(regions):
            return next(region.get_list(day)[0] for region in regions if day in region)
    return None


def _unknown_part(name: str, place: str, known: "HolidayBase") -> ScheduleError:
    regions = [f"{place}-{region}" for region in known.subdivisions]
    categories = [f"{place} {each}" for each in known.supported_categories if each != known.default_category]
    choices = ", ".join([*[place] * (not _regional_holiday_left_out(place)), *regions, *categories])
    return ScheduleError(f"{name!r:.60} names no region or category of that calendar. Write one of {choices}.")


def _load(calendar: str, years: Iterable[int] = ()) -> "HolidayBase":
    from holidays import PUBLIC, country_holidays

    parts = _CALENDAR.fullmatch(calendar)
    assert parts
    categories = (PUBLIC, *parts["categories"].split())
    return country_holidays(parts["place"], parts["region"], years, language="en_US", categories=categories)
