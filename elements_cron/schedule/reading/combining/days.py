"""Reads the clauses that say which days, and fills in what they leave unsaid."""

from dataclasses import replace
from datetime import date

from ...describing.wording import ordinal
from ...errors import TWO_SCHEDULES, ScheduleError
from ...values.days import Limited, Pattern, Pick, Shift, Shifted, shared
from ...values.units import DAILY, EPOCH_DATE, MONTHLY, WHOLE_WEEK, WHOLE_YEAR, Kinds, Period
from ..clauses import Clause, Clauses
from .cycles import check_counting_back, check_cycle_fits, check_days_stay_together, settle_cycle
from .exceptions import read_skipped
from .picks import in_months, in_period, read_picks

_BY_CALENDAR = ("BUSINESS_DAY", "HOLIDAY")


def read_days(clauses: Clauses, holidays: str | None, *, has_interval: bool) -> Limited:
    draft = _Draft(clauses, has_interval)
    draft.read_picks()
    draft.read_cycle()
    if draft.picks:
        draft.check_weekdays_narrow_picks()
    else:
        draft.fill_in_day()
    draft.place_picks()
    if draft.cycle:
        check_days_stay_together(draft.cycle, clauses)
    return draft.limited(holidays)


class _Draft:
    """What the phrase has said so far. An empty set is one that it hasn't mentioned."""

    def __init__(self, clauses: Clauses, has_interval: bool) -> None:
        self.clauses, self.has_interval, self.dates = clauses, has_interval, clauses.all("dates")
        self.frequencies = [each for each in clauses.frequencies if each.value.measure != "second"]
        self.start: date | None = clauses.value("start")
        self.shift: Shift | None = clauses.value("shift")
        self.weekdays: Kinds = clauses.union("weekdays", "alternate_weekdays")
        self.months: frozenset[int] = clauses.union("months")
        self.picks: set[Pick] = set()
        self.cycle: Period | None = None
        # Whether the cycle only frames days given otherwise, as in "every day of every 2nd month".
        self.frames = False
        if alternate := clauses.one("alternate_weekdays"):
            if clauses.one("weekdays") or alternate.find("WORKING_WEEK", *_BY_CALENDAR):
                repair = 'Write "every 2 weeks on weekdays" or "every mon, wed and fri".'
                raise alternate.refused("doesn't show which days alternate", repair)
            self.frequencies.append(replace(alternate, value=Period("week", 2)))

    def refused(self, cause: str, repair: str) -> ScheduleError:
        return (self.frequencies[-1] if self.frequencies else self.clauses).refused(cause, repair)

    def read_picks(self) -> None:
        for clause in self.dates:
            self._check_bare_position(clause)
        if not self.dates or self._is_interval_in_days(self.dates[0]):
            return
        found = read_picks(self.dates)
        scopes = {scope.value: scope for _, scope in found if scope}
        if len(scopes) > 1:
            raise self.dates[-1].refused("counts days in two different periods", TWO_SCHEDULES)
        self.picks = {pick for picks, _ in found for pick in picks}
        if len({pick.month is None for pick in self.picks}) > 1:
            raise self.dates[-1].refused(
                "has some days with a month and some without", f"Give each its month. {TWO_SCHEDULES}"
            )
        for period, scope in scopes.items():
            if period.measure in ("second", "day", "week"):
                repair = 'Name it, as in "every friday at 5pm" or "every hour at :59".'
                raise scope.refused("doesn't say which day or time that is", repair)
            self.frequencies.append(scope)

    def _check_bare_position(self, clause: Clause) -> None:
        """Refuse "hourly on the 15" and "daily at the end", where nothing says that days are counted."""
        dates, number = clause.value, clause.words[-1]
        if dates.among or dates.months or dates.scope:
            return
        framed = self.months or any(each.value != DAILY for each in self.frequencies)
        is_edge = clause.opens_with("AT") or ((number.is_a("START") or number.text == "end") and not clause.find("TO"))
        could_be_mark = (number.text.isdigit() and not clause.find("DAY")) or number.text == "second"
        if (self.has_interval and could_be_mark) or (is_edge and not framed):
            raise number.refused("could name a day or a place on the clock", 'Write "on the 15th" or "at :15", say.')

    def _is_interval_in_days(self, clause: Clause) -> bool:
        """Tell "every 3rd day" from "every 3rd day of the month", and refuse what could be either."""
        count = clause.value.spans[0].first
        is_counted = clause.opens_with("EVERY") and len(clause.words) > 2 and clause.words[1].is_a("NTH", "NUMBER")
        if not is_counted or count < 2:
            return False
        number, noun = clause.words[1:3]
        framed = self.months or any(each.value.measure in ("month", "quarter", "year") for each in self.frequencies)
        stands_alone = not framed and len(self.dates) == 1 and not (clause.value.months or clause.value.scope)
        if noun.is_a("DAY") and stands_alone:
            self.frequencies.append(replace(clause, value=Period("day", count)))
            return True
        if noun.is_a("DAY") and (count <= 3 or not any(word.text == "of" for word in clause.words)):
            repair = f'Write "every {count} days" or "on the {ordinal(count)}".'
            raise number.refused("could be an interval or a day of the month", repair)
        if noun.is_a("WEEKDAY") and stands_alone:
            weeks = f'"every {count} weeks on {noun.text}" or ' * noun.is_a("DAY_NAME")
            repair = f'Write {weeks}"{ordinal(count)} {noun.text} of the month".'
            raise number.refused("could count weeks or count within the month", repair)
        if noun.is_a("MONTH") and number.text[0].isalpha():
            repair = f'Write "every {count} years in {noun.text}" or "every {noun.text} {count}".'
            raise number.refused("could count years or be a date", repair)
        return False

    def read_cycle(self) -> None:
        has_days = self.has_interval or bool(self.weekdays)
        self.cycle, self.frames = settle_cycle(self.frequencies, has_picks=bool(self.picks), has_days=has_days)
        if self.cycle and not self.months and not any(pick.month for pick in self.picks):
            check_counting_back(self.cycle, self.frequencies, self.dates)

    def check_weekdays_narrow_picks(self) -> None:
        """Allow "friday the 13th", but not what may mean "fridays and the 13th" or "the 2nd friday"."""
        weekdays = self.clauses.one("weekdays")
        has_range = any(len(span.words) > 1 for each in self.dates for span in each.value.spans)
        if not weekdays or weekdays.opens_with("IF") or has_range:
            return
        counts_weeks = len(self.weekdays) < 5 and all(p.position <= 5 and not p.month for p in self.picks)
        listed = weekdays.link or self.dates[0].link
        if counts_weeks or listed or any(pick.may_overshoot or pick.among != WHOLE_WEEK for pick in self.picks):
            raise self.dates[0].refused(
                "has days of the week and days of the month, which combine in several ways",
                f'Write "first monday of the month" or "on the 1st if it is a monday". {TWO_SCHEDULES}',
            )

    def fill_in_day(self) -> None:
        """A week runs on its monday and a longer period on its 1st, unless `starting` says otherwise."""
        part, months = self.clauses.one("part"), self.clauses.one("months")
        within_days = self.has_interval or (part and part.opens_with("REPEATS"))
        measure = self.cycle.measure if self.cycle else None
        if self.frames or measure == "day" or (measure in (None, "week") and self.weekdays):
            return
        if measure is None:
            if within_days or not months:
                return
            if not months.find("REPEATS"):
                raise months.refused("doesn't say which days of the month", 'Add "every day" or "on the 1st", say.')
        elif self.weekdays:
            raise self.refused(f"doesn't say which of them in the {measure}", 'Write "first monday of the month", say.')
        elif within_days:
            raise self.refused(f"doesn't say which days of the {measure}", 'Name them: "on mondays" or "on the 1st".')
        if measure == "week":
            self.weekdays = frozenset([self.start.weekday() if self.start else 0])
        elif self.start and measure and not self.months:
            self.picks = {Pick(self.start.day, month=self.start.month if measure == "year" else None)}
        else:
            self.picks = {Pick(1)}

    def place_picks(self) -> None:
        """Tie days of the month to named months, where they are dates rather than monthly days."""
        dates, cycle = self.dates, self.cycle or DAILY
        clause = dates[0] if dates else self.clauses.in_order[0]
        named = frozenset(pick.month for pick in self.picks if pick.month)
        if self.picks and (cycle.measure == "week" or (cycle.measure == "day" and cycle.size > 1)):
            repair = 'Write "every month on the 1st" or "every 2 weeks on monday", say.'
            raise self.refused(f"counts {cycle.measure}s but also names days of the month", repair)
        if named and self.months:
            repair = 'Give each day its month: "june 1 and july 4".'
            raise self.clauses.all("months")[0].refused("names months in two places", repair)
        if cycle.measure == "quarter":
            if any(pick.position < 0 for pick in self.picks) or (
                self.picks and (clause.value.scope if dates else self.clauses.one("scope"))
            ):
                if cycle.size > 1 or named or self.months:
                    raise self.refused("doesn't show which months", 'Name them: "last day of june and december".')
                self.picks, self.cycle = in_period(self.picks, cycle, clause), None
                return
            if self.frames and cycle.size > 1:
                raise self.refused("doesn't show which months", 'Name them: "every day from january to march".')
            self.cycle = cycle = DAILY if self.frames else Period("month", 3 * cycle.size)
        if cycle == MONTHLY and self.shift:
            self.cycle = None
        elif cycle == MONTHLY and len(dates) == 1 and len(named) > 1 and not clause.value.month_first:
            self.picks, self.months = {pick._replace(month=None) for pick in self.picks}, named
        elif cycle.measure == "month" and (named or (self.months and cycle.size > 1)):
            first = (self.start or EPOCH_DATE).month
            if 12 % cycle.size or (named or self.months) != {m for m in WHOLE_YEAR if (m - first) % cycle.size == 0}:
                raise self.refused("counts months but also names other ones", "Keep either the count or the names.")
            self.cycle = None
        if self.picks and not named and not (self.cycle and cycle.measure == "month"):
            if self.months:
                self.picks, self.months = in_months(self.picks, self.months, clause), frozenset()
            elif cycle.measure == "year":
                self.picks = in_period(self.picks, cycle, clause)

    def limited(self, calendar: str | None) -> Limited:
        words = [word for clause in self.clauses.in_order for word in clause.find(*_BY_CALENDAR)]
        if words and not calendar:
            raise words[0].refused(
                "depends on holidays, and no calendar is named",
                'Pass holidays="US", say, or add "with US holidays". '
                'To run on holidays too, write "every weekday" or "last weekday".',
            )
        holidays, end = calendar if words else None, self.clauses.value("end")
        skipped = read_skipped(self.clauses, self.weekdays, self.picks)
        if self.start and end and end < self.start:
            raise self.clauses.all("end")[0].refused("ends before it starts", "Put the earlier date first.")
        cycle = self.cycle if self.cycle and self.cycle.size > 1 else DAILY
        weekdays, months = self.weekdays or WHOLE_WEEK, self.months or WHOLE_YEAR
        if not self.shift:
            # Stored descriptions say "monday to thursday" for "weekdays except friday", and likewise for months.
            folded = skipped.kinds & WHOLE_WEEK if weekdays <= WHOLE_WEEK else frozenset()
            weekdays, months = weekdays - folded, months - skipped.months
            skipped = replace(skipped, kinds=skipped.kinds - folded, months=frozenset())
        counted_from = self.start if self.start and cycle != DAILY else EPOCH_DATE
        by_calendar = any(kinds - WHOLE_WEEK for kinds in (weekdays, *(pick.among for pick in self.picks)))
        pattern = Pattern(
            cycle, weekdays, months, frozenset(self.picks), counted_from, holidays if by_calendar else None
        )
        check_cycle_fits(Limited(pattern, skipped, self.start, None, holidays), pattern, self.clauses)
        if self.shift:
            self._check_shift(self.clauses.all("shift")[0])
        days = Shifted(pattern, self.shift, holidays) if self.shift else pattern
        return shared(Limited(days, skipped, self.start, end, holidays))

    def _check_shift(self, clause: Clause) -> None:
        counts_days = any(each.value == DAILY or each.kind == "dates" for each in self.frequencies)
        if counts_days or (self.picks and self.weekdays) or not (self.picks or self.weekdays or self.cycle):
            repair = 'Move days of the month or of the week, as in "the 15th or the next weekday".'
            raise clause.refused("doesn't show which days are moved", repair)
        if clause.opens_with("OR") and clause.value.steps:
            return
        by_month = {frozenset(p[:2] for p in self.picks if p.month == pick.month) for pick in self.picks}
        if len(self.dates) != 1 or len(by_month) != 1 or len({pick.among for pick in self.picks}) > 1:
            raise clause.refused("doesn't show which days are moved", f"Move one kind of day. {TWO_SCHEDULES}")
