"""The geometry of the plots. They are SVG, because the content security policy allows no inline style."""

from statistics import median
from typing import NamedTuple

from elements_cron.admin import wording
from elements_cron.admin.documents import Document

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
        Bar(run, slots - 1 - age, _height(run, value, most, height), value)
        for age, (run, value) in enumerate(zip(runs, values, strict=True))
    ]
    return Plot(bars, slots, median(known) if known else None, most)


def _height(run: Document, value: float | None, most: float, height: int) -> int:
    if value is None:  # Nothing to measure, but a gap or a death should not be the least visible thing.
        return _SHORTEST if run["status"] == "succeeded" else height * 2 // 3
    return max(_SHORTEST, round(height * value / most) if most else 0)
