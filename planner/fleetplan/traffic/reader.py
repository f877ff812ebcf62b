"""A request log in any accepted form, into sorted arrays."""

from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fleetplan.arrays import Floats
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.streams import Stream, open_stream
from fleetplan.scenario.limits import MOST_LOG_REQUESTS
from fleetplan.scenario.trace_source import NO_COLUMN, LogOptions
from fleetplan.traffic.block_reader import BlockReader
from fleetplan.traffic.column_names import CONVERSATION_NAMES, REQUEST_ID_NAMES
from fleetplan.traffic.formats import LogFormat, is_epoch
from fleetplan.traffic.log_columns import is_log_header
from fleetplan.traffic.prefix_tree import PrefixTree
from fleetplan.traffic.repeats import drop_overlaps, merge_repeats
from fleetplan.traffic.rows import Rows
from fleetplan.traffic.session_clocks import start_sessions
from fleetplan.traffic.ticks import order_ties, spread_ties
from fleetplan.traffic.totals import refuse_totals
from fleetplan.traffic.trace import CLOCK_DECIMALS, PEAK_WINDOW_S
from fleetplan.traffic.turns import add_history, ask_about_counts, undo_running_totals
from fleetplan.traffic.unserved import draw_lengths, keep_demand

Progress = Callable[[float], None]


@dataclass(frozen=True, eq=False)
class Log:
    """The requests that a fleet must serve, in order of arrival."""

    format: LogFormat
    arrival_s: Floats
    input_tokens: NDArray[np.int32]
    output_tokens: NDArray[np.int32]
    label_codes: NDArray[np.int32]
    """Indices into `labels`; empty unless a column of labels was asked for."""
    labels: list[str]
    """In lower case."""
    notes: tuple[str, ...]
    cached_tokens: NDArray[np.int32] = field(default_factory=lambda: np.zeros(0, np.int32))
    """The part of each prompt that a cache held; empty unless the log says."""
    shows_prefixes: bool = False
    """Whether it has a column of block hashes or of session ids."""
    tree: PrefixTree | None = None
    """If it has, and its prefixes were followed."""

    @property
    def is_dated(self) -> bool:
        return is_epoch(self.arrival_s[0])

    @property
    def span_s(self) -> float:
        """The period with which the log would repeat: one mean gap more than first to last."""
        requests = len(self.arrival_s)
        length_s = round(float(self.arrival_s[-1] - self.arrival_s[0]), CLOCK_DECIMALS)
        return length_s * requests / (requests - 1) if length_s else PEAK_WINDOW_S


def read_log(
    path: Path,
    options: LogOptions,
    label_column: str | None = None,
    progress: Progress | None = None,
    follows_prefixes: bool = False,
) -> Log:
    opened = partial(open_stream, path, partial(is_log_header, options))
    with opened() as stream:
        reader = BlockReader(stream, options, label_column, str(path))
        rows = _read_rows(stream, reader, progress, follows_prefixes)
    if reader.usage.settle():
        del rows
        with opened() as stream:
            rows = _read_rows(stream, reader, progress, follows_prefixes)
    notes = reader.usage.notes(reader.file, reader.columns.total)
    if not reader.columns.is_summary:
        notes += _into_requests(rows, reader)
    notes += _sort(rows, reader)
    filled_in = draw_lengths(rows)
    reuse = reader.prefixes.link(rows) if reader.prefixes else None
    filled_in += spread_ties(rows.arrival_s, rows.other_columns, options.tick_s)
    if filled_in:
        order_ties(rows.arrival_s, rows.other_columns)
    notes += reuse.notes + filled_in if reuse else filled_in
    return Log(
        reader.columns.format,
        rows.arrival_s,
        rows.inputs,
        rows.outputs,
        rows.labels,
        list(reader.label_codes),
        tuple(f"{path.name}: {note}" for note in notes),
        rows.cached,
        bool(reader.columns.prefix_keys),
        reuse.tree(rows) if reuse else None,
    )


def _read_rows(
    stream: Stream, reader: BlockReader, progress: Progress | None, follows_prefixes: bool
) -> Rows:
    if follows_prefixes:
        reader.follow_prefixes()
    stores: dict[str, array[Any]] = {}  # These grow in place. Joined blocks would be held twice.
    for block in stream.blocks(reader.keys):
        if len(block.lines):
            for name, column in vars(reader.read(block)).items():
                stores.setdefault(name, array(column.dtype.char)).frombytes(column.tobytes())
            if len(stores["arrival_s"]) > MOST_LOG_REQUESTS:
                raise reader.error(f"has over the limit of {MOST_LOG_REQUESTS:,} requests")
        if progress:
            progress(stream.share_read())
    pa.default_memory_pool().release_unused()
    if not stores:
        raise reader.error("has no request below its header")
    return Rows(**{name: np.frombuffer(store, store.typecode) for name, store in stores.items()})


def _into_requests(rows: Rows, reader: BlockReader) -> list[str]:
    """Leaves one row for each request that is demand, with its own lengths, on one clock."""
    columns, options, file = reader.columns, reader.options, reader.file
    is_id_vague = not options.id_column and not columns.is_named(
        columns.request_id, REQUEST_ID_NAMES
    )
    notes = merge_repeats(rows, is_id_vague)
    if options.counts is None:
        refuse_totals(rows, file)
        ask_about_counts(rows, columns.is_named(columns.session, CONVERSATION_NAMES), file)
    elif options.counts == "running":
        notes += undo_running_totals(rows)
    elif options.counts == "new-turn":
        add_history(rows, file)
    notes += start_sessions(rows, options.session_gap_s, file)
    rows.forget("turns")
    if not (reader.prefixes and columns.conversation):
        rows.forget("sessions")
    return notes + keep_demand(rows, options.requests)


def _sort(rows: Rows, reader: BlockReader) -> list[str]:
    """Puts the requests in order of time, and drops any stretch that was exported twice."""
    columns, options = reader.columns, reader.options
    if not rows.is_complete.any():
        raise reader.error("has no request with both input and output tokens")
    rows.arrival_s.round(CLOCK_DECIMALS, out=rows.arrival_s)
    if steps_back := (rows.arrival_s[1:] < rows.arrival_s[:-1]).any():
        order = np.argsort(rows.arrival_s)
        for column in rows.other_columns:
            column[:] = column[order]
        del order
        rows.arrival_s.sort()
    if options.tick_s is None and len(rows) > 1 and rows.arrival_s[0] == rows.arrival_s[-1]:
        message = "gives every request the same time, so it shows no rate"
        raise InputError(Problem(message, reader.file, fix="export it with exact arrival times"))
    order_ties(rows.arrival_s, rows.other_columns)
    if steps_back and not columns.request_id and options.id_column != NO_COLUMN:
        return drop_overlaps(rows)
    return []
