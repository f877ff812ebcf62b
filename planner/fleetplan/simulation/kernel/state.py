"""The records that the compiled scheduler works on."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fleetplan.replica.cache_layout import LARGEST_BLOCK_TOKENS
from fleetplan.scenario.limits import MOST_BANDS
from fleetplan.scenario.policy import MOST_LENGTH_SPLITS, MOST_LOST_AT_ONCE

Record: TypeAlias = Any  # one element of the arrays below; numba reads its fields as attributes
Records: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]

NOBODY = -1  # in place of an engine or a request
RETRYING = -2  # in place of an engine, while a refused request waits to be offered again
MOST_ROUTERS = MOST_LOST_AT_ONCE + 1  # All of a pool's are active, and a failure must leave one.
MOST_SEQUENCES = 4096  # four times vLLM's default max_num_seqs on an H100
MOST_STREAMS = MOST_BANDS * (MOST_LENGTH_SPLITS + 1)
PARTS_PER_TOKEN = 1024  # A pace is counted in whole parts, so that sums of paces are exact.

# The histogram of gaps between tokens.
SHORTEST_GAP_S = 1e-4
BIN_WIDTH = 0.005  # in the logarithm: a gap is reported at most 0.5% too long
BINS = 3200  # reaches a quarter of an hour
BIN_TOPS_S = SHORTEST_GAP_S * np.exp(BIN_WIDTH * np.arange(1, BINS + 1))

REQUEST = np.dtype(
    [
        # What is asked.
        ("arrival_s", "f8"),
        ("prompt_tokens", "i4"),
        ("output_tokens", "i4"),
        ("cached_tokens", "i4"),  # of the prompt, not computed again
        ("shared_tokens", "i4"),  # of those, in blocks that the replica holds once for all
        ("samples", "i2"),
        ("priority", "i2"),  # lower goes first
        ("band", "i2"),
        ("turns_left", "i2"),  # in its user's session, with this one; 0 if it has no user
        # Where the prefix cache is simulated: what other requests may share with it.
        ("reusable_tokens", "i4"),  # from the start of its prompt, and perhaps into its reply
        ("segment", "i4"),  # of its log's prefix tree, in which those end
        ("session", "u4"),  # 0 if it has none
        # Where it stands.
        ("computed_tokens", "i4"),  # during prefill
        ("generated_tokens", "i4"),  # up to date except during decode
        ("next_waiting", "i4"),  # at its engine, or for a retry
        ("arrival_order", "i4"),  # at its engine
        ("engine", "i4"),
        ("router", "i1"),
        ("attempts", "i1"),
        # The state of one engine, taken in turn, when it arrived.
        ("seen_sequences", "i2"),
        ("seen_blocks", "f4"),
        ("seen_retained_blocks", "f4"),
        ("host_tokens", "i4"),  # Of its cached tokens, those read from host memory,
        ("read_s", "f4"),  # and its wait for them, which the times below include.
        # With speculation, in parts of a token for each step.
        ("acceptance", "i2"),  # its band's acceptance length; 0 if it has the engine's
        ("pace", "i2"),  # what it gains, as drawn with its first token
        # What happened; infinite if it never did.
        ("admitted_s", "f8"),
        ("first_token_s", "f8"),
        ("paused_s", "f8"),  # its next attempt after a refusal; its last token before a preemption
        ("finished_s", "f8"),
    ],
    align=True,
)

RAW_REQUEST = np.dtype((np.void, REQUEST.itemsize))  # numpy moves records field by field, slowly

# One scheduler with its cache. A block here is one layer's, so that windowed layers can differ.
ENGINE = np.dtype(
    [
        ("number", "i8"),  # in its pool
        ("link_free_s", "f8"),  # when the last read from host memory ends
        ("now_s", "f8"),  # the end of the last step begun
        ("last_start_s", "f8"),  # and its start
        ("last_decode_s", "f8"),
        ("submitted", "i8"),
        ("unfinished", "i8"),
        ("unfinished_by_router", "i4", MOST_ROUTERS),
        ("unanswered", "i8"),  # with no token yet
        ("just_finished", "i4", MOST_ROUTERS),  # in the step that ends at now_s
        ("has_just_finished", "?"),
        ("just_answered", "i8"),
        ("long_requests", "i8"),
        ("used_blocks", "i8"),  # with the whole of each prompt begun, so it may exceed the cache
        ("running_sequences", "i8"),
        # Waiting requests, linked in order of rank.
        ("waiting", "i8"),
        ("first_waiting", "i8"),
        ("last_waiting", "i8"),
        # Decoding requests, as sums, so that a step does not visit them.
        ("decode_steps", "i8"),
        ("block_phase", "i8"),  # decode_steps modulo the block size
        ("decode_sequences", "i8"),
        ("context_tokens", "i8"),
        ("window_tokens", "i8"),
        ("lengths", "i8"),  # of their mean contexts; kept only for data-parallel ranks
        ("length_squares", "i8"),
        ("pace", "i8"),  # With speculation: the parts of tokens that a step adds,
        ("gained", "i8"),  # and those added since each began, beyond context_tokens.
        ("decoding", "i8"),
        ("prefilling", "i8"),
        ("leaving", "i8"),  # finished, but with their blocks and places still held
        # Totals.
        ("preemptions", "i8"),
        ("prefill_steps", "i8"),
        ("prefill_s", "f8"),
        ("decode_s", "f8"),
        ("cache_full_s", "f8"),  # while the cache alone kept a request waiting
        ("decoding_by_band", "i8", MOST_STREAMS),
        ("finish_heap", "i8", MOST_SEQUENCES),
        ("prefill_order", "i4", MOST_SEQUENCES),
        ("leaving_order", "i4", MOST_SEQUENCES),
        ("new_blocks_by_phase", "i4", LARGEST_BLOCK_TOKENS),
    ],
    align=True,
)

# What each router knows of one engine.
KNOWN_LOAD = np.dtype(
    [
        ("load", "i4", MOST_ROUTERS),
        ("valid_until_s", "f8"),
        # An engine that schedules ahead is simulated up to two steps past the router's clock.
        # This is what the first of them takes off its load, and when.
        ("earlier_drop", "i4", MOST_ROUTERS),
        ("earlier_drop_s", "f8"),
    ],
    align=True,
)

# What a pool's routers keep, beside the loads.
ROUTING = np.dtype(
    [
        ("turn", "i4", MOST_ROUTERS),  # of round robin
        ("draws", "u8"),  # of random numbers so far, counted on from a seed
        # Refused requests, linked in order of their next attempts.
        ("retrying", "i8"),
        ("first_retrying", "i8"),
        # After traffic has moved in a drill, this share of the requests misses its stated hits,
        ("moved_share", "f8"),
        ("forgotten_tokens", "f8"),  # until so many tokens have been computed again.
    ],
    align=True,
)


class PoolState(NamedTuple):
    engines: Records  # one for each replica
    known_loads: Records  # one for each engine
    routing: Records  # just one
    open_replicas: NDArray[np.int64]  # a row for each router, in its own order


def make_requests(arrival_s: Any, prompt_tokens: Any, output_tokens: Any) -> Records:
    """Requests that have not been served, in order of arrival. Lengths may be single numbers."""
    blank = np.zeros(1, REQUEST)
    blank["samples"], blank["engine"] = 1, NOBODY
    for event in ("admitted_s", "first_token_s", "finished_s"):
        blank[event] = np.inf
    requests = blank.view(RAW_REQUEST).repeat(len(arrival_s)).view(REQUEST)
    requests["arrival_s"] = arrival_s
    requests["prompt_tokens"] = prompt_tokens
    requests["output_tokens"] = output_tokens
    return requests
