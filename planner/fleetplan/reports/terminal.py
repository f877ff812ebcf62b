"""Printing to the terminal. Nothing that is printed is ever read as markup."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fleetplan.reports.formats import RIGHT, visible

PIPED_WIDTH = 100


def console() -> Console:
    width = None if sys.stdout.isatty() else PIPED_WIDTH
    return Console(markup=False, highlight=False, emoji=False, width=width)


def say(text: str = "", style: str = "") -> None:
    console().print(Text(visible(text), style), soft_wrap=not sys.stdout.isatty())


def say_wrapped(text: str, style: str = "") -> None:
    """Prose, broken between words also when it is piped."""
    console().print(Text(visible(text), style))


def show_table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
    """A column that is empty all through is left out."""
    body = list(rows)
    kept = [n for n in range(len(headings)) if any(row[n] for row in body)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in (headings[n] for n in kept):
        is_number = heading.startswith(RIGHT)
        title = Text(visible(heading.removeprefix(RIGHT)))
        table.add_column(title, justify="right" if is_number else "left", overflow="fold")
    for row in body:
        cells = (row[n] for n in kept)
        table.add_row(*(cell if isinstance(cell, Text) else Text(visible(cell)) for cell in cells))
    say()
    console().print(table)
