"""Every so many days, weeks, months or years: which period counts, and what may fall within it."""

from dataclasses import replace
from itertools import pairwise

from ...errors import TWO_SCHEDULES
from ...values.days import Limited, Pattern
from ...values.units import DAILY, MONTHLY, Period, date_of, day_number
from ..clauses import Clause, Clauses
from ..transformer.names import kinds_named, month_named

_SHORTEST_FIRST = ("second", "day", "week", "month", "quarter", "year")


def settle_cycle(frequencies: list[Clause], *, has_picks: bool, has_days: bool) -> tuple[Period | None, bool]:
    """Return the one period that sets the pace, and whether it only frames days that are given otherwise."""
    if not frequencies:
        return None, False
    scopes_first = sorted(frequencies, key=lambda each: each.kind != "scope")
    is_scope: dict[Period, bool] = {each.value: each.kind == "scope" for each in scopes_first}
    match sorted(is_scope, key=lambda period: (_SHORTEST_FIRST.index(period.measure), period.size)):
        case [cycle]:
            if is_scope[cycle] and not (has_days or has_picks or frequencies[-1].find("REPEATS")):
                repair = 'Write "every day" or "the 1st of the month", say.'
                raise frequencies[-1].refused("doesn't say which days", repair)
            return cycle, is_scope[cycle] and has_days
        case [inner, outer] if inner == DAILY and outer.measure != "day" and (is_scope[outer] or outer.size > 1):
            return outer, True  # every day of every 2nd month
        case [inner, outer] if inner.size == 1 and is_scope[outer] and outer.size == 1 and not has_picks:
            return inner, False  # every week of the year
        case [inner, outer] if is_scope[inner] and inner == MONTHLY and outer.measure == "month":
            return outer, False  # the 1st of the month, every 3 months
    raise frequencies[-1].refused("says how often more than once", f"Keep one. {TWO_SCHEDULES}")


def check_counting_back(cycle: Period, frequencies: list[Clause], dates: list[Clause]) -> None:
    """Refuse "end of every 3 months": runs fall in a cycle's first month, but its end is in the last."""
    from_end = [span.words[-1] for each in dates for span in each.value.spans if min(span[:2]) < 0]
    if not from_end or cycle.measure not in ("month", "year") or any(each.value.size == 1 for each in frequencies):
        return
    for each in frequencies:
        own_unit = "MONTH_UNIT" if cycle.measure == "month" else "YEAR_UNIT"
        in_other_units = each.find("ADVERB") or each.find("UNIT") != each.find(own_unit)
        says_end = any(word.text == "end" or word.is_a("PERIOD_END") for word in from_end)
        if not each.find("EVERY_OTHER", "NTH") and (each.kind == "scope" or says_end or in_other_units):
            raise from_end[0].refused(
                f"could count back in the first {cycle.measure} of each period or in the last",
                'Name the months, as in "last day of june and december", or start on the first run: '
                f'"every {cycle.size} {cycle.measure}s on the last day starting 2027-12-31".',
            )


def check_days_stay_together(cycle: Period, clauses: Clauses) -> None:
    """Refuse "every 2 weeks sun-thu": its sunday would come after its thursday, as weeks start on monday."""
    if cycle.size == 1 or (measure := cycle.measure) == "day":
        return
    if measure == "week":
        days = [w for each in clauses.all("weekdays", "alternate_weekdays") for w in each.find("WEEKDAY")]
        wrapped = [b for a, b in pairwise(days) if min(kinds_named(b)) < min(kinds_named(a))]
    elif measure == "month":
        wrapped = [
            span.words[-1] for each in clauses.all("dates") for span in each.value.spans if 0 < span.last < span.first
        ]
    else:
        named = [pairwise(each.find("MONTH", "TO")) for each in clauses.all("dates", "months")]
        pairs = [(a, c) for each in named for (a, b), (_, c) in pairwise(each) if b.is_a("TO") and a.is_a("MONTH")]
        wrapped = [last for first, last in pairs if last.is_a("MONTH") and month_named(last) < month_named(first)]
    if wrapped:
        raise wrapped[0].refused(
            f"runs on into the next {measure}, which is skipped",
            f"Keep to one {measure}{', monday to sunday' * (measure == 'week')}, in order, "
            'or write each part with its own "starting" date, with ";" between them.',
        )


def check_cycle_fits(days: Limited, pattern: Pattern, clauses: Clauses) -> None:
    """Refuse "every 14 days on mon and thu", and "every 2 weeks on monday" starting on a wednesday."""
    measure, size = pattern.cycle
    if measure == "day" and size % 7 == 0 and 1 < len(pattern.weekdays) < 7:
        repair = 'Count weeks, as in "every 2 weeks on mon and thu".'
        raise clauses.refused("counts days that always land on one day of the week", repair)
    if days.start and size > 1 and measure != "day":
        uncounted = replace(days, days=replace(pattern, cycle=DAILY))
        sooner, first = (each.nearest(day_number(days.start), 1, years=400) for each in (uncounted, days))
        if sooner is not None and first is not None and sooner != first:
            raise clauses.all("start")[0].refused(
                f"has no run in its first {measure}, so the count could begin then or in the next",
                f'Start on the first run: "starting {date_of(sooner)}" or "starting {date_of(first)}".',
            )
