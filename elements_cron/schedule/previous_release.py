"""What exists only for the sake of the previous release, which may run beside this one."""

from .schedule import Schedule, sole_recurrence
from .values.days import CronDays, Pattern
from .values.recurrences import EqualGaps


def previous_release_reads(schedule: Schedule) -> bool:
    """Tell whether the previous release reads this schedule's description, and to the same ticks."""
    if not (only := sole_recurrence(schedule)):
        return False
    days = only.days
    is_new = days.end or days.holidays or days.skipped.dates or (days.skipped and isinstance(only, EqualGaps))
    return isinstance(days.days, Pattern | CronDays) and not is_new
