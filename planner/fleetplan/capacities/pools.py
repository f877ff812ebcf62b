"""A pool with the load that it is to carry: the question that the capacity table answers."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

from fleetplan.capacities.candidate import Candidate
from fleetplan.capacities.measurement import most_worth_trying
from fleetplan.capacities.setup import Setup
from fleetplan.simulation.pool import LARGEST_SIMULATED_POOL, SimulatedPool
from fleetplan.simulation.streams import Load, scaled

SAME_LOAD = 1 + 1e-4  # Mixes and shares are rounded, and solvers have tolerances.
MIX_DIGITS = 5  # so that bands that grow alike are the same mix in every quarter

Record = TypeVar("Record")


@dataclass(frozen=True)
class LoadedPool:
    candidate: Candidate
    alive: int
    demand: Load
    """All of its streams' load at one demand point."""
    share: float
    """The part of that which it takes."""

    @cached_property
    def mix(self) -> Load:
        return mix_of(self.demand)

    @property
    def size(self) -> int:
        """The replicas that are simulated."""
        return min(self.alive, LARGEST_SIMULATED_POOL)

    @property
    def per_replica(self) -> float:
        """The multiple of its mix that each live replica takes."""
        return self.share * self.demand[0][1] / self.alive

    @property
    def most_worth_trying(self) -> float:
        """The multiple of its mix at which a search for its capacity stops."""
        return most_worth_trying(self.mix, self.demand[0][1])

    def is_harder_than(self, other: "LoadedPool", part: float) -> bool:
        """It is no larger than that pool of the same mix, and loaded beyond this part of it."""
        return self.size <= other.size and self.per_replica > other.per_replica * part * SAME_LOAD

    def simulated(self) -> list[SimulatedPool]:
        """The pool once for each of its setups."""
        return list(map(self.simulated_with, self.candidate.setups))

    def simulated_with(self, setup: Setup) -> SimulatedPool:
        return setup.pool(self.alive, scaled(self.demand, self.share)).sliced()


class ByMix(Generic[Record]):
    """One record for each candidate and mix, which all demands in those proportions share."""

    def __init__(self, new_record: Callable[[], Record]) -> None:
        self._by_mix: dict[tuple[Candidate, Load], Record] = defaultdict(new_record)
        self._by_demand: dict[tuple[Candidate, Load], Record] = {}  # Rounding a mix is slow.

    def of(self, candidate: Candidate, demand: Load) -> Record:
        if (candidate, demand) not in self._by_demand:
            self._by_demand[candidate, demand] = self._by_mix[candidate, mix_of(demand)]
        return self._by_demand[candidate, demand]


def demand_on(candidate: Candidate, load: Load) -> Load:
    amounts = dict(load)
    return tuple((stream, amounts[stream]) for stream in candidate.streams)


def mix_of(load: Load) -> Load:
    """Scaled so that its first stream has an amount of 1."""
    return tuple((s, float(f"{amount / load[0][1]:.{MIX_DIGITS}g}")) for s, amount in load)
