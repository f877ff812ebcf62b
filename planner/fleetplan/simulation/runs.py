"""Running requests through replicas, and reading their latencies."""

import math
from dataclasses import dataclass

import numpy as np

from fleetplan.simulation.kernel.server import Server
from fleetplan.simulation.kernel.server_record import as_record
from fleetplan.simulation.kernel.state import BINS, ENGINE, Floats, Records
from fleetplan.simulation.routed_pool import RoutedPool
from fleetplan.units import MS_PER_S


@dataclass(frozen=True)
class Run:
    """Served requests. A latency is infinite for a request that was refused."""

    server: Server
    requests: Records
    engines: Records
    gaps: Floats  # token gaps by slice of the requests, band and bin

    @property
    def ttft_ms(self) -> Floats:
        return self._ms_until("first_token_s")

    @property
    def e2e_ms(self) -> Floats:
        return self._ms_until("finished_s")

    @property
    def queue_ms(self) -> Floats:
        waits_s: Floats = self.requests["admitted_s"] - self.requests["arrival_s"]
        return waits_s * MS_PER_S

    @property
    def tpot_ms(self) -> Floats:
        """NaN for a reply of one token, which has none."""
        finished_s = self.requests["finished_s"].copy()  # a field of records is slow to read twice
        gaps = self.requests["output_tokens"] - 1.0
        with np.errstate(invalid="ignore"):
            tpot_ms = (finished_s - self.requests["first_token_s"]) * MS_PER_S / gaps
        return np.where(np.isinf(finished_s) & (gaps > 0), np.inf, tpot_ms)

    def _ms_until(self, event: str) -> Floats:
        waits_s: Floats = self.requests[event] - self.requests["arrival_s"]
        return (waits_s + self.server.time.added_ttft_s) * MS_PER_S


def run_open_loop(
    server: Server, replicas: int, requests: Records, gap_bands: int = 0, seed: int = 0
) -> Run:
    """Serve requests from `make_requests`, in place, at their arrival times.

    Token gaps are counted for the first `gap_bands` bands.
    """
    pool, gaps = RoutedPool(server, replicas, seed), np.zeros((1, gap_bands, BINS))
    pool.serve(requests, gaps[0], math.inf)
    return Run(server, requests, pool.engines, gaps)


def run_closed_loop(server: Server, concurrency: int, requests: Records) -> Run:
    """Serve requests in place on one engine, `concurrency` at a time.

    The first `concurrency` requests keep their arrival times, and the others are given theirs.
    """
    # A plan from the cache need not load numba.
    from fleetplan.simulation.kernel.router import keep_in_flight

    engines, gaps = np.zeros(1, ENGINE), np.zeros((1, 0, BINS))
    keep_in_flight(engines, requests, as_record(server), gaps[0], concurrency)
    return Run(server, requests, engines, gaps)
