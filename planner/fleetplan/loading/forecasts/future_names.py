"""The futures that a forecast names, in a column of its own or beside its headings and bands."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from fleetplan.inputs.tables import Table, is_total
from fleetplan.inputs.text import name_key
from fleetplan.loading.forecasts.headings import DEMAND_HEADINGS, FUTURE_HEADINGS, VALUE_HEADINGS
from fleetplan.scenario.futures import BASE

USUAL_NAMES = (BASE, "low", "high", "downside", "upside", "pessimistic", "optimistic")
"""Known without the scenario, so that a file's futures are seen even where it lacks them."""


@dataclass(frozen=True)
class FutureNames:
    futures: list[str]
    bands: list[str]
    excludes_others: bool = False
    """Whether, where a heading names one of `futures`, only such columns are wanted."""

    @cached_property
    def split(self) -> Callable[[str], tuple[str | None, str]]:
        """Gives the future that a text names, as the scenario spells it, and the rest of it."""
        return cache(self._split)  # Most rows repeat an earlier row's words.

    def _split(self, text: str) -> tuple[str | None, str]:
        in_bands = [found.span() for band in self.bands if (found := _find(band, text))]
        for name in (*sorted(self.futures, key=len, reverse=True), *USUAL_NAMES):
            found = _find(name, text)
            if found and not any(start <= found.start() < end for start, end in in_bands):
                rest = f"{text[: found.start()]} {text[found.end() :]}"
                rest = re.sub(rf"\b({'|'.join(FUTURE_HEADINGS)})\b", "", rest, flags=re.IGNORECASE)
                return name, re.sub(r"\(\s*\)|\[\s*\]", "", rest).strip(" _-:,/\N{EN DASH}")
        return None, text

    def of_cell(self, text: str) -> tuple[str, str]:
        """In a column of futures, a cell with more than a unit beside a name is another name."""
        name, rest = self.split(text)
        return (name, rest) if name and rest[:1] in ("", "(", "[") else (text, "")

    def of_heading(self, text: str) -> tuple[str, str]:
        """Among columns of futures, a heading that names none of them is an unknown one."""
        name, rest = self.split(text)
        return (name, rest) if name else (text, "")

    def are_among(self, texts: Sequence[str]) -> bool:
        """Whether these headings, or names of rows, tell several futures apart."""
        named = [self.split(text) for text in dict.fromkeys(texts)]
        has_a_bare_base = any(name and name.casefold() == BASE and not rest for name, rest in named)
        return has_a_bare_base or len({name for name, _ in named if name}) > 1

    def heading_columns(self, table: Table, numeric: list[str]) -> list[str]:
        """The columns of demand, if futures head them."""
        headings = {key: table.headings[key] for key in numeric if not is_total(key)}
        wanted = [key for key in headings if self.split(headings[key])[0] in self.futures]
        if wanted and self.excludes_others:
            return wanted
        # Beside a column such as peak_rps, a low and a high are only figures for comparison.
        has_its_own = not headings.keys().isdisjoint((*DEMAND_HEADINGS, *VALUE_HEADINGS))
        return list(headings) if not has_its_own and self.are_among([*headings.values()]) else []

    def may_hold_them(self, table: Table, column: str) -> bool:
        cells = {row.cells[column] for row in table.rows} - {""}
        is_so_headed = not set(FUTURE_HEADINGS).isdisjoint(column.split("_"))
        words = (set(name_key(cell).split("_")) - set(FUTURE_HEADINGS) for cell in cells)
        known = [set(name_key(name).split("_")) for name in (*self.futures, *USUAL_NAMES)]
        names_one = any(cell_words in known for cell_words in words)
        return len(cells) > 1 and (is_so_headed or names_one)


def _find(name: str, text: str) -> re.Match[str] | None:
    spelling = r"[\W_]+".join(map(re.escape, name_key(name).split("_"))) or re.escape(name)
    return re.search(rf"(?<![^\W_]){spelling}(?![^\W_])", text, re.IGNORECASE)
