"""How the first page is fitted to one sheet of paper.

A page may hold no script, so its height is estimated here, on the generous side.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len

from fleetplan.reports.first_page import FirstPage
from fleetplan.reports.formats import Point

SIZES_PT = [quarters / 4 for quarters in range(42, 17, -1)]  # from 10.5 down to 4.5
LEAST_LEGIBLE_PT = 8  # A footnote is about this size.
TEXTS_REMEMBERED = 128  # more than a page has; each is measured at many sizes
# Inside the margins of report.css: the width of A4, and the height of Letter.
WIDTH_PT = 510
HEIGHT_PT = 700
# The rest follow the rules for #recommendation in report.css, in em.
LINE_HEIGHT = 1.35
FIXED_HEIGHT = 19  # headings, rules, padding and the lines to sign
ROW_PADDING = 0.7
TITLE_WIDTH = 9
HEADLINE_SIZE = 1.7
TOTAL_SIZE = 1.7
BOLD_WIDTH = 1.1  # times that of plain type
# Mean widths in Arial, with room for ragged ends. A CJK character counts as two.
LETTER_WIDTH = 0.46
CAPITAL_WIDTH = 0.8


class PrintedPage(NamedTuple):
    size_pt: float
    findings: int
    """How many stay on the sheet. The rest are printed in the appendix."""


def printed_page(title: str, page: FirstPage) -> PrintedPage:
    """The last findings give way before the type becomes hard to read.

    It shrinks further only where names are so long that the page is full without any finding.
    """
    counts = range(len(page.findings), 0, -1)
    count = next((n for n in counts if _fits(title, _cut(page, n), LEAST_LEGIBLE_PT)), 0)
    fitting = (pt for pt in SIZES_PT if _fits(title, _cut(page, count), pt))
    return PrintedPage(next(fitting, SIZES_PT[-1]), count)


def continued_point(findings: Sequence[Point]) -> Point:
    """What the sheet says in place of the findings that it has no room for."""
    return Point("On the next page", f"{'; '.join(point.title for point in findings)}.")


def _cut(page: FirstPage, count: int) -> FirstPage:
    kept, rest = page.findings[:count], page.findings[count:]
    return replace(page, findings=[*kept, continued_point(rest)]) if rest else page


def _fits(title: str, page: FirstPage, size_pt: float) -> bool:
    return size_pt * _height(title, page, size_pt) <= HEIGHT_PT


def _height(title: str, page: FirstPage, size_pt: float) -> float:
    full = WIDTH_PT / size_pt
    half, beside_title = full / 2 - 2, full - TITLE_WIDTH - 1
    rows = [*page.orders, page.later or "", " ".join(page.risk)]
    lines = [
        _lines([title, page.service], full),
        HEADLINE_SIZE * _lines([page.headline], full / HEADLINE_SIZE / BOLD_WIDTH),
        _lines(rows, full - 3),
        TOTAL_SIZE * _lines([page.years.headings[-1]], half / TOTAL_SIZE / 2),
        max(_lines([total.meaning], half) for total in page.totals),
        _lines([page.years.headings[-1]], full / 4) + len(page.years.rows) + 1,
        sum(_lines(point.detail.splitlines(), beside_title) for point in page.findings),
    ]
    padded = len(page.findings) + len(page.years.rows) + len(page.orders)
    return FIXED_HEIGHT + LINE_HEIGHT * sum(lines) + ROW_PADDING * padded


def _lines(paragraphs: Iterable[str], width: float) -> int:
    return sum(math.ceil(_width(text) / width) for text in paragraphs)


@lru_cache(maxsize=TEXTS_REMEMBERED)
def _width(text: str) -> float:
    return sum(CAPITAL_WIDTH if c.isupper() else LETTER_WIDTH * cell_len(c) for c in text)
