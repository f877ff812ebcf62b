"""Scaling a log whose requests share prefixes. A session is kept, dropped or moved as a whole.

What becomes of a session depends on its log and not on its band, since it may pass through several.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from fleetplan.simulation.kernel.state import Floats
from fleetplan.simulation.streams import Load, Stream
from fleetplan.traffic.prefix_tree import PrefixTree
from fleetplan.traffic.splitmix import GOLDEN_STEP, mixed

Numbers = NDArray[np.integer]

JITTER_S = 1.0  # Copies of a request move up to this far either way, so that they do not collide.
JITTER_NEIGHBOURS = 16  # They move past no more requests than this, so bursts stay sharp.
MOST_SESSIONS = 2**31 - 1  # A turn holds its session's number in 32 bits.
# Each purpose has random numbers of its own.
THINNING = 0
JITTER = 1
SHIFT = 2
KEY = 3


@dataclass(frozen=True)
class SessionCopies:
    tree: PrefixTree
    seed: int
    user_set: int = 0
    """Bands that replay the very same requests of a log stand for different users."""

    def numbers(self, copies: Numbers, laps: Numbers, sessions: Numbers) -> Numbers:
        """New session numbers for each copy and lap, so that none hits another's prefix."""
        return (self._bits(KEY, copies, laps, sessions) % MOST_SESSIONS).astype(np.int32)

    def moves_s(self, copies: Numbers, laps: Numbers, sessions: Numbers) -> Floats:
        shares = _shares(self._bits(JITTER, copies, laps, sessions))
        return np.asarray((2 * shares - 1) * _jitters_s(self.tree)[sessions])

    def ranks(self, copy: int, laps: Numbers, sessions: Numbers) -> Floats:
        """The sessions that rank below any share have about that share of the log's requests."""
        turned = _shares(self._bits(THINNING, copy, laps))
        return np.asarray((_ranks(self.tree)[sessions] + turned) % 1)

    def shift_share(self, copy: int) -> float:
        return float(_shares(self._bits(SHIFT, copy))[0])

    def _bits(self, *parts: int | Numbers) -> NDArray[np.uint64]:
        bits = np.frombuffer(bytes.fromhex(self.tree.digest), np.uint64)[:1]
        for part in (self.seed, self.user_set, *parts):
            bits = mixed(bits + np.asarray(part).astype(np.uint64))
        return bits


def session_copies(load: Load, seed: int) -> dict[Stream, SessionCopies]:
    """For the streams whose logs' prefixes are followed."""
    copies: dict[Stream, SessionCopies] = {}
    for stream, _ in load:
        if stream.trace and (tree := stream.trace.tree):
            of_log = [
                (s, each.user_set) for s, each in copies.items() if each.tree.digest == tree.digest
            ]
            same = (number for other, number in of_log if other.band.name == stream.band.name)
            taken = (number for other, number in of_log if _share_requests(other, stream))
            copies[stream] = SessionCopies(tree, seed, next(same, max(taken, default=-1) + 1))
    return copies


def room_to_move_s(times_s: Floats) -> Floats:
    """How far a copy of each request may move: less where they come thick, on either side.

    The first and last `JITTER_NEIGHBOURS` are only there as neighbours.
    """
    reach = JITTER_NEIGHBOURS
    spans_s = times_s[reach:] - times_s[:-reach]
    return np.asarray(np.minimum(spans_s[:-reach], spans_s[reach:]).clip(max=JITTER_S))


@lru_cache(maxsize=1024)
def _share_requests(one: Stream, other: Stream) -> bool:
    """Whether two streams of one log have a request in common."""
    mine, theirs = one.unabridged.trace, other.unabridged.trace
    return bool(mine and theirs and np.isin(mine.rows, theirs.rows).any())


def _shares(bits: NDArray[np.uint64]) -> Floats:
    return bits / 2.0**64


@lru_cache(maxsize=8)
def _jitters_s(tree: PrefixTree) -> Floats:
    """By session: as far as its first request may move."""
    times_s = np.pad(tree.arrival_s, JITTER_NEIGHBOURS, constant_values=(-np.inf, np.inf))
    return room_to_move_s(times_s)[np.unique(tree.turns["session"], return_index=True)[1]]


@lru_cache(maxsize=8)
def _ranks(tree: PrefixTree) -> Floats:
    """By session: its place on a circle, of which it takes as much as it has of the requests.

    They are dealt onto it in steps of the golden ratio, by size and then by time, so that any arc
    is a stratified sample.
    """
    sizes = np.bincount(tree.turns["session"])
    by_size = np.argsort(np.log2(sizes).astype(np.int64), kind="stable")
    order = by_size[np.argsort(np.arange(len(sizes), dtype=np.uint64) * GOLDEN_STEP)]
    ranks = np.empty(len(sizes))
    ranks[order] = (sizes[order].cumsum() - sizes[order] / 2) / sizes.sum()
    return ranks
