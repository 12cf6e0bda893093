"""Reads the clauses that say which days, and fills in what they leave unsaid."""

from dataclasses import dataclass, field, replace
from datetime import date
from itertools import pairwise

from .clauses import Clauses, Frequency
from .date_reading import in_months, in_period, names_month_first, read_dates, read_months, read_weekdays
from .days import Days, Pick, date_of, day_number, first_day_from
from .errors import SEPARATE_TASKS, ScheduleError
from .syntax import Node
from .units import DAILY, EPOCH_DATE, MONTHLY, WHOLE_WEEK, WHOLE_YEAR, WORKING_WEEK, Period
from .wording import ordinal
from .words import Line

_SHORTEST_FIRST = ("second", "day", "week", "month", "quarter", "year")
# Dates and weekdays fall the same way again after this long.
_CALENDAR_YEARS = 400


@dataclass
class _Draft:
    """What the phrase has said so far. An empty set is one that it hasn't mentioned."""

    clauses: Clauses
    frequencies: list[Frequency]
    start: date | None
    weekdays: frozenset[int]
    months: frozenset[int]
    picks: set[Pick] = field(default_factory=set)
    cycle: Period | None = None
    # Whether the cycle only frames days given otherwise, as in "every day of every 2nd month".
    frames: bool = False

    def refused(self, cause: str, repair: str) -> ScheduleError:
        return (self.frequencies[-1].node if self.frequencies else self.clauses.whole).refused(cause, repair)


def read_days(clauses: Clauses, *, has_interval: bool) -> Days:
    start = clauses.one("start_date")
    draft = _Draft(
        clauses,
        frequencies=[f for f in clauses.frequencies if f.period.measure != "second"],
        start=start.words[-1].value if start else None,
        weekdays=read_weekdays(clauses.all("weekdays") + clauses.all("alternate_weekdays")),
        months=read_months(clauses.all("months")),
    )
    _read_alternation(draft)
    _check_bare_positions(draft, has_interval)
    _read_picks(draft)
    _settle_cycle(draft, has_interval)
    _check_counting_back(draft)
    if draft.picks:
        _check_weekdays_narrow_picks(draft)
    else:
        _fill_in_day(draft, has_interval)
    _place_picks(draft)
    _check_days_stay_together(draft)
    days = _without_exceptions(_days(draft), draft)
    _check_runs(days, clauses)
    return days


def _read_alternation(draft: _Draft) -> None:
    if node := draft.clauses.one("alternate_weekdays"):
        if draft.clauses.one("weekdays") or any(word.value == WORKING_WEEK for word in node.all("WEEKDAY")):
            raise node.refused(
                "doesn't show which days alternate",
                'Write "every 2 weeks on weekdays" or "every mon, wed and fri".',
            )
        draft.frequencies.append(Frequency(Period("week", 2), node))


def _check_bare_positions(draft: _Draft, has_interval: bool) -> None:
    """Refuse "hourly on the 15" and "daily at the end", where nothing says that days are counted."""
    framed = draft.months or any(f.period != DAILY for f in draft.frequencies)
    for node in draft.clauses.all("dates"):
        number = node.words[-1]
        if len(node.children) > 1 or number.kind != "ORDINAL":
            continue
        is_edge = node.words[0].kind == "AT" or (number.text in ("start", "top", "end") and not node.first("TO"))
        if (has_interval and (number.text.isdigit() or number.text == "second")) or (is_edge and not framed):
            raise number.refused("could name a day or a place on the clock", 'Write "on the 15th" or "at :15", say.')


def _read_picks(draft: _Draft) -> None:
    nodes = draft.clauses.all("dates")
    if nodes and _is_interval_in_days(nodes, draft):
        draft.frequencies.append(Frequency(Period("day", nodes[0].words[1].value), nodes[0]))
        return
    found = read_dates(nodes)
    scopes = {scope.period: scope for _, scope in found if scope}
    if len(scopes) > 1:
        raise nodes[-1].refused("counts days in two different periods", SEPARATE_TASKS)
    draft.picks = {pick for picks, _ in found for pick in picks}
    if len({pick.month is None for pick in draft.picks}) > 1:
        raise nodes[-1].refused("has some days with a month and some without", f"Give each its month. {SEPARATE_TASKS}")
    for period, scope in scopes.items():
        if period.measure in ("second", "day", "week"):
            raise scope.node.refused(
                "doesn't say which day or time that is",
                'Name it, as in "every friday at 5pm" or "every hour at :59".',
            )
        draft.frequencies.append(scope)


def _is_interval_in_days(nodes: list[Node], draft: _Draft) -> bool:
    """Tell "every 3rd day" from "every 3rd day of the month", and refuse what could be either."""
    node = nodes[0]
    if [word.kind for word in node.words[:2]] != ["EVERY", "ORDINAL"] or node.words[1].value < 2:
        return False
    number, noun = node.words[1], node.words[2] if len(node.words) > 2 else None
    framed = draft.months or any(f.period.measure in ("month", "quarter", "year") for f in draft.frequencies)
    framed = framed or any(other.child("month_list") or other.child("scope") for other in nodes)
    if noun and noun.kind == "DAY":
        if not framed and len(nodes) == 1:
            return True
        if number.value <= 3 or not any(word.text == "of" for word in node.words):
            raise number.refused(
                "could be an interval or a day of the month",
                f'Write "every {number.value} days" or "on the {ordinal(number.value)}".',
            )
    elif noun and noun.kind == "WEEKDAY" and not framed and len(nodes) == 1:
        raise number.refused(
            "could count weeks or count within the month",
            f'Write "every {number.value} weeks on {noun.text}" or "{ordinal(number.value)} {noun.text} of the month".',
        )
    elif noun and noun.kind == "MONTH" and number.text.isalpha():
        raise number.refused(
            "could count years or be a date",
            f'Write "every {number.value} years in {noun.text}" or "every {noun.text} {number.value}".',
        )
    return False


def _settle_cycle(draft: _Draft, has_interval: bool) -> None:
    """Keep the one period that sets the pace, where others only frame it."""
    by_period = {f.period: f for f in sorted(draft.frequencies, key=lambda f: f.is_scope, reverse=True)}
    ordered = sorted(by_period.values(), key=lambda f: (_SHORTEST_FIRST.index(f.period.measure), f.period.size))
    if not ordered:
        return
    if len(ordered) > 2:
        raise draft.refused("says how often more than once", f"Keep one. {SEPARATE_TASKS}")
    inner, outer = ordered[0], ordered[-1]
    if inner is outer:
        draft.cycle = inner.period
        draft.frames = inner.is_scope and (has_interval or bool(draft.weekdays))
        if inner.is_scope and not (draft.frames or draft.picks or inner.node.first("EVERY")):
            raise draft.refused("doesn't say which days", 'Write "every day" or "the 1st of the month", say.')
    elif inner.period == DAILY and outer.period.measure != "day" and (outer.is_scope or outer.period.size > 1):
        draft.cycle, draft.frames = outer.period, True
    elif inner.period.size == 1 and outer.is_scope and outer.period.size == 1 and not draft.picks:
        draft.cycle = inner.period
    elif inner.is_scope and inner.period == MONTHLY and outer.period.measure == "month":
        draft.cycle = outer.period
    else:
        raise draft.refused("says how often more than once", f"Keep one. {SEPARATE_TASKS}")


def _check_counting_back(draft: _Draft) -> None:
    """Refuse "end of every 3 months": runs fall in a cycle's first month, but its end is in the last."""
    cycle, dates = draft.cycle, draft.clauses.all("dates")
    if not cycle or cycle.size == 1 or cycle.measure not in ("month", "year") or draft.months:
        return
    from_end = [word for node in dates for word in node.all("ORDINAL") if word.value < 0]
    if not from_end or any(p.month for p in draft.picks) or any(f.period.size == 1 for f in draft.frequencies):
        return
    says_end = any(word.text == "end" for word in from_end)
    for frequency in draft.frequencies:
        node = frequency.node
        is_one_unit = node.first("OTHER") or node.first("ORDINAL")
        in_other_units = any(word.value.measure != cycle.measure for word in node.all("UNIT"))
        if not is_one_unit and (frequency.is_scope or says_end or in_other_units):
            raise from_end[0].refused(
                f"could count back in the first {cycle.measure} of each period or in the last",
                'Name the months, as in "last day of june and december", or start on the first run: '
                f'"every {cycle.size} {cycle.measure}s on the last day starting 2027-12-31".',
            )


def _check_days_stay_together(draft: _Draft) -> None:
    """Refuse "every 2 weeks sun-thu": its sunday would come after its thursday, as weeks start on monday."""
    if not draft.cycle or draft.cycle.size == 1 or draft.cycle.measure == "day":
        return
    clauses, measure = draft.clauses, draft.cycle.measure
    if measure == "week":
        days = [w for node in clauses.all("weekdays") + clauses.all("alternate_weekdays") for w in node.all("WEEKDAY")]
        wrapped = [later for earlier, later in pairwise(days) if min(later.value) < min(earlier.value)]
    else:
        kind, wrapped = "ORDINAL" if measure == "month" else "MONTH", []
        for node in clauses.all("dates") + clauses.all("months"):
            line = Line(word for word in node.words if word.kind in (kind, "TO"))
            ranges = [line[i : i + 3 : 2] for i in range(len(line)) if line.has(i, kind, "TO", kind)]
            wrapped += [last for first, last in ranges if 0 < last.value < first.value]
    if wrapped:
        raise wrapped[0].refused(
            f"runs on into the next {measure}, which is skipped",
            f"Keep to one {measure}{', monday to sunday' * (measure == 'week')}, in order, "
            'or declare a task for each part with its own "starting" date.',
        )


def _check_weekdays_narrow_picks(draft: _Draft) -> None:
    """Allow "friday the 13th", but not what may mean "fridays and the 13th" or "the 2nd friday"."""
    weekdays, dates = draft.clauses.one("weekdays"), draft.clauses.all("dates")
    if not weekdays or weekdays.first("IF") or any(node.first("TO") for node in dates):
        return
    counts_weeks = len(draft.weekdays) < 5 and all(p.position <= 5 and not p.month for p in draft.picks)
    listed = any(node is weekdays or node is dates[0] for node in draft.clauses.after_comma)
    if counts_weeks or listed or any(pick.may_overshoot or pick.among != WHOLE_WEEK for pick in draft.picks):
        raise dates[0].refused(
            "has days of the week and days of the month, which combine in several ways",
            f'Write "first monday of the month" or "on the 1st if it is a monday". {SEPARATE_TASKS}',
        )


def _fill_in_day(draft: _Draft, has_interval: bool) -> None:
    """A week runs on its monday and a longer period on its 1st, unless `starting` says otherwise."""
    part, months = draft.clauses.one("part"), draft.clauses.one("months")
    measure = draft.cycle.measure if draft.cycle else None
    if draft.frames or measure == "day" or (measure in (None, "week") and draft.weekdays):
        return
    if measure is None:
        if has_interval or not months or (part and part.first("EVERY")):
            return
        if not months.first("EVERY"):
            raise months.refused("doesn't say which days of the month", 'Add "every day" or "on the 1st", say.')
    elif draft.weekdays:
        raise draft.refused(f"doesn't say which of them in the {measure}", 'Write "first monday of the month", say.')
    elif has_interval or (part and part.first("EVERY")):
        raise draft.refused(f"doesn't say which days of the {measure}", 'Name them: "on mondays" or "on the 1st".')
    if measure == "week":
        draft.weekdays = frozenset([draft.start.weekday() if draft.start else 0])
    elif draft.start and measure and not draft.months:
        draft.picks = {Pick(draft.start.day, month=draft.start.month if measure == "year" else None)}
    else:
        draft.picks = {Pick(1)}


def _place_picks(draft: _Draft) -> None:
    """Tie days of the month to named months, where they are dates rather than monthly days."""
    dates, cycle = draft.clauses.all("dates"), draft.cycle or DAILY
    node = dates[0] if dates else draft.clauses.whole
    named = frozenset(pick.month for pick in draft.picks if pick.month)
    if draft.picks and (cycle.measure == "week" or (cycle.measure == "day" and cycle.size > 1)):
        raise draft.refused(
            f"counts {cycle.measure}s but also names days of the month",
            'Write "every month on the 1st" or "every 2 weeks on monday", say.',
        )
    if named and draft.months:
        raise draft.clauses.all("months")[0].refused(
            "names months in two places", 'Give each day its month: "june 1 and july 4".'
        )
    if cycle.measure == "quarter":
        if any(pick.position < 0 for pick in draft.picks) or (draft.picks and node.child("scope")):
            if cycle.size > 1 or named or draft.months:
                raise draft.refused("doesn't show which months", 'Name them: "last day of june and december".')
            draft.picks, draft.cycle = in_period(draft.picks, cycle, node), None
            return
        if draft.frames and cycle.size > 1:
            raise draft.refused("doesn't show which months", 'Name them: "every day from january to march".')
        draft.cycle = cycle = DAILY if draft.frames else Period("month", 3 * cycle.size)
    if cycle == MONTHLY and len(dates) == 1 and len(named) > 1 and not names_month_first(dates[0]):
        draft.picks, draft.months = {pick._replace(month=None) for pick in draft.picks}, named
    elif cycle.measure == "month" and (named or (draft.months and cycle.size > 1)):
        first = (draft.start or EPOCH_DATE).month
        if 12 % cycle.size or (named or draft.months) != {m for m in WHOLE_YEAR if (m - first) % cycle.size == 0}:
            raise draft.refused("counts months but also names other ones", "Keep either the count or the names.")
        draft.cycle = None
    if draft.picks and not named and not (draft.cycle and cycle.measure == "month"):
        if draft.months:
            draft.picks, draft.months = in_months(draft.picks, draft.months, node), frozenset()
        elif cycle.measure == "year":
            draft.picks = in_period(draft.picks, cycle, node)


def _days(draft: _Draft) -> Days:
    return Days(
        cycle=draft.cycle if draft.cycle and draft.cycle.size > 1 else DAILY,
        weekdays=draft.weekdays or WHOLE_WEEK,
        months=draft.months or WHOLE_YEAR,
        picks=frozenset(draft.picks),
        start=draft.start,
    )


def _without_exceptions(days: Days, draft: _Draft) -> Days:
    nodes = draft.clauses.excepted
    for node in nodes:
        if node.rule == "alternate_weekdays" or (node.rule == "dates" and node.first("EVERY") is node.words[0]):
            raise node.refused("excepts days that are unclear", 'Write "except the 2nd friday of the month", say.')
        if node.rule == "weekdays" and not read_weekdays([node]) <= days.weekdays:
            raise node.refused("excepts a day on which it doesn't run", "List just the days on which it should run.")
    dates = [node for node in nodes if node.rule == "dates"]
    skipped: set[Pick] = set()
    for node, (picks, scope) in zip(dates, read_dates(dates), strict=True):
        if _may_count_runs(node, picks, draft):
            raise node.refused(
                "doesn't say what is counted", 'Write "except the first day" or "except the first monday".'
            )
        if scope and scope.period not in (MONTHLY, Period("quarter"), Period("year")):
            raise scope.node.refused("excepts days that are unclear", 'Name them: "except december 25".')
        skipped |= in_period(picks, scope.period, node) if scope and scope.period != MONTHLY else picks
    return replace(
        days,
        weekdays=days.weekdays - read_weekdays([node for node in nodes if node.rule == "weekdays"]),
        months=days.months - read_months([node for node in nodes if node.rule == "months"]),
        skipped=frozenset(skipped),
    )


def _may_count_runs(node: Node, picks: set[Pick], draft: _Draft) -> bool:
    """Spot "mondays except the first", "hourly except the last" and "every quarter except the 4th"."""
    if node.first("DAY") or node.first("WEEKDAY") or any(pick.month for pick in picks):
        return False
    in_words = all(pick.position <= 5 for pick in picks) and node.all("ORDINAL")[0].text.isalpha()
    if node.child("scope"):
        return in_words and bool(draft.weekdays)
    if draft.picks and not draft.clauses.one("dates"):
        return True
    return in_words and (bool(draft.weekdays) or any(f.period != DAILY for f in draft.clauses.frequencies))


def _check_runs(days: Days, clauses: Clauses) -> None:
    origin = days.start or EPOCH_DATE
    first = first_day_from(days, day_number(origin), origin.year + _CALENDAR_YEARS) if days.weekdays else None
    if first is None:
        culprit = clauses.excepted[0] if clauses.excepted else clauses.whole.children[-1]
        raise culprit.refused(
            "never runs, as no day fits all of it",
            'Leave a condition out, or count from "starting 2028-02-29".',
        )
    if days.cycle.measure == "day" and days.cycle.size % 7 == 0 and 1 < len(days.weekdays) < 7:
        raise clauses.whole.refused(
            "counts days that always land on one day of the week", 'Count weeks, as in "every 2 weeks on mon and thu".'
        )
    start = clauses.one("start_date")
    if start and days.cycle.size > 1 and days.cycle.measure != "day":
        sooner = first_day_from(replace(days, cycle=DAILY), day_number(origin))
        if sooner is not None and sooner != first:
            raise start.refused(
                f"has no run in its first {days.cycle.measure}, so the count could begin then or in the next",
                f'Start on the first run: "starting {date_of(sooner)}" or "starting {date_of(first)}".',
            )
