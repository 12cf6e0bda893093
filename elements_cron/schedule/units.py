"""The measures of the clock and the calendar, and their names."""

from datetime import date
from typing import Literal, NamedTuple

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
EPOCH_DATE = date(1970, 1, 1)

WEEKDAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
LONGEST_MONTHS = dict(enumerate((31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31), start=1))

WHOLE_WEEK = frozenset(range(7))
WORKING_WEEK = frozenset(range(5))
WEEKEND = WHOLE_WEEK - WORKING_WEEK
WHOLE_YEAR = frozenset(range(1, 13))

Measure = Literal["second", "day", "week", "month", "quarter", "year"]


class Period(NamedTuple):
    """How often something comes round. Hours and minutes are held as seconds."""

    measure: Measure
    size: int = 1


DAILY = Period("day")
MONTHLY = Period("month")
