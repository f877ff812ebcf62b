"""The records that the kernel needs only for users, sessions and simulated caches."""

from typing import NamedTuple

import numpy as np

from fleetplan.simulation.kernel.state import Floats, Records

QUANTILES = 2**14  # of each distribution that the kernel draws from; they reach p99.99
HISTORY_TOKENS = 2**22  # vllm-router keeps 2**25 characters for a worker, at 8 to a token.
# A failure is repeated this often, so that each five minutes of a run are like those after one.
FAILURE_PERIOD_S = 300.0
SESSION_BITS = 32  # of a key
SESSION_SEGMENT = 1  # A drawn band's tree is its shared prefix, and then the session.

ENTRY = np.dtype(
    [
        ("key", "i8"),
        ("blocks", "i4"),  # each of `block_tokens`, in every layer
        ("holders", "i2"),  # running requests
        ("period", "i2"),  # of FAILURE_PERIOD_S, in which it was last used
        ("older", "i4"),
        ("newer", "i4"),
        ("next_in_bucket", "i4"),  # or, of a spare entry, the next spare one
        ("bucket", "i4"),  # the first entry whose key hashes to this one's number
    ],
    align=True,
)
# A list of entries, by when they were last used.
LIST = np.dtype(
    [
        ("start", "i8"),  # of its entries, among all the pool's
        ("size", "i8"),  # a power of two
        ("blocks", "i8"),  # that nobody holds
        ("made", "i4"),
        ("first_spare", "i4"),
    ],
    align=True,
)

BAND = np.dtype(
    [
        ("first_segment", "i4"),  # of its tree, among all the pool's
        ("simulates_cache", "?"),
        # The rest is for a band of users or of drawn sessions. After one session comes another.
        ("waits", "?"),  # for each reply. If not, a turn is allowed a time, so the rate is held.
        ("allowed_s", "f8"),
        ("allowed_s_per_token", "f8"),
        ("surplus_users", "i8"),  # who leave in place of their next turn
        ("has_sessions", "?"),
        ("samples", "i2"),
        ("priority", "i2"),
        ("acceptance", "i2"),
        ("hit_rate", "f8"),  # as stated
        ("shared_prefix_tokens", "i4"),
        ("longest_tokens", "i4"),
        ("first_prompt_tokens", "i4", QUANTILES),
        ("added_tokens", "i4", QUANTILES),
        ("output_tokens", "i4", QUANTILES),
        ("turns", "i4", QUANTILES),
        ("think_s", "f8", QUANTILES),
    ],
    align=True,
)

# A user who is thinking.
USER = np.dtype(
    [
        ("due_s", "f8"),
        ("session", "u4"),
        ("context_tokens", "i4"),  # of the session so far
        ("turns_left", "i4"),  # with the next one
        ("band", "i4"),
    ],
    align=True,
)
USER_COUNTS = np.dtype([("thinking", "i8"), ("draws", "u8")], align=True)


class Lru(NamedTuple):
    entries: Records
    totals: Records  # just one list; numba cannot put a record in a tuple


class Sessions(NamedTuple):
    """A pool's users, and the places that keep their prefixes.

    The kernel copies it in each call, so it has few arrays.
    """

    bands: Records
    thinking: Records  # a heap of users
    counts: Records  # just one
    blank: Records  # one request
    least_think_s: float
    segments: Records
    entries: Records
    lists: Records  # each engine's cache, then each one's on the host, then the routers' histories
    engines: int
    ring: Floats  # where each replica's share of the sessions ends
    lost_share: float  # of the sessions, in each failure
