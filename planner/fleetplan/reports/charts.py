"""The geometry of the page's charts, in per cent of their boxes.

They are drawn with CSS and not as pictures, so that their labels keep their size on a phone.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from fleetplan.reports.formats import brief

MOST_GRID_STEPS = 5
LABEL_HEIGHT = 13  # of a series' label, so that two never overlap
MOST_TICKS = {"wide": 12, "narrow": 4}


class Series(NamedTuple):
    name: str
    colour: str
    """A class of the style sheet."""
    values: Sequence[float]


class Mark(NamedTuple):
    text: str
    at: float
    """A position, or a size."""
    colour: str = ""


@dataclass(frozen=True)
class Column:
    name: str
    total: str
    pieces: list[Mark]
    shown_when: str
    """The widths, `wide` and `narrow`, at which there is room for its name and total."""


@dataclass(frozen=True)
class Columns:
    title: str
    grid: list[Mark]
    columns: list[Column]
    labels: list[Mark]
    """The series' names, beside the last column."""


def stacked_columns(
    title: str,
    names: Sequence[str],
    series: Sequence[Series],
    words: Callable[[float], str] = brief,
    has_totals: bool = True,
) -> Columns:
    """A negative value, such as a resale, is in its column's total but is not drawn."""
    drawn = [line for line in series if any(value > 0 for value in line.values)]
    stacks = [[max(line.values[n], 0) for line in drawn] for n in range(len(names))]
    step, steps = _axis(max(map(sum, stacks)))
    scale = 100 / (step * steps)
    columns = [
        Column(
            name,
            words(sum(line.values[n] for line in series)) if has_totals else "",
            [
                Mark(f"{name}, {line.name}: {words(value)}", value * scale, line.colour)
                for line, value in zip(drawn, stack, strict=True)
                if value
            ],
            " ".join(width for width, most in MOST_TICKS.items() if _is_tick(n, len(names), most)),
        )
        for n, (name, stack) in enumerate(zip(names, stacks, strict=True))
    ]
    last = [value * scale for value in stacks[-1]]
    middles = [top - size / 2 for top, size in zip(accumulate(last), last, strict=True)]
    labels = [
        Mark(line.name, at, line.colour) for line, at in zip(drawn, _apart(middles), strict=True)
    ]
    grid = [Mark(brief(n * step), 100 * n / steps) for n in range(steps + 1)]
    return Columns(title, grid, columns, labels)


@dataclass(frozen=True)
class Bar:
    name: str
    detail: str
    pieces: list[Mark]
    value: str
    start: float = 0


def _axis(highest: float) -> tuple[float, int]:
    """A round step, and how many reach the highest value."""
    if highest <= 0:
        return 1, 1
    power = 10 ** math.floor(math.log10(highest / MOST_GRID_STEPS))
    step = next(
        s for s in (power, 2 * power, 5 * power, 10 * power) if s * MOST_GRID_STEPS >= highest
    )
    return step, math.ceil(round(highest / step, 9))


def _is_tick(number: int, count: int, most: int) -> bool:
    """Counted from the last column, which always has one."""
    return (count - 1 - number) % math.ceil(count / most) == 0


def _apart(positions: list[float]) -> list[float]:
    """Rising positions, moved until their labels clear each other and the box."""
    raised = list(
        accumulate(
            positions, lambda below, at: max(at, below + LABEL_HEIGHT), initial=-LABEL_HEIGHT / 2
        )
    )[1:]
    return [min(at, 100 - LABEL_HEIGHT * (len(raised) - 1 - n)) for n, at in enumerate(raised)]
