"""Common ways to write a time or a date that the grammar doesn't take. They are looked for only once it has failed."""

import re

from ...errors import WHOLE_DAYS, ScheduleError, refusal
from ...values.units import MONTH_NAMES

_MONTH = f"(?:{'|'.join(name[:3] for name in MONTH_NAMES)})[a-z]*"
_WHOLE_DATE = 'Write year, month and day: "2027-02-08".'
# What each looks like, its cause and its repair. The first that fits is told.
_SLIPS = [
    (
        r"\bP(?=T?\d)(T?[\d.]+[YMWDHS])+\b",
        "has an ISO 8601 duration",
        'Write it in words: "1h 30m" for "PT1H30M", and "every 1h 30m" to repeat.',
    ),
    (
        r"\d{4}-\d\d-\d\dT\d",
        "has a date and a time in one",
        f'For one run, give them alone: "2027-03-12T09:00". {WHOLE_DAYS}',
    ),
    (
        r"(\bat\s+\d+|\d+:\d\d)\s*(h|hrs?|hours)(?![a-z])\d*",
        "has a unit after a time of day",
        'Write the time alone, as in "at 17:00" or "at 5:30pm".',
    ),
    (
        r"\b\d\d?[ ;,-](15|[2-5]\d)\s*[ap]\.?m",
        "has no colon between an hour and its minutes",
        'Write it like "9:30am".',
    ),
    (
        r"(\d+\s+)?(\d/\d|[¼½¾])[\s-]*(h|hrs?|hours?|min\w*|days?|weeks?)\b",
        "has a fraction that isn't read",
        'Write a decimal or a smaller unit, as in "1.5 hours" or "30 minutes".',
    ),
    (
        r"\d\s+(st|nd|rd|th)\b",
        "has a space inside a position",
        'Write it as one word, as in "1st".',
    ),
    (
        rf"\b\d\d?([-/.])(\d\d?|{_MONTH})\1\d\d(?![\d:])|(?<=\s)'\d\d\b",
        "has a date without its year in full",
        _WHOLE_DATE,
    ),
    (r"\b\d\d?\.\s+\d\d?\.\s+\d{4}", "has spaces inside a date", _WHOLE_DATE),
    (
        rf"\b\d\d?-{_MONTH}|\b{_MONTH}-\d\d?\b",
        "has a hyphen between a day and its month",
        'Put a space there, as in "dec 25".',
    ),
    (
        rf"\b(after|before|since)\s+(?=\d|{_MONTH})(?=(\w+,?\s+){{0,2}}\S*\d{{4}})",
        "doesn't say whether that date is included",
        'Write "starting 2027-02-08" or "until 2027-05-01". Each includes its day.',
    ),
    (
        r"\b\w+\s+days\s+(a|per)\s+week\b",
        "counts days, but doesn't name them",
        'Write "every day", or name them, as in "mon-fri".',
    ),
    (r"\bevery-\d", "has hyphens between its words", 'Put spaces there, as in "every 5 minutes".'),
]


def slip_at(phrase: str, column: int) -> ScheduleError | None:
    """Return the error for a slip that reaches this column, or that ends just before it."""
    for pattern, cause, repair in _SLIPS:
        for found in re.finditer(pattern, phrase, re.I):
            if found.start() <= column <= found.end() + 1:
                return refusal(phrase, found.start(), cause, repair)
    return None
