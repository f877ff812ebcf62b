"""Blocks of a log's cells into rows of numbers."""

from functools import cached_property, partial
from pathlib import Path

import numpy as np

from fleetplan.arrays import Floats
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.refusal import BadValueError
from fleetplan.inputs.streams import Block, Stream, open_stream
from fleetplan.scenario.limits import LONGEST_LOG_DAYS
from fleetplan.scenario.trace_source import LogOptions
from fleetplan.traffic.cells import Cells
from fleetplan.traffic.formats import UNITS_PER_SECOND, time_unit
from fleetplan.traffic.log_columns import find_columns, is_log_header
from fleetplan.traffic.outcomes import RULES, Outcome, Report, outcomes_of, rule_met
from fleetplan.traffic.prefixes import PrefixReader
from fleetplan.traffic.rows import NO_KEY, Mask, Rows, Tokens
from fleetplan.traffic.totals import counts_requests, totals_error
from fleetplan.traffic.usage import Part, Usage
from fleetplan.units import SECONDS_PER_DAY

MOST_LABELS = 100_000


class BlockReader:
    """Converts blocks, and keeps what holds from one to the next."""

    def __init__(self, stream: Stream, options: LogOptions, label: str | None, file: str) -> None:
        self.options, self.file = options, file
        self.columns = columns = find_columns(stream, options, label, file)
        self.points_are_decimal = stream.points_are_decimal
        self.usage = Usage(columns.parts, columns.inputs[0], columns.headings, options)
        self.prefixes: PrefixReader | None = None
        self.label_codes: dict[str, int] = {}
        self.model_codes: dict[str, int] = {}
        self.unit: str | None = None
        self.usual_time_s: float | None = None

    def follow_prefixes(self) -> None:
        """From the log's first row on, if it says which prompts repeat."""
        if self.columns.prefix_keys:
            self.prefixes = PrefixReader(self.columns, self.file)

    @property
    def keys(self) -> list[str]:
        followed = self.columns.prefix_keys if self.prefixes else []
        return list(dict.fromkeys([*self.columns.keys, *followed]))

    def read(self, block: Block) -> Rows:
        columns = self.columns
        cells = {
            key: Cells(values, block.lines, columns.headings[key], self.file)
            for key, values in block.columns.items()
        }
        if columns.count and counts_requests(cells[columns.count].counts()):
            raise totals_error(self.file, f"has the column {columns.headings[columns.count]}")
        inputs, outputs, cached = self._lengths(cells)
        no_numbers, no_keys = np.zeros(0, np.int32), np.zeros(0, np.uint64)
        session = columns.session or (columns.conversation if self.prefixes else None)
        rows = Rows(
            self._seconds(cells[columns.time]),
            inputs,
            outputs,
            outcomes=np.zeros(0, np.int8),
            cached=cached if Part.CACHE_READ in columns.parts.values() else no_numbers,
            labels=cells[columns.label].labels(self.label_codes) if columns.label else no_numbers,
            turns=cells[columns.turn].counts() if columns.turn else no_numbers,
            request_ids=cells[columns.request_id].hashes() if columns.request_id else no_keys,
            sessions=cells[session].hashes() if session else no_keys,
            origins=self.prefixes.read(cells) if self.prefixes else no_numbers,
        )
        self._add_outcomes(rows, cells)
        if len(self.label_codes) > MOST_LABELS:
            raise self.error(f"{columns.label} has over the limit of {MOST_LABELS:,} values")
        return rows

    def error(self, message: str) -> InputError:
        return InputError(Problem(message, self.file, fix="check the file and its columns"))

    def _lengths(self, cells: dict[str, Cells]) -> tuple[Tokens, Tokens, Tokens]:
        columns = self.columns
        inputs, outputs = (_first_filled(cells, keys) for keys in (columns.inputs, columns.outputs))
        zeros = np.zeros_like(inputs)
        if not columns.parts and not columns.total:
            return inputs, outputs, zeros
        return self.usage.whole(
            inputs,
            outputs,
            counts={key: _part(cells[key], key in columns.reports) for key in columns.parts},
            total=cells[columns.total].counts() if columns.total else zeros,
            is_total_vague=columns.is_total_vague,
            models=cells[columns.model].labels(self.model_codes) if columns.model else zeros,
        )

    def _add_outcomes(self, rows: Rows, cells: dict[str, Cells]) -> None:
        met = np.full(len(rows), len(RULES), np.int8)
        for key, kind in self.columns.reports.items():
            met = np.minimum(met, cells[key].mapped(partial(rule_met, kind), np.int8))
        rows.outcomes = outcomes_of(met, rows.outputs > 0)
        is_blank = (rows.outcomes == Outcome.UNSTATED) & (rows.inputs == 0)
        rows.outcomes[is_blank & self._may_be_other_events(rows, cells)] = Outcome.NOT_GENERATION

    def _may_be_other_events(self, rows: Rows, cells: dict[str, Cells]) -> Mask | bool:
        """In a log of several kinds of event, a request has an id. Among spans it has a model."""
        columns = self.columns
        if columns.holds_spans:
            return cells[columns.model].hashes() == NO_KEY if columns.model else True
        if Report.KIND in columns.reports.values():
            return rows.request_ids == NO_KEY if columns.request_id else True
        return False

    @cached_property
    def _day_first(self) -> bool | None:
        """A pass of its own, since the first day above 12 may come many blocks later."""
        key = self.columns.time
        with open_stream(Path(self.file), partial(is_log_header, self.options)) as stream:
            blocks = stream.blocks([key])
            orders = (Cells(b.columns[key], b.lines, key, self.file).day_first() for b in blocks)
            return next((order for order in orders if order is not None), None)

    def _seconds(self, cells: Cells) -> Floats:
        if self.unit is None and cells.holds_dates():
            self.unit = "date"
        if self.unit == "date":
            seconds = cells.epoch_seconds(lambda: self._day_first)
        else:
            numbers = cells.numbers(self.points_are_decimal)
            try:
                self.unit = (
                    self.unit
                    or self.options.time_unit
                    or time_unit(self.columns.format, self.columns.time, numbers)
                )
            except BadValueError as bad:
                raise InputError(cells.problem(0, bad.message, bad.fix)) from None
            seconds = numbers / UNITS_PER_SECOND[self.unit]
        if self.usual_time_s is None:
            self.usual_time_s = float(np.quantile(seconds, 0.5, method="lower"))
        far = np.abs(seconds - self.usual_time_s) > LONGEST_LOG_DAYS * SECONDS_PER_DAY
        cells.refuse(far, f"is over {LONGEST_LOG_DAYS} days from the other times")
        return seconds


def _first_filled(cells: dict[str, Cells], keys: list[str]) -> Tokens:
    tokens = cells[keys[0]].tokens()
    for key in keys[1:]:
        if not tokens.all():
            tokens = np.where(tokens > 0, tokens, cells[key].tokens())
    return tokens


def _part(cells: Cells, may_be_a_flag: bool) -> Tokens:
    """A column named `cached` may count tokens, or mark a hit with 1."""
    tokens = cells.counts()
    return np.where(tokens > 1, tokens, 0) if may_be_a_flag else tokens
