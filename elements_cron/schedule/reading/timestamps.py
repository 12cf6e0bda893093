"""A timestamp of ISO 8601, which is a schedule of one tick."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from ..describing.descriptions import described
from ..errors import refusal
from ..schedule import Schedule
from ..values.recurrences import on_date
from ..values.times import times_of_day
from ..values.units import HOUR, MINUTE
from .crontab import without_zone

# After a space, the time needs seconds or a "+". The rest is left to phrases, where "09:00-10:00" is a window.
_TIMESTAMP = re.compile(
    r"\s*(?:(?:at|on)\s+)?(?P<date>\d{4}-\d\d-\d\d|\d{8})(?:T|\s+(?=\d\d:\d\d(?::\d\d\s*[-+.]|\+)))"
    r"(?P<time>\d\d[\d:.]*(?:Z|\s*[-+][\d:]+)?)(?P<zone>\s+(?:in\s+)?[a-z]\S*)?\s*",
    re.I | re.A,
)


def read_timestamp(text: str, zone: ZoneInfo) -> Schedule | None:
    """Return None if the text is anything more than a timestamp and a zone."""
    if not (found := _TIMESTAMP.fullmatch(text)):
        return None
    tokens, zone = without_zone(text, zone)
    if tokens[-1].end() > found.end("time"):
        return None
    try:
        moment = datetime.fromisoformat("".join([found["date"], "T", *found["time"].upper().split()]))
    except ValueError:
        raise refusal(text, found.start("date"), "has no such date or time", 'Write "2027-03-12T09:00", say.') from None
    if not 1900 <= moment.year <= 9000:
        raise refusal(text, found.start("date"), "has a year out of range", "Give a year from 1900 to 9000.")
    if moment.tzinfo and found["zone"]:
        raise refusal(text, found.start("zone") + 1, "has both an offset and a zone", "Keep one.")
    if moment.tzinfo:
        # A local time in a repeated hour would not say which of the two instants is meant.
        moment, zone = moment.astimezone(UTC), ZoneInfo("UTC")
    # Ticks are whole seconds, and none may come early.
    moment += timedelta(seconds=bool(moment.microsecond))
    seconds = moment.hour * HOUR + moment.minute * MINUTE + moment.second
    return described([on_date(moment.date(), times_of_day([seconds]))], zone)
