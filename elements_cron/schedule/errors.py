"""The error for anything that can't be read, and its layout."""

MAX_LENGTH = 500
WHOLE_DAYS = 'A start or an end is a whole day. Put any time of day first: "daily at 9am until 2027-05-01".'
TWO_SCHEDULES = 'If these are two schedules, give each its days and times, with ";" between them.'


class ScheduleError(ValueError):
    """A schedule, duration or zone that can't be read. The message gives the cause and a repair."""


def refusal(phrase: str, column: int, cause: str, repair: str) -> ScheduleError:
    """Build the error that points at `column`. `cause` completes a sentence whose subject is the phrase."""
    shown = "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in phrase)
    return ScheduleError(f'"{shown}" {cause}.\n    {shown}\n    {" " * column}^\n{repair}')


def check_length(phrase: str, limit: int = MAX_LENGTH) -> None:
    if len(phrase) > limit:
        raise ScheduleError(
            f"{phrase[:40]!r}... is {len(phrase)} characters long, and the limit is {limit}. "
            "Shorten it, or split it between tasks."
        )
