"""The schemas of public traces, and the unit of a log's clock."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetplan.inputs.dates import DAY_NUMBER_FIX, is_day_number
from fleetplan.inputs.refusal import BadValueError
from fleetplan.scenario.trace_source import TIME_UNIT_WORDS
from fleetplan.traffic.column_names import Headings, squeezed

UNITS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
EPOCH_RANGE_S = (1.4e9, 4.1e9)  # 2014 to 2100
MOONCAKE_BLOCK_TOKENS = 512
BAILIAN_BLOCK_TOKENS = 16
HASH_COLUMN = "hash_ids"
SUMMARY_COLUMNS = ("arrival_s", "input_tokens", "output_tokens")
# A summary that keeps the log's prefixes has these next, and then any session ids.
LINK_COLUMNS = ("reuses_row", "reuses_tokens")
SESSION_COLUMN = "session_number"
SUMMARY_NAME = "*-traffic*.csv.gz"


class LogFormat(NamedTuple):
    name: str
    columns: tuple[str, ...]
    """The keys of time, input and output, then others that tell it apart."""
    time_unit: str | None
    block_tokens: int | None = None


_SHARED_KEYS = ("timestamp", "input_length", "output_length", HASH_COLUMN)
BAILIAN = LogFormat("Qwen-Bailian", _SHARED_KEYS, "s", BAILIAN_BLOCK_TOKENS)
MOONCAKE = LogFormat("Mooncake", _SHARED_KEYS, "ms", MOONCAKE_BLOCK_TOKENS)
KNOWN_FORMATS = (
    LogFormat("Azure", ("timestamp", "contexttokens", "generatedtokens"), None),
    LogFormat("BurstGPT", ("timestamp", "request_tokens", "response_tokens"), "s"),
    LogFormat("Vidur", ("arrived_at", "num_prefill_tokens", "num_decode_tokens"), "s"),
    BAILIAN._replace(columns=(*_SHARED_KEYS[:3], "chat_id", "parent_chat_id")),
)


def recognise(columns: tuple[str, ...], headings: Headings, first_row: dict[str, Any]) -> LogFormat:
    def fits(known: LogFormat) -> bool:
        same = list(map(squeezed, known.columns[:3])) == list(map(squeezed, columns))
        return same and all(key in headings for key in known.columns[3:])

    if known := next(filter(fits, KNOWN_FORMATS), None):
        return known
    hashes, tokens = first_row.get(HASH_COLUMN), first_row.get(columns[1])
    if fits(MOONCAKE) and isinstance(hashes, list) and isinstance(tokens, int | float):
        # The two share their keys, but neither the size of a block nor the unit of time.
        pair = (MOONCAKE, BAILIAN)
        fitting = [f for f in pair if abs(len(hashes) - tokens / (f.block_tokens or 1)) < 1]
        if len(fitting) == 1:
            return fitting[0]
    return LogFormat("OpenAI-style" if "prompt_tokens" in columns[1] else "custom", columns, None)


def time_unit(log_format: LogFormat, key: str, times: NDArray[np.float64]) -> str:
    """The unit of times that are plain numbers, in the column with that key."""
    low, high = times.min(), times.max()
    # Mooncake's own milliseconds are whole, so fractions are someone else's in its format.
    usual = None if log_format == MOONCAKE and (times % 1).any() else log_format.time_unit
    epochs = (unit for unit in UNITS_PER_SECOND if is_epoch(high / UNITS_PER_SECOND[unit]))
    named = TIME_UNIT_WORDS.get(key.rpartition("_")[2]) if "_" in key else None
    if unit := named or next(epochs, usual):
        return unit
    question = f"are {low:.12g} to {high:.12g} seconds or milliseconds"
    fix = "say which with --time-unit s or --time-unit ms (in a scenario, the trace's time_unit)"
    if is_day_number(low) and is_day_number(high):
        question += ", or a spreadsheet's day numbers"
        fix = f"if they are days, {DAY_NUMBER_FIX}; else {fix}"
    raise BadValueError(f"the unit of time is ambiguous: {question}?", fix)


def is_epoch(seconds: float) -> bool:
    return EPOCH_RANGE_S[0] <= seconds <= EPOCH_RANGE_S[1]
