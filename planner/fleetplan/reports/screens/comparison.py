"""A comparison in the terminal: the verdict, the table, and then the reasons."""

import shlex
from collections.abc import Sequence

from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from fleetplan.questions.comparison import Comparison
from fleetplan.reports.comparison.cases import HEADINGS, case_rows, risk_sources
from fleetplan.reports.comparison.table import comparison_rows
from fleetplan.reports.comparison.text import comparison_text
from fleetplan.reports.formats import Point
from fleetplan.reports.terminal import console, say, say_wrapped, show_table
from fleetplan.text_tables import RIGHT, visible

MOST_COLUMNS = 4
GAP = 2  # between columns
WIDEST_ORDER = 24
NARROWEST_NAME = 12
REMARK_WIDTH = 17  # of a remark's title, with its indent


def show_comparison(result: Comparison) -> None:
    text = comparison_text(result)
    say_wrapped(f"{result.name}: {text.headline}", "bold")
    for line in text.lead:
        say_wrapped(line)
    if result.is_of_cases:
        _show_cases(result)
        _show_risk_sources(result)
    else:
        _show_options(result)
    say()
    for line in text.reasons:
        say_wrapped(line)
    if text.notes:
        say_wrapped(" ".join(text.notes), "dim")


def _show_options(result: Comparison) -> None:
    for start in range(0, len(result.options), MOST_COLUMNS):
        options = result.options[start : start + MOST_COLUMNS]
        rows = [row for row in comparison_rows(result, options) if any(row[1:])]
        show_table([result.by, *(f">{option.name}" for option in options)], rows)


def _show_cases(result: Comparison) -> None:
    """A cause is too long for a column, so it runs on under its row."""
    rows, titles = list(case_rows(result)), [heading.removeprefix(RIGHT) for heading in HEADINGS]
    columns = zip(titles, *(row.cells for row in rows), strict=True)
    widths = [max(cell_len(visible(cell)) for cell in column) for column in columns]
    widths[1] = min(widths[1], WIDEST_ORDER)
    room = console().width - sum(widths[1:]) - GAP * len(widths[1:])
    widths[0] = max(room, NARROWEST_NAME)
    say()
    _show_row(titles, widths, "bold")
    for row in rows:
        say("─" * min(sum(widths) + GAP * len(widths[1:]), console().width), "dim")
        _show_row([_broken_at_dots(row.cells[0], widths[0]), *row.cells[1:]], widths)
        for remark in row.remarks:
            _show_remark(remark)


def _show_row(cells: Sequence[str], widths: Sequence[int], style: str = "") -> None:
    grid = Table.grid(padding=(0, GAP, 0, 0))
    for heading, width in zip(HEADINGS, widths, strict=True):
        is_number = heading.startswith(RIGHT)
        grid.add_column(width=width, justify="right" if is_number else "left", overflow="fold")
    grid.add_row(*(Text(visible(cell), style) for cell in cells))
    console().print(grid)


def _show_remark(remark: Point) -> None:
    screen = console()
    lines = Text(visible(remark.detail)).wrap(
        screen, max(screen.width - REMARK_WIDTH, REMARK_WIDTH)
    )
    for number, line in enumerate(lines):
        title = "" if number else f"  {remark.title}"
        say(f"{title:{REMARK_WIDTH}}{line.plain.rstrip()}")


def _broken_at_dots(text: str, width: int) -> str:
    """A long key is easier to read in two parts than cut in the middle of a word."""
    words = []
    for word in text.split(" "):
        while cell_len(word) > width and (cut := word.partition("=")[0].rfind(".", 0, width) + 1):
            words.append(word[:cut])
            word = word[cut:]
        words.append(word)
    return " ".join(words)


def _show_risk_sources(result: Comparison) -> None:
    if sources := list(risk_sources(result)):
        say_wrapped(
            "\nWhy each case has that size, and how to ask it again with your own figure:", "bold"
        )
    for name, source, case in sources:
        say_wrapped(f"{name}: {source}")
        say(f"  --if {shlex.quote(case)}")
