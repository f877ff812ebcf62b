"""Numbers and users' text as every report shows them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fleetplan.text_tables import visible

MARKDOWN_MARKS = re.compile(r"[\\`*_\[\]<>|~&#!$@]|^[-+=]|(?<=\w):(?=//)|(?<=www)\.")
LARGE_UNITS = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))


class Point(NamedTuple):
    title: str
    detail: str


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    total: Sequence[str] | None = None

    def without_empty_columns(self) -> "Table":
        kept = [n for n in range(len(self.headings)) if any(row[n] for row in self.rows)]
        return Table(
            [self.headings[n] for n in kept],
            [[row[n] for n in kept] for row in self.rows],
            self.total and [self.total[n] for n in kept],
        )


def markdown_text(text: object) -> str:
    return MARKDOWN_MARKS.sub(r"\\\g<0>", visible(str(text)).replace("\n", " "))


def whole(number: float) -> str:
    return f"{round(number):,}"


def figure(number: float) -> str:
    """The number to three significant digits, but never with an exponent."""
    if abs(number) >= 100:
        return whole(number)
    return f"{float(f'{number:.3g}'):.12f}".rstrip("0").removesuffix(".")


def brief(number: float) -> str:
    """The number as in 1.25M, for the label of a chart."""
    rounded = float(f"{number:.3g}")
    size, unit = next((large for large in LARGE_UNITS if abs(rounded) >= large[0]), (1, ""))
    return figure(rounded / size) + unit


def unit_price(amount: float) -> str:
    return f"{amount:,.2f}" if amount >= 0.1 else figure(float(f"{amount:.2g}"))


def percent(share: float) -> str:
    return f"{figure(100 * share)}%"


def around_amounts(text: str, currency: str) -> list[str]:
    """The text in pieces, of which every second is an amount of money."""
    return re.split(rf"({re.escape(currency)} [\d,.]*\d)", text)


def sentence(words: str) -> str:
    """The words with a capital first. Unlike `capitalize`, it leaves the case of names alone."""
    return words[:1].upper() + words[1:]
