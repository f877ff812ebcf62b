"""The one table that every command prints. No cell is ever read as markup."""

import io
import re
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

RIGHT = ">"  # leads the heading of a column of numbers
# Control characters but the line feed, and the marks that reorder text.
UNSEEN = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
UNFOLDED_WIDTH = 1000  # wider than any table, so that each row stays on one line

Rows = Iterable[Sequence[str | Text]]


def visible(text: str) -> str:
    """Spells out what could steer a terminal, or hide from a reader."""
    return UNSEEN.sub(lambda found: ascii(found[0]).strip("'"), text)


def rich_table(headings: Sequence[str], rows: Rows) -> Table:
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
    return table


def table_text(rows: Sequence[dict[str, str]]) -> str:
    """Rows by heading, as plain text."""
    text = io.StringIO()
    table = rich_table(list(rows[0]), [list(row.values()) for row in rows])
    Console(file=text, width=UNFOLDED_WIDTH, color_system=None).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
