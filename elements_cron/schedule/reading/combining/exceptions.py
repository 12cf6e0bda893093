"""Reads the days after "except"."""

from dataclasses import replace
from itertools import pairwise

from ...values.days import Pick, Skipped
from ...values.units import DAILY, HOLIDAY, MONTHLY, WHOLE_WEEK, WORKING_WEEK, Kinds, Period
from ..clauses import Clause, Clauses
from .picks import in_period, read_picks


def read_skipped(clauses: Clauses, weekdays: Kinds, picks: set[Pick]) -> Skipped:
    """Return the days excepted from a schedule that runs on these weekdays and picks. Either may be empty."""
    excepted = Clauses([replace(clause, excepted=False) for clause in clauses.excepted])
    _check_clear(excepted)
    for clause in excepted.all("weekdays"):
        is_plain = not clause.shared and not clauses.one("shift") and weekdays <= WHOLE_WEEK
        if is_plain and clause.value & WHOLE_WEEK - (weekdays or WHOLE_WEEK):
            raise clause.refused("excepts a day on which it doesn't run", "List just the days on which it should run.")
        if HOLIDAY in clause.value and any(pick.among == WORKING_WEEK for pick in picks):
            repair = 'Count business days, as in "last business day of the month".'
            raise clause.refused("could drop a run that falls on a holiday, or move it", repair)
    skipped: set[Pick] = set()
    for clause, (found, scope) in zip(excepted.all("dates"), read_picks(excepted.all("dates")), strict=True):
        if _may_count_runs(clause, found, clauses, has_weekdays=bool(weekdays), has_picks=bool(picks)):
            repair = 'Write "except the first day" or "except the first monday".'
            raise clause.refused("doesn't say what is counted", repair)
        skipped |= in_period(found, scope.value, clause) if scope and scope.value != MONTHLY else found
    dates = excepted.union("fixed_dates")
    return Skipped(excepted.union("weekdays"), excepted.union("months"), frozenset(skipped), dates)


def _check_clear(excepted: Clauses) -> None:
    for clause in excepted.all("alternate_weekdays", "dates"):
        scope = clause.value.scope if clause.kind == "dates" else None
        odd_scope = scope and scope.value not in (MONTHLY, Period("quarter"), Period("year"))
        if clause.kind == "alternate_weekdays" or clause.opens_with("EVERY") or odd_scope:
            raise clause.refused("excepts days that are unclear", 'Write "except the 2nd friday of the month", say.')
    for earlier, later in pairwise(excepted.in_order):
        if (earlier.kind, later.kind) == ("dates", "fixed_dates") and later.find("MONTH"):
            raise later.refused("doesn't show which dates that year goes with", 'Write each as "2027-12-24".')


def _may_count_runs(clause: Clause, found: set[Pick], whole: Clauses, *, has_weekdays: bool, has_picks: bool) -> bool:
    """Spot "mondays except the first", "hourly except the last" and "every quarter except the 4th"."""
    if clause.value.among or any(pick.month for pick in found):
        return False
    in_words = all(pick.position <= 5 for pick in found) and clause.value.spans[0].words[0].text[0].isalpha()
    if clause.value.scope:
        return in_words and has_weekdays
    if has_picks and not whole.one("dates"):
        return True
    return in_words and (has_weekdays or any(each.value != DAILY for each in whole.frequencies))
