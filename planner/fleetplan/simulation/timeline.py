"""A pool through time, while replicas leave it and come back."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fleetplan.simulation.kernel.server import Server
from fleetplan.simulation.kernel.state import BINS, Floats, Records, make_requests
from fleetplan.simulation.routed_pool import RoutedPool
from fleetplan.simulation.runs import Run
from fleetplan.simulation.streams import Load

RETRIED_FIELDS = (
    *("samples", "priority", "band", "acceptance"),
    *("shared_tokens", "reusable_tokens", "segment", "session"),
)
GAUGE = np.dtype(
    [(name, "f8") for name in ("replicas", "queued_requests", "cache_share", "uncached_share")]
)


@dataclass(frozen=True)
class Outage:
    """In a failure the replicas stop before the router closes them, and in a drain after it."""

    replicas: range
    stops_s: float
    closes_s: float
    rejoins_s: float = math.inf

    @property
    def retries_s(self) -> float:
        return max(self.stops_s, self.closes_s)


@dataclass(frozen=True)
class Crowd:
    """The streams that requests are of, and for how long their users ask."""

    load: Load = ()
    start_s: float = 0
    stop_s: float = math.inf
    spike: Load = ()
    """More users, from time 0."""
    spike_ends_s: float = math.inf


NO_CROWD = Crowd()


@dataclass(frozen=True)
class Timeline:
    run: Run
    """Each request's last attempt, timed from its first arrival. Token gaps are by step."""
    retried: NDArray[np.bool_]
    gauges: Records
    """At the end of each step."""


def run_timeline(
    server: Server,
    replicas: int,
    requests: Records,
    outages: Sequence[Outage],
    edges_s: Floats,
    gap_bands: int = 0,
    seed: int = 0,
    crowd: Crowd = NO_CROWD,
) -> Timeline:
    """Serve every request to its end, reading the gauges in the steps between `edges_s`."""
    pool = _Pool(RoutedPool(server, replicas, seed, crowd.load, 0, crowd.start_s), requests, crowd)
    gaps = np.zeros((len(edges_s) + 1, gap_bands, BINS))
    gauges = np.zeros(len(edges_s) + 1, GAUGE)
    changes_s = {time_s for o in outages for time_s in (o.stops_s, o.closes_s, o.rejoins_s)}
    changes_s |= {0, crowd.spike_ends_s} if crowd.spike else set()
    for time_s in sorted(map(float, {*changes_s, *edges_s, crowd.stop_s, math.inf})):
        step = int(np.searchsorted(edges_s, time_s))
        pool.run_until(time_s, gaps[step])
        gauges[step] = *pool.gauge(), 0
        if time_s in changes_s and time_s < math.inf:
            pool.change(outages, time_s, gaps[step])
    attempts, origins = pool.routed.requests, pool.origins()
    gauges["uncached_share"] = _uncached_shares(attempts, edges_s)
    firsts, counts = np.unique(origins, return_counts=True)
    last_attempts = np.zeros(len(attempts), np.int64)
    np.maximum.at(last_attempts, origins, np.arange(len(attempts)))
    ended = attempts.take(last_attempts[firsts])
    ended["arrival_s"] = attempts["arrival_s"][firsts]
    return Timeline(Run(server, ended, pool.engines, gaps[1:-1]), counts > 1, gauges[1:-1])


def _uncached_shares(attempts: Records, edges_s: Floats) -> Floats:
    """Of the prompt tokens in each step's arrivals, among those that an engine admitted."""
    admitted = attempts[np.isfinite(attempts["admitted_s"])]
    steps = np.searchsorted(edges_s, admitted["arrival_s"], "right")
    cached, prompts = (
        np.bincount(steps, admitted[name], len(edges_s) + 1)
        for name in ("cached_tokens", "prompt_tokens")
    )
    shares: Floats = (prompts - cached) / np.maximum(prompts, 1)
    return shares


class _Pool:
    def __init__(self, routed: RoutedPool, requests: Records, crowd: Crowd) -> None:
        self.routed, self.server, self.engines = routed, routed.server, routed.engines
        self._unsent, self._crowd = requests.copy(), crowd
        self._retried: dict[int, int] = {}  # By a later attempt, the first.

    def origins(self) -> NDArray[np.int64]:
        """The first attempt of the request that each attempt is for."""
        origins = np.arange(len(self.routed.requests))
        origins[list(self._retried)] = list(self._retried.values())
        return origins

    def run_until(self, time_s: float, gaps: Floats) -> None:
        due = bisect_left(self._unsent["arrival_s"], time_s)
        self.routed.serve(self._unsent[:due], gaps, time_s)
        self._unsent = self._unsent[due:]

    def gauge(self) -> tuple[float, float, float]:
        serving = self.routed.is_open & (self.engines["now_s"] < math.inf)
        cache_blocks = max(serving.sum() * self.server.kv_blocks, 1)
        return (
            serving.sum(),
            self.engines["waiting"].sum(),
            self.engines["used_blocks"][serving].clip(max=self.server.kv_blocks).sum()
            / cache_blocks,
        )

    def change(self, outages: Sequence[Outage], time_s: float, gaps: Floats) -> None:
        lost = []
        for outage in outages:
            affected = slice(outage.replicas.start, outage.replicas.stop)
            if time_s == outage.stops_s:
                self._hang(self.engines[affected])
            if time_s == outage.closes_s:
                self.routed.is_open[outage.replicas] = False
            if time_s == outage.retries_s:
                lost.append(self._lost_on(affected, outage))
                self.routed.restart(outage.replicas, time_s)
            if time_s == outage.rejoins_s:
                self.routed.is_open[outage.replicas] = True
            if time_s in (outage.closes_s, outage.rejoins_s):
                self._forget_stated_hits(len(outage.replicas))
        if lost:
            self._retry(np.concatenate(lost), time_s, gaps)
        if time_s == 0:
            self.routed.add_users(self._crowd.spike, time_s)
        if time_s == self._crowd.spike_ends_s:
            self.routed.dismiss_users(self._crowd.spike)

    def _forget_stated_hits(self, replicas: int) -> None:
        """When these replicas' traffic moves, it misses the hits that its band states.

        That lasts until it has computed again as much as their caches can hold.
        """
        held_tokens = self.server.tokens_in(self.server.kv_blocks * replicas)
        self.routed.forget_stated_hits(replicas / len(self.engines), held_tokens)

    @staticmethod
    def _hang(engines: Records) -> None:
        """As a step that never ends: they take requests and answer none, so their load rises."""
        engines["just_finished"] = engines["just_answered"] = 0
        engines["now_s"] = engines["last_start_s"] = math.inf

    def _lost_on(self, engines: slice, outage: Outage) -> NDArray[np.int64]:
        sent = self.routed.requests
        was_there = (engines.start <= sent["engine"]) & (sent["engine"] < engines.stop)
        return np.flatnonzero(was_there & (sent["finished_s"] > outage.stops_s))

    def _retry(self, lost: NDArray[np.int64], time_s: float, gaps: Floats) -> None:
        """They start again elsewhere. Of a stated hit rate, only the shared prefix is cached."""
        sent = self.routed.requests
        old = sent[lost]
        again = make_requests(
            np.full(len(lost), time_s), old["prompt_tokens"], old["output_tokens"]
        )
        for field in RETRIED_FIELDS:
            again[field] = old[field]
        is_simulated = [stream.band.simulates_cache for stream, _ in self._crowd.load]
        again["shared_tokens"][np.isin(old["band"], np.flatnonzero(is_simulated))] = 0
        again["cached_tokens"] = again["shared_tokens"]
        # A reply that ended in the step of the failure has already sent its user on.
        again["turns_left"] = np.where(np.isinf(old["finished_s"]), old["turns_left"], 0)
        sent["finished_s"][lost] = -math.inf  # so that no later outage retries this attempt too
        for row, first in enumerate(lost.tolist(), len(sent)):
            self._retried[row] = self._retried.get(first, first)
        self.routed.serve(again, gaps, time_s)
