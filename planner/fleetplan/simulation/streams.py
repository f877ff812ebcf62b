"""The shape of a band's traffic, apart from its rate."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetplan.scenario import Band
from fleetplan.simulation.kernel.server import UNLIMITED
from fleetplan.simulation.kernel.state import PARTS_PER_TOKEN, Floats, Records, make_requests
from fleetplan.traffic.prefix_tree import PrefixTree, Segments, Turns, segments_holding
from fleetplan.traffic.trace import CHUNK_REQUESTS, Requests, Trace

Tokens = NDArray[np.int64]

TYPICAL_REQUESTS = 4096  # that stand for a distribution in averages
MOST_TYPICAL_OF_A_TRACE = 2**18
HIGH_PERCENTILE = 90  # of lengths, at which evidence is looked for
FAR_SCORE = 9  # It stands for the infinite score of a share of 0 or 1.
RANGE_STEPS = 200_000  # in which the share of a range of prompts is resolved
SHAPE_KEYS = {
    *("input_tokens", "output_tokens", "length_correlation", "arrival_cv", "trace_copies"),
    *("slo", "slo_window_s"),
    *("prefix_hit_rate", "shared_prefix_tokens", "samples", "priority", "ttft_overhead_ms"),
    *("acceptance_length", "beam_width"),
}


class _Logged(NamedTuple):
    requests: int
    longest_tokens: int
    first_position: int


@dataclass(frozen=True, eq=False)
class Stream:
    """A band, or its requests with prompts in a range. Compared by identity, which is fast."""

    band: Band
    trace: Trace | None = None
    input_scale: float = 1.0
    output_scale: float = 1.0
    input_range: tuple[int, int] | None = None  # both ends included
    whole_trace: Trace | None = None
    """Where `trace` is only an excerpt, for the search."""

    @cached_property
    def unabridged(self) -> "Stream":
        return replace(self, trace=self.whole_trace, whole_trace=None) if self.whole_trace else self

    @property
    def name(self) -> str:
        if self.input_range is None:
            return self.band.name
        least, most = self.input_range
        return f"{self.band.name} ({least}{'+' if most == UNLIMITED else f' to {most}'} tokens)"

    @property
    def unit_rps(self) -> float:
        """The band's rate at an amount of 1: a trace as recorded, or one request a second."""
        return self.trace.peak_rps if self.trace else 1.0

    @cached_property
    def shape(self) -> str:
        """Everything that shapes its requests or judges them."""
        shape = self.band.model_dump_json(include=SHAPE_KEYS)
        log = self.trace.digest if self.trace else None
        return repr((shape, log, self.input_scale, self.output_scale, self.input_range))

    @cached_property
    def typical(self) -> Records:
        """Requests that stand for it: a trace's, or evenly spaced quantiles."""
        if (trace := self.trace) and self._logged.requests:
            share = MOST_TYPICAL_OF_A_TRACE / self._logged.requests
            draw, firsts = np.random.default_rng(0).random, range(0, len(trace), CHUNK_REQUESTS)
            chunks = (np.arange(n, min(n + CHUNK_REQUESTS, len(trace))) for n in firsts)
            positions = np.concatenate([chunk[draw(len(chunk)) < share] for chunk in chunks])
            return self.requests_of(trace[positions], trace.turns(positions))
        if self.whole_trace:
            return self.unabridged.typical
        shares = (np.arange(TYPICAL_REQUESTS) + 0.5) / TYPICAL_REQUESTS
        return self.draw(
            np.zeros(len(shares)), shares, np.random.default_rng(0).permutation(shares)
        )

    @cached_property
    def segments(self) -> Segments | None:
        """The tree of its log's prefixes, at its lengths, if its cache is simulated."""
        return self._tree.scaled_segments(self.input_scale) if self._tree else None

    @property
    def has_session_ids(self) -> bool:
        """Whether its clients could name their sessions to a router."""
        return bool(self._tree and self._tree.has_session_ids)

    @cached_property
    def mean_rps(self) -> float:
        """Its own mean rate at an amount of 1."""
        if self.trace:
            return max(self._logged.requests, 1) / self.trace.span_s
        return self.request_share

    @cached_property
    def request_share(self) -> float:
        """Its share of its band's requests."""
        if self.trace:
            return self.unabridged._logged.requests / len(self.whole_trace or self.trace)
        return self._quantile_range[1] - self._quantile_range[0]

    @cached_property
    def mean_input_tokens(self) -> float:
        return float(self.typical["prompt_tokens"].mean())

    @cached_property
    def mean_new_tokens(self) -> float:
        """The tokens of a prompt that even the best cache leaves to be computed."""
        return self.mean_input_tokens - float(self.typical["cached_tokens"].mean())

    @cached_property
    def mean_output_tokens(self) -> float:
        return float(self.typical["output_tokens"].mean())

    @cached_property
    def high_lengths(self) -> tuple[float, float]:
        """The prompt and reply lengths that a measurement must reach to speak for it."""
        columns = self.typical["prompt_tokens"], self.typical["output_tokens"]
        inputs, outputs = np.percentile(columns, HIGH_PERCENTILE, axis=1)
        return float(inputs), float(outputs)

    @cached_property
    def longest_tokens(self) -> int:
        """The longest request, with its prompt and reply together."""
        if self.trace:
            return self.unabridged._logged.longest_tokens
        top = np.nextafter(np.ones(1), 0)
        requests = self.draw(np.zeros(1), top, top)
        return int((requests["prompt_tokens"] + requests["output_tokens"]).max())

    def draw(self, arrival_s: Floats, input_shares: Floats, output_shares: Floats) -> Records:
        """Requests with lengths at these quantiles."""
        low, high = self._quantile_range
        input_shares = low + (high - low) * input_shares
        if correlation := self.band.length_correlation:
            output_shares = _correlated(input_shares, output_shares, correlation)
        return self._requests(arrival_s, *self._lengths_at(input_shares, output_shares))

    @property
    def first_position(self) -> int:
        """Where its first request stands in its trace."""
        return self._logged.first_position

    def requests_of(self, logged: Requests, turns: Turns | None = None) -> Records:
        """Those of a trace's that are this stream's, at its lengths.

        `turns` are their places in the log's tree. A session's key is its number there, plus 1.
        """
        times_s, (inputs, outputs) = logged.arrival_s, self._scaled(*logged[1:])
        if self.input_range:
            inside = self._in_range(inputs)
            times_s, inputs, outputs = times_s[inside], inputs[inside], outputs[inside]
            turns = None if turns is None else turns[inside]
        requests = self._requests(times_s, inputs, outputs)
        if turns is not None:
            requests["session"] = turns["session"] + 1
        if turns is not None and self.segments is not None:
            self._set_prefixes(requests, turns, self.segments)
        return requests

    def _set_prefixes(self, requests: Records, turns: Turns, segments: Segments) -> None:
        """The cached tokens are those of one cache that forgets nothing, which none can beat."""
        prompts, scale = requests["prompt_tokens"], self.input_scale
        reusable = np.rint(turns["reusable_tokens"] * scale)
        requests["reusable_tokens"] = np.minimum(reusable, prompts + requests["output_tokens"])
        leaves = turns["segment"]
        requests["segment"] = segments_holding(segments, leaves, requests["reusable_tokens"])
        ideal = np.maximum(turns["reused_tokens"], turns["common_tokens"])
        requests["cached_tokens"] = np.minimum(np.rint(ideal * scale), prompts - 1)

    @property
    def _tree(self) -> PrefixTree | None:
        return self.trace.tree if self.trace and self.band.simulates_cache else None

    @cached_property
    def _logged(self) -> _Logged:
        count = longest_tokens = skipped = 0
        for chunk in self.trace.chunks() if self.trace else ():
            inputs, outputs = self._scaled(*chunk[1:])
            inside = self._in_range(inputs)
            if not count:
                skipped += int(inside.argmax()) if inside.any() else len(inside)
            count += int(np.count_nonzero(inside))
            longest_tokens = int((inputs + outputs)[inside].max(initial=longest_tokens))
        return _Logged(count, longest_tokens, skipped)

    @cached_property
    def _quantile_range(self) -> tuple[float, float]:
        if self.input_range is None:
            return 0.0, 1.0
        shares = (np.arange(RANGE_STEPS) + 0.5) / RANGE_STEPS
        inside = shares[self._in_range(self._lengths_at(shares, shares)[0])]
        return (float(inside[0]), float(inside[-1])) if len(inside) else (0.0, 0.0)

    def _lengths_at(self, input_shares: Floats, output_shares: Floats) -> tuple[Tokens, Tokens]:
        inputs, outputs = self.band.input_tokens, self.band.output_tokens
        if inputs is None or outputs is None:
            raise ValueError(f"{self.name} takes its lengths from a trace")
        return self._scaled(inputs.at(input_shares), outputs.at(output_shares))

    def _scaled(self, inputs: NDArray[Any], outputs: NDArray[Any]) -> tuple[Tokens, Tokens]:
        return (
            np.maximum(np.rint(inputs * self.input_scale), 1).astype(np.int64),
            np.maximum(np.rint(outputs * self.output_scale), 1).astype(np.int64),
        )

    def _in_range(self, inputs: Tokens) -> NDArray[np.bool_]:
        least, most = self.input_range or (0, UNLIMITED)
        return (least <= inputs) & (inputs <= most)

    def _requests(self, arrival_s: Floats, inputs: Tokens, outputs: Tokens) -> Records:
        band, requests = self.band, make_requests(arrival_s, inputs, outputs)
        # Setting a field is a pass over all the records, so those at their defaults are left alone.
        if band.sequences > 1:
            requests["samples"] = band.sequences
        if band.priority:
            requests["priority"] = band.priority
        if band.acceptance_length:
            requests["acceptance"] = band.acceptance_length * PARTS_PER_TOKEN
        if band.stated_hit_rate or band.shared_prefix_tokens:
            # The last token of a prompt is always computed, since it yields the first reply.
            shared = requests["shared_tokens"] = np.minimum(band.shared_prefix_tokens, inputs - 1)
            requests["cached_tokens"] = np.clip(inputs * band.stated_hit_rate, shared, inputs - 1)
        return requests


def _correlated(shares: Floats, others: Floats, correlation: float) -> Floats:
    """A Gaussian copula: shares that are as uniform as `others`, but follow `shares`."""
    from scipy.special import ndtr, ndtri

    scores, other_scores = np.clip(ndtri([shares, others]), -FAR_SCORE, FAR_SCORE)
    return np.asarray(ndtr(correlation * scores + math.sqrt(1 - correlation**2) * other_scores))


Load = tuple[tuple[Stream, float], ...]
"""Streams with their amounts, each in multiples of its `unit_rps`."""


def scaled(load: Load, factor: float) -> Load:
    return tuple((stream, amount * factor) for stream, amount in load)


def unabridged(load: Load) -> Load:
    """With whole logs in place of their excerpts."""
    return tuple((stream.unabridged, amount) for stream, amount in load)
