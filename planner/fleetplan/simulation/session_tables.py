"""Laying out the kernel's records for a pool's users, sessions and caches."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from fleetplan.simulation.kernel.server import CACHE_AWARE, SESSION_HASH, Server
from fleetplan.simulation.kernel.session_state import (
    BAND,
    ENTRY,
    HISTORY_TOKENS,
    LIST,
    SESSION_SEGMENT,
    USER,
    USER_COUNTS,
    Sessions,
)
from fleetplan.simulation.kernel.state import Floats, Records, make_requests
from fleetplan.simulation.streams import Load, Stream
from fleetplan.simulation.user_streams import simulates_cache, user_streams
from fleetplan.traffic.prefix_tree import NO_SEGMENT, SEGMENT

RING_POINTS = 160  # for each worker, in vllm-router's consistent_hash.rs
# A request leaves an entry for its prefix and one for the rest. As many again are for short ones.
ENTRIES_PER_REQUEST = 4
MOST_RETAINED_ENTRIES = 2**16  # in one list, which then takes 2 MB


def needs_sessions(server: Server, load: Load) -> bool:
    """With no prefix to match, `cache-aware` is `least-requests`."""
    if server.policy == SESSION_HASH or simulates_cache(load) or user_streams(load):
        return bool(load)
    return server.policy == CACHE_AWARE and any(s.band.shared_prefix_tokens for s, _ in load)


def lay_out(server: Server, replicas: int, load: Load, lost_share: float) -> Sessions:
    """The records of a pool with empty caches, and no user yet."""
    bands = np.zeros(len(load), BAND)
    for number, stream, _ in user_streams(load):
        bands[number] = stream.table
    bands["simulates_cache"] = [stream.band.simulates_cache for stream, _ in load]
    segments, bands["first_segment"], depth = _joined_trees(tuple(stream for stream, _ in load))
    entry_tokens = min(_mean_entry_tokens(stream) for stream, _ in load)

    def size(tokens: float, running: int = 0) -> int:
        """The entries of a list that holds so many tokens, beside so many running requests."""
        retained = min(ENTRIES_PER_REQUEST * tokens / entry_tokens, MOST_RETAINED_ENTRIES)
        return int(2 ** math.ceil(math.log2(retained + (running + 2) * depth)))

    on_gpu = size(server.tokens_in(server.kv_blocks), server.max_num_seqs)
    sizes = [on_gpu] * replicas + [size(server.host_blocks * server.block_tokens)] * replicas
    if server.policy == CACHE_AWARE:
        sizes += [size(HISTORY_TOKENS)] * server.routers * replicas
    lists = np.zeros(len(sizes), LIST)
    lists["start"], lists["size"] = np.cumsum(sizes) - sizes, sizes
    return Sessions(
        bands=bands,
        thinking=np.zeros(0, USER),
        counts=np.zeros(1, USER_COUNTS),
        blank=make_requests(np.zeros(1), 0, 0),
        least_think_s=float(bands["think_s"][bands["waits"], 0].min(initial=math.inf)),
        segments=segments,
        entries=np.zeros(sum(sizes), ENTRY),
        lists=lists,
        engines=replicas,
        ring=_typical_ring(replicas),
        lost_share=float(lost_share),
    )


def with_users(
    sessions: Sessions, load: Load, time_s: float, random: np.random.Generator
) -> Sessions:
    """With these users too. The heap keeps a place for each who is waiting for a reply."""
    count = int(sessions.counts["thinking"][0])
    parts = [sessions.thinking[:count]]
    for band, stream, amount in user_streams(load):
        parts.append(stream.population(amount, random))
        parts[-1]["band"] = band
        parts[-1]["due_s"] += time_s
    users = np.concatenate(parts, dtype=USER)
    sessions.counts["thinking"] = len(users)
    heap = [users[np.argsort(users["due_s"])], sessions.thinking[count:]]
    return sessions._replace(thinking=np.concatenate(heap, dtype=USER))


def forget(sessions: Sessions, replicas: range) -> None:
    """Empty their caches, and what the routers remember of them."""
    owners = np.arange(len(sessions.lists)) % sessions.engines
    for row in np.flatnonzero(np.isin(owners, replicas)):
        totals = sessions.lists[row]
        sessions.entries[totals["start"] : totals["start"] + totals["size"]] = 0
        totals["blocks"] = totals["made"] = totals["first_spare"] = 0


def last_turns(users: Records) -> Records:
    """Stand-ins for the requests whose replies these users have just read."""
    users = users[users["context_tokens"] > 0]
    requests = make_requests(np.zeros(len(users)), users["context_tokens"], 0)
    requests["reusable_tokens"], requests["segment"] = users["context_tokens"], SESSION_SEGMENT
    requests["band"], requests["session"] = users["band"], users["session"]
    return requests


@lru_cache(maxsize=8)  # A search runs the same streams on pool after pool.
def _joined_trees(streams: tuple[Stream, ...]) -> tuple[Records, tuple[int, ...], int]:
    """One table, where each stream's tree starts in it, and its depth.

    The bands of a log share their tree. The kernel only reads the table, so pools can share it.
    """
    trees, starts, joined = [_tree_of(stream) for stream in streams], {}, np.zeros(0, SEGMENT)
    for tree in trees:
        if id(tree) not in starts:
            starts[id(tree)], moved = len(joined), tree.copy()
            moved["parent"][moved["parent"] != NO_SEGMENT] += len(joined)
            joined = np.concatenate([joined, moved], dtype=SEGMENT)
    depth = max(_depth(joined), 1)  # A log in which no prefix comes twice has no tree.
    return joined, tuple(starts[id(tree)] for tree in trees), depth


def _tree_of(stream: Stream) -> Records:
    if stream.segments is not None:
        return stream.segments
    return np.array([(NO_SEGMENT, 0, True), (0, stream.band.shared_prefix_tokens, False)], SEGMENT)


def _depth(segments: Records) -> int:
    """The segments on the longest path."""
    depth, level = 0, np.arange(len(segments))
    while len(level):
        parents = segments["parent"][level]
        depth, level = depth + 1, parents[parents != NO_SEGMENT]
    return depth


def _mean_entry_tokens(stream: Stream) -> float:
    """A log's tree may branch at every turn. A drawn session is one entry."""
    if not stream.trace:
        return max(stream.mean_input_tokens - stream.band.shared_prefix_tokens, 1)
    return stream.mean_new_tokens


def _typical_ring(replicas: int) -> Floats:
    """A real ring is drawn by its pods' addresses. This one has the usual spread of shares."""
    shares = 1 + ndtri((np.arange(replicas) + 0.5) / replicas) / math.sqrt(RING_POINTS)
    ends = np.random.default_rng(0).permutation(shares).cumsum()
    return np.asarray(ends / ends[-1])
