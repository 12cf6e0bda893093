"""What is worth telling a user about a schedule that was read without fault."""

import re
from datetime import datetime

from .clock_changes import ClockChange, changes, to_datetime, to_instant
from .crontab import CronDays
from .days import Days
from .rules import EqualGaps, OncePerReading, Rule
from .schedule import Schedule, rule_of
from .units import DAY
from .wording import clock_face, listed


def caveat(schedule: Schedule) -> str | None:
    """Return a warning where a schedule may not mean what its author expects."""
    warnings = []
    rule = rule_of(schedule)
    if not isinstance(rule, EqualGaps):
        calendar, last = rule.readings.calendar, rule.readings.seconds[-1]
        if isinstance(calendar, CronDays) and calendar.either_day_field:
            warnings.append(
                "Both day fields are set, so it runs on a day that matches either one, as in Debian cron. "
                "Celery would need both to match."
            )
        if last > DAY and calendar != Days(start=calendar.start):
            warnings.append(
                "The window crosses midnight and belongs to the day on which it opens, "
                f"so it runs until {clock_face(last)} on the day after."
            )
    if fixed := re.fullmatch(r"Etc/GMT([+-])([1-9][0-9]?)", schedule.zone.key):
        sign = "-" if fixed[1] == "+" else "+"
        warnings.append(f"{schedule.zone.key} is UTC{sign}{fixed[2]}: these names reverse the sign.")
    return " ".join(warnings) or None


def clock_change_notes(schedule: Schedule, after: datetime, until: datetime) -> list[str]:
    """Say what each clock change in (after, until] does to this schedule."""
    return [
        f"On {to_datetime(change.old_reading).date()} the clocks in {schedule.zone.key} go "
        f"{'forward' if change.new_offset > change.old_offset else 'back'} "
        f"from {clock_face(change.old_reading)} to {clock_face(change.new_reading)}"
        f"{' the next day' if change.new_offset - change.old_offset >= DAY else ''}. "
        + _effect(rule_of(schedule), change)
        for change in changes(schedule.zone, to_instant(after), to_instant(until))
    ]


def _effect(rule: Rule, change: ClockChange) -> str:
    if isinstance(rule, EqualGaps):
        return "The gaps between runs stay equal, so their local times shift."
    low, high = sorted((change.old_reading, change.new_reading))
    count = rule.readings.count(low - 1, high - 1)
    if count == 0:
        return "No run falls in that span, and runs keep their local time."
    if count > 3:
        runs = f"The {count} runs due in that span"
    else:
        due = [rule.readings.first_after(low - 1)]
        while len(due) < count:
            due.append(rule.readings.first_after(due[-1]))
        runs = f"The run{'s' * (count > 1)} due at {listed(map(clock_face, due))}"
    forward = change.new_offset > change.old_offset
    if isinstance(rule, OncePerReading):
        return f"{runs} will happen once, " + (f"at {clock_face(high)}." if forward else "the first time round.")
    return f"{runs} will " + ("not happen." if forward else "happen twice, once on each pass.")
