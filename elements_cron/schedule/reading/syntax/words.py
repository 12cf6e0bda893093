"""A word of a phrase, and the errors that point at one."""

from dataclasses import dataclass

from ...errors import ScheduleError, refusal

_TWO_WAYS = "could mean twice in that time or once in two"
_NO_ONE_MEANING = {
    "BIWEEKLY": ("could mean twice a week or every two weeks", 'Write "every 2 weeks" or "every monday and thursday".'),
    "BIMONTHLY": (
        "could mean twice a month or every two months",
        'Write "every 2 months", or name the days: "on the 1st and 15th".',
    ),
    "BIANNUALLY": (_TWO_WAYS, 'Write "every 6 months" or "every 2 years".'),
    "BIHOURLY": (_TWO_WAYS, 'Write "every 30 minutes" or "every 2 hours".'),
    "SOMEONES_HOURS": ("doesn't say whose hours", 'Name them, as in "every 5m between 9am and 5pm on weekdays".'),
    "FEAST": ("names a holiday, and those are not read by name", 'Write "except december 25" or "except holidays".'),
    "RELATIVE": (
        "depends on when it is read",
        'Give the date, as in "2027-03-12 09:00" for one run or "starting 2027-02-08" for a start. '
        "To run a job once after a wait, give it `delay=`.",
    ),
    "VAGUE": ("is not exact", 'Give a number or a time, as in "every 3 minutes" or "at 9am".'),
    "MIDDLE": ("doesn't say which day", 'Name it, as in "on the 15th of the month".'),
    "SLASH": ("has a slash, which could mean several things", 'Write "june 5", "2027-06-05" or a list with commas.'),
    "PARITY": (
        "counts by even and odd, which isn't read",
        'Write "every 2 hours" or "every 2 hours starting at 1am", or list the days: "on the 2nd, 4th and 6th".',
    ),
    "LOCAL": ("leaves the zone to the host", 'Name the zone, as in "at 9am in Europe/Berlin".'),
    "FOR": ("gives a length where it needs an end", 'Write "until 2027-05-01" or "between 9am and 5pm".'),
    "STARTUP": ("is not a schedule", "Put start-up work in the app's lifespan."),
}


@dataclass(eq=False, repr=False, slots=True)
class Word:
    """One or more words that the grammar takes as one, and where they stand so that an error can point at them."""

    text: str
    terminals: frozenset[str]
    phrase: str
    column: int
    previous: "Word | None" = None
    following: "Word | None" = None
    after_the: bool = False

    def is_a(self, *terminals: str) -> bool:
        return not self.terminals.isdisjoint(terminals)

    def follows(self, *terminals: str) -> bool:
        return self.previous is not None and self.previous.is_a(*terminals)

    def precedes(self, *terminals: str) -> bool:
        return self.following is not None and self.following.is_a(*terminals)

    @property
    def counts_from_now(self) -> bool:
        """Whether it is the "20" of "in 20 minutes", or the "next" of "next monday"."""
        if self.text == "next":
            return not (self.follows("OR") or self.after_the)
        is_amount = self.is_a("NUMBER", "A", "HALF") and self.precedes("UNIT", "AND_A_HALF")
        is_led = self.previous is not None and self.previous.text in ("in", "after") and not self.after_the
        return is_led and (is_amount or self.is_a("QUARTER_HOUR"))

    def refused(self, cause: str, repair: str) -> ScheduleError:
        return refusal(self.phrase, self.column, cause, repair)

    def misplaced(self, repair: str) -> ScheduleError:
        reasons = [_NO_ONE_MEANING[name] for name in self.terminals & _NO_ONE_MEANING.keys()]
        return self.refused(*(reasons[0] if reasons else ("can't be read from here on", repair)))

    def relative(self) -> ScheduleError:
        return self.refused(*_NO_ONE_MEANING["RELATIVE"])

    def unexplained(self) -> ScheduleError:
        """Refuse a number that nothing beside it explains."""
        if self.counts_from_now:
            return self.relative()
        if self.precedes("SLASH"):
            return self.refused(*_NO_ONE_MEANING["SLASH"])
        if not self.previous and self.precedes("UNIT"):
            return self.refused("doesn't say what this length of time is", 'Put "every" before it, as in "every 3d".')
        if not self.follows("EVERY"):
            repair = 'Add a unit ("5 minutes"), or write it as a time ("at 5pm") or a day ("on the 5th").'
            return self.refused("doesn't say what this number is", repair)
        repair = f'Write "every {self.text} minutes", say.'
        if self.precedes("AND", "TO"):
            repair = 'Give one number, without commas, as in "every 1000 seconds" or "every 1.5 hours".'
        elif self.following and self.precedes("DAY_NAME"):
            repair = f'Write "every {self.text} weeks on {self.following.text}".'
        elif self.precedes("WEEKDAY"):
            repair = 'Name the days, as in "every mon, wed and fri".'
        return self.refused("needs one number and a unit", repair)
