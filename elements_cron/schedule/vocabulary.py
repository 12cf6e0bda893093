"""Every word that a phrase may use."""

from fractions import Fraction
from typing import NamedTuple

from .units import HOUR, MINUTE, MONTH_NAMES, WEEKDAY_NAMES, WEEKEND, WORKING_WEEK, Measure
from .words import Clock


class Unit(NamedTuple):
    measure: Measure
    size: int | Fraction = 1


A_SECOND, A_MINUTE, AN_HOUR = Unit("second"), Unit("second", MINUTE), Unit("second", HOUR)
A_DAY, A_WEEK, A_MONTH = Unit("day"), Unit("week"), Unit("month")

_UNITS = {
    "millisecond milliseconds ms msec msecs millis": Unit("second", Fraction(1, 1000)),
    "second seconds s sec secs": A_SECOND,
    "minute minutes m min mins": A_MINUTE,
    "hour hours h hr hrs": AN_HOUR,
    "day days d": A_DAY,
    "week weeks w wk wks": A_WEEK,
    "fortnight fortnights": Unit("week", 2),
    "month months mo mos mth mths": A_MONTH,
    "quarter quarters qtr": Unit("quarter"),
    "year years y yr yrs": Unit("year"),
}
_LINKS = {
    "EVERY": "every each per",
    "OTHER": "other",
    "AT": "at @",
    "ON": "on",
    "IN": "in of during throughout",
    "IF": "if",
    "FROM": "from between",
    "TO": "to through thru until till til - \N{EN DASH} \N{EM DASH}",
    "STARTING": "starting starts beginning commencing effective",
    "EXCEPT": "except excepting excluding but not skipping",
    "PAST": "past after",
    "BEFORE": "before",
    "AND": "and , & + plus or /",
    "AND_A_HALF": "and-a-half",
    # The rest never reach the grammar.
    "THE": "the",
    "A": "a an",
    "HALF": "half",
    "TIMES": "times time x",
    "OCLOCK": "o'clock oclock sharp",
    "ONLY": "only",
}
_CARDINALS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
)

WEEKDAYS: dict[str, frozenset[int]] = {
    **{
        spelling: frozenset([number])
        for number, name in enumerate(WEEKDAY_NAMES)
        for spelling in (name, name + "s", name + "'s", name[:3], name[:3] + "s")
    },
    "thur": frozenset([3]),
    "thurs": frozenset([3]),
    **dict.fromkeys(["weekday", "weekdays"], WORKING_WEEK),
    **dict.fromkeys(["weekend", "weekends"], WEEKEND),
}

WORDS: dict[str, tuple[str, object]] = {
    **{word: (kind, None) for kind, words in _LINKS.items() for word in words.split()},
    **{word: ("NUMBER", number) for number, word in enumerate(_CARDINALS.split())},
    **{word: ("NUMBER", tens * 10) for tens, word in enumerate(_TENS.split(), start=2)},
    **{word: ("ORDINAL", number) for number, word in enumerate(_ORDINALS.split(), start=1)},
    **{word: ("UNIT", unit) for words, unit in _UNITS.items() for word in words.split()},
    **{word: ("WEEKDAY", days) for word, days in WEEKDAYS.items()},
    **{word: ("MONTH", n) for n, name in enumerate(MONTH_NAMES, start=1) for word in (name, name[:3])},
    **{word: ("PART", p) for p in ("morning", "afternoon", "evening", "night") for word in (p, p + "s")},
    **dict.fromkeys(["start", "top"], ("ORDINAL", 1)),
    **dict.fromkeys(["last", "final", "end"], ("ORDINAL", -1)),
    **dict.fromkeys(["noon", "midday"], ("CLOCK", Clock(12, meridiem="pm"))),
    "midnight": ("CLOCK", Clock(12, meridiem="am")),
    "am": ("MERIDIEM", "am"),
    "pm": ("MERIDIEM", "pm"),
    "sept": ("MONTH", 9),
    "thirtieth": ("ORDINAL", 30),
    "penultimate": ("ORDINAL", -2),
    "once": ("COUNT", 1),
    "twice": ("COUNT", 2),
    "thrice": ("COUNT", 3),
}

# Each is read as the plainer words beside it.
IDIOMS = {
    "secondly": "every sec",
    "minutely": "every minute",
    "hourly": "every hour",
    "daily": "every day",
    "everyday": "every day",
    "nightly": "every night",
    "weekly": "every week",
    "fortnightly": "every fortnight",
    "monthly": "every month",
    "quarterly": "every qtr",
    "yearly": "every year",
    "annually": "every year",
    "half hourly": "every 30 minutes",
    "quarter hourly": "every 15 minutes",
    **dict.fromkeys(["half yearly", "semiannually", "semi annually"], "every half year"),
    "quarter hour": "15 minutes",
    "quarter of an hour": "15 minutes",
    "a quarter of an hour": "15 minutes",
    "half past": "30 past",
    **{f"{a}quarter {side}": "15 past" for a in ("", "a ") for side in ("past", "after")},
    **{f"{a}quarter {side}": "15 before" for a in ("", "a ") for side in ("to", "till", "before")},
    "and a half": "and-a-half",
    "on the minute": "at 0 seconds past minute",
    "on the hour": "at 0 minutes past hour",
    "on the half hour": "at 30 minutes past hour",
    "on the hour and half hour": "at 0 and 30 minutes past hour",
    "on the dot": "sharp",
    "o clock": "oclock",
    "mid day": "midday",
    "mid night": "midnight",
    "@ every": "every",
    "every single": "every",
    "each and every": "every",
    "every alternate": "every other",
    "alternate": "every other",
    "alternating": "every other",
    **{f"week {word}": f"week{word}" for word in ("day", "days", "end", "ends")},
    **dict.fromkeys(["weeknight", "weeknights", "week night", "week nights"], "weekday night"),
    **dict.fromkeys(["weekend day", "weekend days"], "weekend"),
    **{f"{unit} end": f"end of {unit}" for unit in ("month", "quarter", "year")},
    "m - f": "weekdays",
    "calendar day": "day",
    "calendar month": "month",
    "the month of": "",
    "the months of": "",
    "the hours of": "",
    "next to last": "penultimate",
    "last but one": "penultimate",
    "the beginning": "the start",
    "beginning of": "start of",
    **{f"{verb} {link}": "starting" for verb in ("starting", "starts", "beginning") for link in ("from", "on", "at")},
    "as of": "starting",
    **dict.fromkeys(["and ending at", ", ending at", "ending at", "up to", "through to", "up until"], "to"),
    **dict.fromkeys(["except for", "but not", "other than", "apart from"], "except"),
    **dict.fromkeys(["if it is a", "if it's a", "if it falls on a", "when it is a", "if a"], "if"),
}

_NAME_THE_HOURS = 'Name the hours, as in "every 5m between 9am and 5pm on weekdays".'
_NO_HOLIDAYS = (
    "depends on holidays, which are unknown here",
    'Write "weekday", as in "every weekday" or "last weekday of the month".',
)
_WHOSE_HOURS = ("doesn't say whose hours", _NAME_THE_HOURS)
_TWO_WAYS = "could mean twice in that time or once in two"

# Words that people reach for and that have no one meaning: the cause and the repair.
REFUSED = {
    spelling: problem
    for spellings, problem in {
        "biweekly|bi weekly|semiweekly|semi weekly": (
            "could mean twice a week or every two weeks",
            'Write "every 2 weeks", or name the days: "every monday and thursday".',
        ),
        "bimonthly|bi monthly|semimonthly|semi monthly": (
            "could mean twice a month or every two months",
            'Write "every 2 months", or name the days: "on the 1st and 15th".',
        ),
        "biannually|biannual|bi annually|biyearly|biennially": (
            _TWO_WAYS,
            'Write "every 6 months" or "every 2 years".',
        ),
        "bihourly|bi hourly": (_TWO_WAYS, 'Write "every 30 minutes" or "every 2 hours".'),
        "business hours|business hour|working hours|work hours|office hours|peak|overnight": _WHOSE_HOURS,
        "business|working|work|workday|workdays|trading|bank": _NO_HOLIDAYS,
        "holiday|holidays|public|christmas|xmas|easter|thanksgiving": (
            _NO_HOLIDAYS[0],
            'Name the dates, as in "except december 25 and january 1".',
        ),
        "today|tomorrow|tonight|now|next|this": (
            "depends on when it is read",
            'Say what repeats, as in "every monday at 9am", and give any start as "starting 2027-02-08".',
        ),
        "few|couple|several|about|around|roughly|random|randomly": (
            "is not exact",
            'Give a number or a time, as in "every 3 minutes" or "at 9am".',
        ),
        "even|odd": (
            "counts by even and odd, which isn't read",
            'Write "every 2 hours" or "every 2 hours starting at 1am", or list the days: "on the 2nd, 4th and 6th".',
        ),
        "middle|mid": ("doesn't say which day", 'Name it, as in "on the 15th of the month".'),
        "local": ("leaves the zone to the host", 'Name the zone, as in "at 9am in Europe/Berlin".'),
        "ending|ends|for": (
            "has an end, and schedules don't",
            'Leave the end out. For part of each day, write "between 9am and 5pm".',
        ),
        "startup|boot|reboot": ("is not a schedule", "Put start-up work in the app's lifespan."),
    }.items()
    for spelling in spellings.split("|")
}
