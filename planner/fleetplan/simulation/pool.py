"""A pool as the simulator sees it: identical replicas behind one router, and their load."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

from fleetplan.replica.margin import LIGHTEST, Margin, MarginRule
from fleetplan.simulation.ceiling import Ceiling
from fleetplan.simulation.kernel.server import Server
from fleetplan.simulation.streams import Load, scaled, unabridged

LARGEST_SIMULATED_POOL = 64  # replicas; a run's length and the router's work grow with them


@dataclass(frozen=True, eq=False)
class SimulatedReplica:
    """A server, and the margin by which its steps are slowed at each load."""

    bare: Server
    margins: MarginRule

    def margin(self, load: Load) -> Margin:
        return self.margins.at(self.bare_ceiling.operating_point(load))

    def server(self, load: Load) -> Server:
        fixed = self.margins.fixed
        return self._slowed_by(self.margin(load).slowdown if fixed is None else fixed)

    @property
    def idle(self) -> Server:
        """The server with its least margin."""
        return self._slowed_by(self.margins.at(LIGHTEST).slowdown)

    @cached_property
    def bare_ceiling(self) -> Ceiling:
        return Ceiling([self.bare])

    @cached_property
    def ceiling(self) -> Ceiling:
        return Ceiling([self.bare], self.margins.at(LIGHTEST).slowdown)

    @cached_property
    def key(self) -> str:
        time = self.bare.time
        # The table of step times is hashed, because numpy abbreviates a long array's repr.
        table = hashlib.sha256(time.by_tokens_s.tobytes()).hexdigest()
        return repr((table, time[1:], self.bare[1:], self.margins.key))

    def _slowed_by(self, slowdown: float) -> Server:
        return self.bare._replace(time=self.margins.applied(self.bare.time, slowdown))


@dataclass(frozen=True, eq=False)
class SimulatedPool:
    replica: SimulatedReplica
    replicas: int
    load: Load
    lost_share: float = 0
    """The share of the sessions whose cached prefixes went with the failed replicas."""

    @property
    def key(self) -> str:
        """Pools with equal keys give equal results. A band counts by its place, not its name."""
        bands = [stream.band.name for stream, _ in self.load]
        traffic = [(bands.index(s.band.name), s.shape, amount) for s, amount in self.load]
        return repr((self.replica.key, self.replicas, traffic, self.lost_share))

    @cached_property
    def server(self) -> Server:
        """The server with the margin that this load earns."""
        return self.replica.server(self.load_on_one)

    @property
    def margin(self) -> Margin:
        return self.replica.margin(self.load_on_one)

    @property
    def load_on_one(self) -> Load:
        return scaled(self.load, 1 / self.replicas)

    @property
    def ceiling(self) -> float:
        """An upper bound on the multiple of its load that it can carry."""
        return self.replica.ceiling.multiple(self.load) * self.replicas

    def unabridged(self) -> "SimulatedPool":
        """With whole logs in place of their excerpts, and the margin that it has now."""
        if (load := unabridged(self.load)) == self.load:
            return self
        margins = replace(self.replica.margins, fixed=self.margin.slowdown)
        return replace(self, replica=replace(self.replica, margins=margins), load=load)

    def scaled(self, multiple: float) -> "SimulatedPool":
        return replace(self, load=scaled(self.load, multiple))

    def sliced(self, most_replicas: int = LARGEST_SIMULATED_POOL) -> "SimulatedPool":
        """Fewer replicas, each as loaded. That errs on the safe side: small pools absorb less."""
        if self.replicas <= most_replicas:
            return self
        return replace(self.scaled(most_replicas / self.replicas), replicas=most_replicas)
