"""A log's columns into numbers: by Arrow where they are plain, else value by value."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fleetplan.arrays import Floats
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.dates import could_be_either_order, day_comes_first, parse_moment
from fleetplan.inputs.numbers import Mark, is_number, parse_number, two_ways_error
from fleetplan.inputs.refusal import (
    MOST_PROBLEMS_LISTED,
    AmbiguousError,
    BadValueError,
    quote,
    raise_problems,
)
from fleetplan.inputs.streams.blocks import Lines
from fleetplan.inputs.tables import settled_mark
from fleetplan.scenario.limits import MOST_TOKENS
from fleetplan.traffic.formats import UNITS_PER_SECOND
from fleetplan.traffic.rows import NO_KEY

BLANKS = ("", "null", "none", "n/a", "-")
NO_NAMES = (*BLANKS, "nan", "unknown", "undefined")
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Cells:
    """One column of one block."""

    values: Any
    lines: Lines
    heading: str
    file: str

    def tokens(self) -> NDArray[np.int32]:
        """0 where the cell is empty, as it is for a failed request."""
        tokens = self._plain(pa.int64(), fill=0)
        if tokens is None and pa.types.is_floating(self.values.type):
            tokens = self._plain(pa.float64(), fill=0)
        if tokens is None:
            all_zeros = all(text.endswith("000") for text in self._distinct()[0] if text)
            tokens = self._each(lambda text: _read_tokens(text, all_zeros))
        with np.errstate(invalid="ignore"):
            fine = (tokens >= 0) & (tokens <= MOST_TOKENS) & (tokens == np.rint(tokens))
        message = f"is not a whole number of tokens from 0 to {MOST_TOKENS:,}"
        self.refuse(tokens > MOST_TOKENS, message, "export one row for each request, not totals")
        self.refuse(~fine, message)
        return np.asarray(tokens, np.int32)

    def counts(self) -> NDArray[np.int32]:
        """0 where the cell holds no count, since the column may be another thing by that name."""
        counts = self._plain(pa.int64(), fill=0)
        if counts is None:
            counts = self._each(_read_count)
        is_count = (counts >= 0) & (counts <= MOST_TOKENS) & (counts == np.rint(counts))
        return np.where(is_count, counts, 0).astype(np.int32)

    def holds_dates(self) -> bool:
        if pa.types.is_timestamp(self.values.type):
            return True
        texts = self.values[:MOST_PROBLEMS_LISTED].cast(pa.string()).to_pylist()
        return 2 * sum(bool(text) and not is_number(text) for text in texts) > len(texts)

    def numbers(self, points_are_decimal: bool) -> Floats:
        numbers = self._plain(pa.float64(), fill=np.nan)
        if numbers is None or not points_are_decimal:
            texts = self._distinct()[0]
            if numbers is None or all(_GROUPED.fullmatch(t) for t in texts if "." in t):
                mark = settled_mark(texts, "." if points_are_decimal else None)
                numbers = self._each(lambda text: _read_number(text, mark))
        self.refuse(~(np.isfinite(numbers) & (numbers >= 0)), "is not a time")
        return numbers

    def epoch_seconds(self, order_in_file: Callable[[], bool | None]) -> Floats:
        """Times with no zone are taken as UTC. `order_in_file` says whether days come first."""
        values = self.values
        # Warehouses name the zone, which Arrow does not read.
        if pa.types.is_string(values.type) and str(values[0]).endswith(" UTC"):
            values = pc.replace_substring(values, " UTC", "Z")
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                stamps = values.cast(pa.timestamp("ns", zone)).cast(pa.int64())
                if not stamps.null_count:
                    whole, part = np.divmod(stamps.to_numpy(), UNITS_PER_SECOND["ns"])
                    return np.asarray(whole + part / UNITS_PER_SECOND["ns"])
        in_doubt = any(map(could_be_either_order, self._distinct()[0]))
        day_first = order_in_file() if in_doubt else None
        return self._each(lambda text: parse_moment(text, day_first).timestamp())

    def day_first(self) -> bool | None:
        return day_comes_first(self._distinct()[0])

    def mapped(self, read: Callable[[str], int], kind: type[np.integer]) -> NDArray[Any]:
        """For a column of few distinct texts."""
        texts, indices = self._distinct()
        return np.array([read(text) for text in texts], kind)[indices]

    def hashes(self) -> NDArray[np.uint64]:
        """64 bits in place of each name, so that millions of ids take little room."""
        coded = self._coded()
        names = pc.utf8_trim_whitespace(coded.dictionary)
        hashes = name_hashes(names)
        is_blank = pc.is_in(pc.ascii_lower(names), pa.array(NO_NAMES))
        hashes[is_blank.to_numpy(zero_copy_only=False)] = NO_KEY
        return np.asarray(hashes[coded.indices.to_numpy()])

    def texts(self) -> Any:
        try:
            return self.values.cast(pa.string()).fill_null("")
        except pa.ArrowNotImplementedError:
            message = f"holds {self.values.type}, not single values"
            raise self.error(0, message, "name another column") from None

    def labels(self, codes: dict[str, int]) -> NDArray[np.int32]:
        """Numbers each new label in `codes`, whatever its letter case."""
        return self.mapped(lambda text: codes.setdefault(text.casefold(), len(codes)), np.int32)

    def refuse(
        self, bad: NDArray[np.bool_], message: str, fix: str = "mend or remove the row"
    ) -> None:
        raise_problems(
            self.problem(row, f"{quote(self.values[row].as_py() or '')} {message}", fix)
            for row in np.flatnonzero(bad)[:MOST_PROBLEMS_LISTED].tolist()
        )

    def problem(self, row: int, message: str, fix: str | None) -> Problem:
        return Problem(message, self.file, int(self.lines[row]), self.heading, fix)

    def error(self, row: int, message: str, fix: str | None) -> InputError:
        return InputError(self.problem(row, message, fix))

    def _plain(self, kind: Any, fill: float) -> NDArray[Any] | None:
        values, stored = self.values, self.values.type
        if pa.types.is_string(stored):
            characters = values.buffers()[-1]
            if characters and b"x" in characters.to_pybytes().lower():
                return None  # Arrow would read 0x10 as 16.
            if not pc.min(pc.binary_length(values)).as_py():
                values = pc.if_else(pc.equal(values, ""), None, values)
        elif not pa.types.is_integer(stored) and not pa.types.is_floating(stored):
            return None
        try:
            return np.asarray(values.cast(kind, safe=kind == pa.int64()).fill_null(fill))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return None

    def _coded(self) -> Any:
        return self.texts().dictionary_encode()

    def _distinct(self) -> tuple[list[str], NDArray[np.int32]]:
        coded = self._coded()
        return [text.strip() for text in coded.dictionary.to_pylist()], coded.indices.to_numpy()

    def _each(self, read: Callable[[str], float]) -> Floats:
        texts, indices = self._distinct()
        numbers, problems = [], []
        for code, text in enumerate(texts):
            try:
                numbers.append(read(text))
            except BadValueError as bad:
                problems.append(self.problem(int(np.argmax(indices == code)), bad.message, bad.fix))
                if isinstance(bad, AmbiguousError) or len(problems) == MOST_PROBLEMS_LISTED:
                    break
        raise_problems(problems)
        return np.array(numbers, np.float64)[indices]


def name_hashes(names: Any) -> NDArray[np.uint64]:
    from pandas.util import hash_array

    return np.asarray(hash_array(names.to_numpy(zero_copy_only=False), categorize=False))


def _read_tokens(text: str, all_end_in_zeros: bool) -> float:
    if text.lower() in BLANKS:
        return 0
    if not _GROUPED.fullmatch(text):
        return float(parse_number(text))
    if all_end_in_zeros:
        raise two_ways_error(text)
    return float(re.sub("[.,]", "", text))  # Tokens are whole, so the mark groups thousands.


def _read_count(text: str) -> float:
    try:
        return _read_tokens(text, all_end_in_zeros=False)
    except BadValueError:
        return 0


def _read_number(text: str, mark: Mark | None) -> float:
    return float(text) if text.isascii() and text.isdigit() else float(parse_number(text, mark))
