"""The rules that move a day."""

from dataclasses import replace
from typing import Any

from ...values.days import Shift
from ...values.units import BUSINESS_DAYS, WHOLE_WEEK, WORKING_WEEK
from ..clauses import Clause
from .names import kinds_named
from .numbers import whole_number

_FURTHEST_SHIFTS = {WHOLE_WEEK: 366, WORKING_WEEK: 100, BUSINESS_DAYS: 100}


class Shifts:
    def shifted(self, _: Clause, children: list[Any]) -> list[Clause]:
        shift, dates = children[-2], children[-1][0].value
        span = dates.spans[0]
        is_bare = not (dates.among or dates.month_first) and span.words[0].is_a("ORDINAL", "FIRST_OR_LAST")
        if is_bare and span.first <= 5 and shift.value.among != WHOLE_WEEK:
            repair = 'Give it a noun, as in "the friday before the last day".'
            raise span.words[0].refused("doesn't say what is counted", repair)
        return [shift, *children[-1]]

    def shift(self, clause: Clause, _: list[Any]) -> Clause:
        [step], first = clause.find("DAY", "WEEK", "WEEKDAY"), clause.words[0]
        back, among = bool(clause.find("BEFORE", "ON_OR_BEFORE", "PREVIOUS")), kinds_named(step)
        inclusive = bool(clause.find("ON_OR_AFTER", "ON_OR_BEFORE", "OR"))
        count = whole_number(first) if first.is_a("NUMBER", "NTH") else 1
        count = (1 if count == -1 and back else count) * (7 if step.is_a("WEEK") else 1)
        if step.is_a("WEEKEND", "WEEKNIGHT", "HOLIDAY") or (inclusive and among == WHOLE_WEEK):
            raise step.refused("moves by something other than days", "Move by days, weekdays or business days.")
        # "mondays after", "the week before" and "the 3 days before" may each be all of those days.
        is_several = first.after_the if first.is_a("NUMBER", "A") else step.text.endswith("days") or step.is_a("WEEK")
        if is_several or (first.is_a("NEXT") and back) or (first.is_a("OR") and step.is_a("DAY_NAME")):
            repair = 'Write "first monday after the 15th" for one day, or "mondays from the 16th to the last" for all.'
            raise clause.refused("doesn't show whether that is one day or several", repair)
        if (most := _FURTHEST_SHIFTS.get(among, 52)) < count or count < 1:
            raise first.refused("moves too far, or not at all", f"Move by 1 to {most} of those days.")
        steps = 0 if clause.find("NEAREST") else -count if back else count
        return replace(clause, value=Shift(steps, among, inclusive))

    def roll(self, clause: Clause, children: list[Any]) -> list[Clause]:
        return [self.shift(replace(clause, kind="shift"), children)]
