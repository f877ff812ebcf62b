"""The size of type at which the first page fits one sheet.

A page may hold no script, so its height is estimated here, on the generous side.
"""

import math
from collections.abc import Iterable

from rich.cells import cell_len

from fleetplan.reports.first_page import FirstPage

SIZES_PT = [quarters / 4 for quarters in range(42, 17, -1)]  # from 10.5 down to 4.5
# Inside the margins of report.css: the width of A4, and the height of Letter.
WIDTH_PT, HEIGHT_PT = 510, 700
# The rest follow the rules for #recommendation in report.css, in em.
LINE_HEIGHT = 1.35
FIXED_HEIGHT = 19  # headings, rules, padding and the lines to sign
ROW_PADDING = 0.7
TITLE_WIDTH = 9
HEADLINE_SIZE, TOTAL_SIZE = 1.7, 1.7
# Mean widths in Arial, with room for ragged ends. A CJK character counts as two.
LETTER_WIDTH, CAPITAL_WIDTH = 0.46, 0.8


def type_size_pt(title: str, page: FirstPage) -> float:
    fitting = (pt for pt in SIZES_PT if pt * _height(title, page, pt) <= HEIGHT_PT)
    return next(fitting, SIZES_PT[-1])


def _height(title: str, page: FirstPage, size_pt: float) -> float:
    full = WIDTH_PT / size_pt
    half, beside_title = full / 2 - 2, full - TITLE_WIDTH - 1
    rows = [*page.orders, page.later or "", " ".join(page.risk)]
    lines = [
        _lines([title, page.service], full),
        HEADLINE_SIZE * _lines([page.headline], full / HEADLINE_SIZE / 1.1),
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


def _width(text: str) -> float:
    return sum(CAPITAL_WIDTH if c.isupper() else LETTER_WIDTH * cell_len(c) for c in text)
