"""The tables, on the terminal and in the docs. results.json keeps the rows that a partial run leaves alone."""

import json
from dataclasses import asdict
from pathlib import Path

from benchmarks.figure import Figure, Goal, Summary
from benchmarks.roster import COLUMNS

_HERE = Path(__file__).parent
RESULTS = _HERE / "results.json"
PAGE = _HERE.parent / "docs" / "performance.md"
PLOT = _HERE.parent / "docs" / "images" / "performance.svg"
_START, _END = "<!-- figures: start -->", "<!-- figures: end -->"
# The figures that a user chooses by. The others guard against regressions, and stay in results.json.
_FOR_USERS = (
    *("lateness", "burst", "burst.line", "idle", "defaults", "drain100", "drain100.uncapped", "steps", "pickup"),
    *("enqueue.pool", "commits.enqueue", "commits.signal", "memory.job", "agents.time"),
)


def tables(figures: list[Figure]) -> str:
    """The goals, and then the figures that are not given there in full."""
    goals = [[figure.label, *figure.judged(goal)] for figure in figures for goal in figure.goals]
    rest = [figure for figure in figures if len(figure.columns) > 1 or all(goal.of for goal in figure.goals)]
    return "\n\n".join(filter(None, [_table(["Measure", "Goal", "Figure", "Result"], goals), _side_by_side(rest)]))


def _side_by_side(figures: list[Figure]) -> str:
    names = [name for name in COLUMNS if any(name in figure.columns for figure in figures)]
    rows = [[figure.label, figure.unit, *(str(figure.columns.get(name, "")) for name in names)] for figure in figures]
    return _table(["Measure", "Unit", *names], rows)


def _table(heads: list[str], body: list[list[str]]) -> str:
    rows = (heads, ["---"] * len(heads), *body) if body else ()
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def write(figures: list[Figure], machine: str, order: list[str]) -> None:
    """A figure's key is its measure's name, up to any dot. New figures replace all of that measure's old ones."""
    from benchmarks.plot import draw  # Only `make bench` installs matplotlib.

    saved = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for name in order:
        if fresh := [asdict(figure) for figure in figures if figure.key.partition(".")[0] == name]:
            saved[name] = {"machine": machine, "figures": fresh}
    saved = {name: saved[name] for name in order if name in saved}
    lines = (f"{json.dumps(name)}: {json.dumps(result)}" for name, result in saved.items())
    RESULTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")

    every = [_restored(figure) for result in saved.values() for figure in result["figures"]]
    merged = [figure for figure in every if figure.key in _FOR_USERS]
    shown = {key.partition(".")[0] for key in _FOR_USERS}
    parts = [_side_by_side(merged), _machines({name: saved[name]["machine"] for name in saved if name in shown})]
    if draw(merged, PLOT):
        parts.insert(0, "![The main figures of the table below, as bars](images/performance.svg)")
    page = PAGE.read_text()
    before, after = page[: page.index(_START)], page[page.index(_END) :]
    PAGE.write_text("\n\n".join([before + _START, *parts, after]))


def _restored(saved: dict) -> Figure:
    columns = {name: Summary(*values) for name, values in saved["columns"].items()}
    return Figure(**saved | {"columns": columns, "goals": [Goal(*goal) for goal in saved["goals"]]})


def _machines(by_measure: dict[str, str]) -> str:
    measures: dict[str, list[str]] = {}
    for name, machine in by_measure.items():
        measures.setdefault(machine, []).append(f"`{name}`")
    if len(measures) == 1:
        return f"Measured on {next(iter(measures))}"
    return "\n".join(f"- {', '.join(names)}: {machine}" for machine, names in measures.items())
