"""The geometry of the plots. They are SVG, because the content security policy allows no inline style."""

from datetime import datetime
from statistics import median
from typing import NamedTuple

from markupsafe import Markup

from elements_cron.admin.documents import Document, wording
from elements_cron.store.reports.history import FAILURES, STATUSES
from elements_cron.store.ticks.runs import Run

_SHORTEST = 4


class Bar(NamedTuple):
    run: Document
    slot: int
    height: int
    seconds: float | None


class Plot(NamedTuple):
    bars: list[Bar]
    slots: int
    median: float | None
    most: float


def plot(runs: list[Document], measure: str, height: int, slots: int) -> Plot:
    """`runs` come newest first, and the newest goes in the last slot."""
    values: list[float | None] = [wording.FILTERS[measure](run) for run in runs]
    known = [value for value in values if value is not None]
    most, slots = max(known, default=0), max(slots, len(runs))
    bars = [
        Bar(run, slots - 1 - age, _height(run["status"], value, most, height), value)
        for age, (run, value) in enumerate(zip(runs, values, strict=True))
    ]
    return Plot(bars, slots, median(known) if known else None, most)


def strip(runs: list[Run], slots: int, home: str, now: str) -> Markup:
    """A task's recent runs, newest first. Not a template, in which these bars were half of the overview's cost."""
    most, moment, bars = max((run.duration_ms or 0 for run in runs), default=0), datetime.fromisoformat(now), []
    width = 8 * slots
    for age, run in enumerate(runs):
        status = run.status if run.status in STATUSES else "unknown"  # The only text that goes in unescaped.
        x, height = width - 8 * (age + 1), _height(status, run.duration_ms, most, 22)
        took = "" if run.duration_ms is None else f" in {wording.span(run.duration_ms / 1000)}"
        ago = wording.span(abs((moment - run.ran_at).total_seconds()))
        cross = "" if status not in FAILURES else f'<path d="M{x}.5 {24 - height}l5 5m0-5l-5 5"/>'
        bars.append(
            f'<a class="{status}" href="{home}/runs/{run.id}" tabindex="-1">'
            f"<title>{status.replace('_', ' ')}{took}, {ago} ago</title>"
            f'<rect x="{x}" y="{32 - height}" width="6" height="{height}" rx="1.5"/>{cross}</a>'
        )
    label = f"{sum(run.status == 'succeeded' for run in runs)} of the last {len(runs)} runs succeeded"
    return Markup(
        f'<svg class="strip" data-about="{runs[0].id if runs else 0}" width="{width}" height="32" '
        f'viewBox="0 0 {width} 32" role="img" aria-label="{label}">'
        f'<path class="slots" d="M0 31.5h{width}"/>{"".join(bars)}</svg>'
    )


def extents(events: list[Document], now: str) -> list[tuple[float, float] | None]:
    """Where each event of a timeline begins, and how long it is, in hundredths of the whole."""

    def end(event: Document) -> str:
        return str(event["ended_at"] or (now if event["status"] in ("running", "waiting") else event["at"]))

    timed = [event for event in events if event["at"]]
    first, last = min((event["at"] for event in timed), default=now), max(map(end, timed), default=now)
    scale = 98 / (wording.seconds_between(first, last) or 1)
    return [
        event["at"]
        and (
            round(scale * wording.seconds_between(first, event["at"]), 1),
            round(max(2, scale * wording.seconds_between(event["at"], end(event))), 1),
        )
        for event in events
    ]


def _height(status: str, value: float | None, most: float, height: int) -> int:
    if value is None:  # Nothing to measure, but a gap or a death should not be the least visible thing.
        return _SHORTEST if status == "succeeded" else height * 2 // 3
    return max(_SHORTEST, round(height * value / most) if most else 0)
