"""What is worth telling a user about a schedule that was read without fault."""

import re
from datetime import datetime

from ..instants.clock_changes import ClockChange, changes, to_datetime, to_instant
from ..instants.ticks import due_while_clock_shows
from ..schedule import Schedule, ticks_of
from ..values.days import EVERY_DAY, CronDays, Pattern
from ..values.holidays import years_covered
from ..values.recurrences import EqualGaps, OnDays, Recurrence
from ..values.units import DAY, LAST_DATE, WHOLE_WEEK
from .wording import clock_face, listed

# Most calendars of holidays go on to this year or the next, which is too far off to warn of.
_USUAL_LAST_YEAR = 2099


def caveat(schedule: Schedule) -> str | None:
    """Return a warning where a schedule may not mean what its author expects."""
    warnings = []
    for each in ticks_of(schedule).recurrences:
        days, skipped = each.days.days, each.days.skipped
        if isinstance(days, CronDays) and days.either_day_field:
            warnings.append(
                "Both day fields are set, so it runs on a day that matches either one, as in Debian cron. "
                "Celery would need both to match."
            )
        if (
            isinstance(each, OnDays)
            and each.times.seconds[-1] > DAY
            and (days != EVERY_DAY or skipped or each.days.end)
        ):
            warnings.append(
                "The window crosses midnight and belongs to the day on which it opens, "
                f"so it runs until {clock_face(each.times.seconds[-1])} on the day after."
            )
        if isinstance(days, Pattern) and skipped and any(len(pick.among & WHOLE_WEEK) == 5 for pick in days.picks):
            warnings.append('A run on an excepted day is dropped, not moved. To move it, count "business day" instead.')
        if calendar := each.days.holidays:
            last_year = years_covered(calendar)[-1]
            if last_year < min(_USUAL_LAST_YEAR, (each.days.end or LAST_DATE).year):
                warnings.append(
                    f"The holidays of {calendar} are known only up to {last_year}, so it ends with that year. "
                    "Upgrade the holidays package before then."
                )
    if fixed := re.fullmatch(r"Etc/GMT([+-])([1-9][0-9]?)", schedule.zone.key):
        sign = "-" if fixed[1] == "+" else "+"
        warnings.append(f"{schedule.zone.key} is UTC{sign}{fixed[2]}: these names reverse the sign.")
    return " ".join(dict.fromkeys(warnings)) or None


def clock_change_notes(schedule: Schedule, after: datetime, until: datetime) -> list[str]:
    """Say what each clock change in (after, until] does to this schedule, from its first tick to its last."""
    ticks = ticks_of(schedule)
    return [
        f"On {to_datetime(change.old_reading).date()} the clocks in {schedule.zone.key} go "
        f"{'forward' if change.new_offset > change.old_offset else 'back'} "
        f"from {clock_face(change.old_reading)} to {clock_face(change.new_reading)}"
        f"{' the next day' if change.new_offset - change.old_offset >= DAY else ''}. "
        + (
            " ".join(dict.fromkeys(filter(None, (_effect(each, change) for each in ticks.recurrences))))
            or "No run falls in that span, and runs keep their local time."
        )
        for change in changes(schedule.zone, max(to_instant(after), ticks.first - 1), to_instant(until))
        if ticks.next_after(change.instant - 1) is not None
    ]


def _effect(recurrence: Recurrence, change: ClockChange) -> str | None:
    if isinstance(recurrence, EqualGaps):
        return "The gaps between runs stay equal, so their local times shift."
    low, high = sorted((change.old_reading, change.new_reading))
    if not (due := sorted(due_while_clock_shows(recurrence, low, high))):
        return None
    runs = f"The run{'s' * (len(due) > 1)} due at {listed(map(clock_face, due))}"
    runs = f"The {len(due)} runs due in that span" if len(due) > 3 else runs
    forward = change.new_offset > change.old_offset
    if not recurrence.follows_clock:
        return f"{runs} will happen once, " + (f"at {clock_face(high)}." if forward else "the first time round.")
    return f"{runs} will " + ("not happen." if forward else "happen twice, once on each pass.")
