"""`elements cron explain`: what a phrase means, with no app and no database."""

from datetime import UTC, datetime, timedelta

import click

from elements_cron.cli.options import json_option
from elements_cron.cli.output import say, show_json
from elements_cron.schedule import caveat, clock_change_notes, parse_schedule

_RUNS = 5
_YEAR = timedelta(days=365)


@click.command()
@click.argument("words", metavar="PHRASE", nargs=-1, required=True)
@click.option("--tz", default="UTC", envvar="ELEMENTS_TZ", metavar="ZONE", help="Such as Europe/Berlin (UTC).")
@json_option
def explain(words: tuple[str, ...], tz: str, as_json: bool) -> None:
    """Show a schedule's next runs, and what clock changes do to it."""
    phrase, now = " ".join(words), datetime.now(UTC)
    schedule = parse_schedule(phrase, tz)
    ticks = [schedule.next_after(now)]
    while len(ticks) < _RUNS:
        ticks.append(schedule.next_after(ticks[-1]))
    warning, changes = caveat(schedule), clock_change_notes(schedule, now, now + _YEAR)
    local = [tick.astimezone(schedule.zone) for tick in ticks]
    if as_json:
        understood = {"phrase": phrase, "description": schedule.describe(), "tz": schedule.zone.key}
        show_json(understood | {"next_runs": local, "warning": warning, "clock_changes": changes})
        return
    say(f"{schedule.describe()}\n\nNext runs:")
    for tick, shown in zip(ticks, local, strict=True):
        in_utc = f"  ({tick:%Y-%m-%d %H:%M:%S} UTC)" if shown.tzname() != "UTC" else ""
        say(f"  {shown:%a %Y-%m-%d %H:%M:%S %Z}{in_utc}")
    if changes:
        say("\nClock changes in the next year:" + "".join(f"\n  {change}" for change in changes))
    if warning:
        say(f"\nWarning: {warning}")
