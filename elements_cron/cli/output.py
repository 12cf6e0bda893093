"""Tables for people, whole lines for pipes, and JSON. Whatever came from the database stays text."""

import sys
from collections.abc import Iterable, Sequence

import click
from rich.cells import cell_len

from elements_cron.cli.values import as_text, json_text
from elements_cron.runtime.logs import printable

_GAP = 2
_WIDEST_PADDING = 60
_WIDEST_WORD = 30
_COLOURS = {
    "succeeded": "green",
    "running": "cyan",
    **dict.fromkeys(("failed", "failing", "timed_out", "lost", "overdue", "overrunning"), "red"),
    **dict.fromkeys(("interrupted", "missed", "paused"), "yellow"),
}


def show_json(value: object) -> None:
    click.echo(json_text(value, indent=2))


def say(text: str) -> None:
    click.echo(printable(text))


def remark(text: str) -> None:
    """For people only, so it stays out of a pipe."""
    click.echo(printable(text), err=True)


def show_change(as_json: bool, words: str, **facts: object) -> None:
    """What a command that steers has done: `facts` as JSON, or else `words`."""
    if as_json:
        show_json(facts)
    else:
        say(words)


def show_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [[printable(as_text(value)).replace("\t", "\\t") for value in row] for row in (columns, *rows)]
    if sys.stdout.isatty():
        _fit_to_terminal(cells)
    else:
        _one_line_each(cells)


def show_fields(fields: dict[str, object]) -> None:
    given = {label: text for label, value in fields.items() if (text := as_text(value))}
    width = max(map(len, given), default=0) + _GAP
    for label, text in given.items():
        say(label.ljust(width) + text.replace("\n", "\n" + " " * width))


def _one_line_each(cells: list[list[str]]) -> None:
    cells = [[cell.replace("\n", "\\n") for cell in row] for row in cells]
    widths = [min(max(map(cell_len, column)), _WIDEST_PADDING) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        click.echo((" " * _GAP).join(padded).rstrip(" "))


def _fit_to_terminal(cells: list[list[str]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console, (header, *rows) = Console(), cells
    widths = _share_out(console.width, ["\n".join(column) for column in zip(*cells, strict=True)])
    if widths is None:
        # Squeezed into slivers, columns can't be read. One block a row can.
        for row in rows:
            show_fields(dict(zip(header, row, strict=True)))
            say("")
        return
    table = Table(box=None, pad_edge=False)
    for title, width in zip(header, widths, strict=True):
        table.add_column(Text(title), width=width, overflow="fold")
    for row in rows:
        table.add_row(*(Text(cell, _COLOURS.get(cell, "")) for cell in row))
    console.print(table)


def _share_out(room: int, columns: list[str]) -> list[int] | None:
    """Each column gets enough to keep its words whole, and then the nearly whole are made whole. None if too wide."""
    wanted = [max(map(cell_len, column.split("\n"))) for column in columns]
    words = [max(map(cell_len, column.split()), default=1) for column in columns]
    widths = [min(max(word, whole // 4), _WIDEST_WORD) for word, whole in zip(words, wanted, strict=True)]
    if (spare := room - sum(widths) - _GAP * (len(widths) - 1)) < 0:
        return None
    for index in sorted(range(len(widths)), key=lambda index: wanted[index] - widths[index]):
        extra = min(wanted[index] - widths[index], spare)
        widths[index] += extra
        spare -= extra
    return widths
