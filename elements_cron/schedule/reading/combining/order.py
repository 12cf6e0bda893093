"""What the order of clauses says: how far an exception reaches, and which clauses can't be one recurrence."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from ...errors import TWO_SCHEDULES, ScheduleError
from ...values.units import DAILY, HOUR, Period
from ..clauses import DAY_CLAUSES, Clause, Clauses

# These kinds may go on in a second clause, if it follows at once: "at 9am and at 5pm".
_CONTINUED = ("weekdays", "months", "dates", "times", "offsets", "window")
# These may come twice anywhere: "every 5m, every day".
_REPEATABLE = ("frequency", "scope", "offsets")


def mark_exceptions(clauses: Sequence[Clause]) -> None:
    """Let an exception go on through the clauses that are listed after it: "except sundays and in july"."""
    for previous, clause in pairwise(clauses):
        if not previous.excepted or clause.opens_exception or not clause.link or clause.opens_with("REPEATS"):
            continue
        if clause.kind == "start" and clause.is_joined and clause.find("TO"):
            raise clause.refused("could except those dates or keep to them", 'Write "and on 2027-12-24 to 2027-12-31".')
        if clause.kind in (*DAY_CLAUSES, "fixed_dates", "window", "times"):
            clause.excepted = clause.is_joined or clause.kind == previous.kind


def clash(clauses: Iterable[Clause]) -> ScheduleError | None:
    """Return the reason why these clauses can't be one recurrence, if there is one."""
    seen, previous = set(), None
    for clause in clauses:
        if previous and not clause.excepted:
            goes_on = clause.link and not previous.excepted and previous.kind == clause.kind in _CONTINUED
            if clause.link and clause.is_joined and not goes_on:
                repair = f"Leave this word out if they narrow each other. {TWO_SCHEDULES}"
                return clause.link.refused("joins two different things", repair)
            if clause.kind in seen and clause.kind not in _REPEATABLE and not goes_on:
                repair = f'List them together, as in "mon and fri at 9am and 5pm". {TWO_SCHEDULES}'
                return clause.refused("answers the same question twice", repair)
        seen.add("" if clause.excepted else clause.kind)
        previous = clause
    return None


def check_order(clauses: Sequence[Clause]) -> None:
    """Refuse clauses whose place leaves it unclear what they go with."""
    # Whether this clause could be more of an exception, as the hours of "except sundays 2am to 4am" could.
    in_reach = False
    for index, clause in enumerate(clauses):
        previous = clauses[index - 1] if index else None
        if clause.opens_exception and in_reach and not clause.is_joined and not clause.shared:
            repair = 'Write one "except", and join its days with "and".'
            raise clause.refused("could add to the exception or undo it", repair)
        if clause.excepted:
            in_reach = True
        elif in_reach and previous and previous.excepted and clause.kind in DAY_CLAUSES:
            repair = 'Put the "except" part last, and join its days with "and".'
            raise clause.refused("doesn't show whether these days are excepted too", repair)
        elif in_reach and (in_reach := not _sets_pace(Clauses(clauses[:index]), clause)):
            if _may_narrow_exception(Clauses(clauses[:index]), clause):
                repair = 'Say when to run first, and put the "except" part last. It takes whole days, or daily hours.'
                raise clause.refused("doesn't show whether this is part of the exception", repair)
        elif previous and clause.kind in ("weekdays", "dates") and clause.opens_with("ON"):
            _check_days_govern_all(Clauses(clauses[:index]), previous, clause)
        if previous and clause.kind == "end" and not clause.shared and _may_end_range(previous, clause):
            repair = 'Give both dates in full, as in "2027-12-24 to 2028-01-02", or write ", until 2028-01-02".'
            raise clause.refused("could end a range of days or the schedule", repair)


def _may_end_range(previous: Clause, end: Clause) -> bool:
    """Spot "dec 24 to jan 2, 2028" and "from 13 to 15 march 2027", where one year or month may go for both ends."""
    if end.link or not end.opens_with("UNTIL") or (end.find("NUMERIC_DATE") and end.words[0].text == "until"):
        return False
    if previous.kind == "start_time" or not previous.find("MONTH"):
        is_number = previous.kind in ("dates", "start_time") and previous.words[-1].is_a("NUMBER", "NTH")
        return is_number and end.words[1].is_a("DAY_NUMBER") and not end.find("NUMERIC_DATE")
    return previous.kind in ("dates", "months")


def _sets_pace(earlier: Clauses, clause: Clause) -> bool:
    """Tell whether a clause after an exception opens the main part, as in "except sundays, every 5m"."""
    if not clause.opens_with("REPEATS") or clause.kind not in ("frequency", "part") or earlier.steps:
        return False
    period: Period = clause.value if clause.kind == "frequency" else DAILY
    is_first = len(earlier.excepted) == len(earlier.in_order)
    return period.measure == "second" or period == DAILY or (period.size == 1 and is_first)


def _may_narrow_exception(earlier: Clauses, clause: Clause) -> bool:
    """Spot "except sundays from 2am to 4am", where only a clause that can't pick some of the runs is safe."""
    if clause.kind == "offsets":
        return bool(earlier.all("offsets")) or any(step < HOUR for step in earlier.steps)
    if clause.kind == "times":
        return bool(earlier.steps)
    if clause.kind == "frequency":
        return bool(clause.value.measure != "second")
    return clause.kind not in ("count", "start", "end", "zone", "calendar", "fixed_dates")


def _check_days_govern_all(earlier: Clauses, previous: Clause, clause: Clause) -> None:
    """Refuse "daily at 9am and 5pm on fridays" and "starting at 9am on monday"."""
    has_days = earlier.one("weekdays", "dates") or any(each.value == DAILY for each in earlier.frequencies)
    several_times = sum(len(times.value) for times in earlier.all("times")) > 1
    if previous.kind == "start_time" or (previous.kind == "times" and has_days and several_times):
        cause = "doesn't show whether these days go with all of it or only the last time"
        raise clause.refused(cause, f"Put the days first. {TWO_SCHEDULES}")
