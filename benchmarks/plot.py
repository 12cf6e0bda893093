"""The figures that have a peer, as bars with their spread."""

import math
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from benchmarks.figure import Figure, number
from benchmarks.roster import BASELINE, COLUMNS, OURS

_PLOTTED = ("lateness", "idle", "burst", "steps", "defaults", "drain100", "pickup", "enqueue.pool")
_COLOURS = {OURS.name: "#2563eb", BASELINE: "#d1d5db"}
_PEER_COLOUR = "#9ca3af"
# Text stays text and ids stay the same, which keeps the file and its diffs small.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "elements_cron", "font.size": 9}


def draw(figures: list[Figure], path: Path) -> bool:
    """False if none of them is for the plot."""
    if not (plotted := [figure for figure in figures if figure.key in _PLOTTED]):
        return False
    rows = math.ceil(len(plotted) / 2)
    with matplotlib.rc_context(_STYLE):
        canvas = Canvas(figsize=(9, 1.8 * rows), layout="constrained")
        for position, figure in enumerate(plotted, 1):
            _bars(canvas.add_subplot(rows, 2, position), figure)
        path.parent.mkdir(exist_ok=True)
        canvas.savefig(path, metadata={"Date": None, "Creator": None})
    return True


def _bars(axes: Axes, figure: Figure) -> None:
    names = [name for name in COLUMNS if name in figure.columns]
    widest = max(summary.high for summary in figure.columns.values()) or 1
    for row, name in enumerate(names):
        middle, low, high = figure.columns[name]
        axes.barh(row, middle, height=0.7, color=_COLOURS.get(name, _PEER_COLOUR))
        axes.plot([low, high], [row, row], color="#111827", linewidth=1)
        axes.text(high + widest * 0.02, row, number(middle), va="center")
    better = "more" if figure.unit.endswith("/s") else "less"
    axes.set_title(f"{figure.label}\n{figure.unit}, {better} is better", loc="left", fontsize=9)
    axes.set_yticks(range(len(names)), ["Floor" if name == BASELINE else name for name in names])
    axes.set(xticks=[], xlim=(0, widest * 1.2), ylim=(max(len(names), 5) - 0.5, -0.5), frame_on=False)
    axes.tick_params(length=0)
