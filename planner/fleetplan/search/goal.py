"""What a search for one fleet is after, and what it finds."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import cast

from fleetplan.capacities.candidate import Candidate
from fleetplan_solvers.cuts import Nodes
from fleetplan_solvers.fleet import Budget, Fleet, PoolOption


@dataclass(frozen=True)
class Goal:
    """Minimise the nodes' cost at these prices, and whatever breaks ties, within `most` nodes."""

    prices: Mapping[str, float]
    most: Nodes
    """A node type that is left out has no limit."""
    budget: Budget | None = None
    """Only a tie-break has one, and only a tie-break uses the fields below."""
    price_per_gpu_used: float = 0.0
    kept_pools: frozenset[object] = frozenset()
    price_per_new_pool: float = 0.0

    @classmethod
    def fewest_of(cls, name: str, nodes: Nodes) -> "Goal":
        """The fewest nodes of one type, beside these nodes of the others."""
        prices = {other: 1.0 if other == name else 0.0 for other in nodes}
        return cls(prices, {other: most for other, most in nodes.items() if other != name})

    @property
    def key(self) -> Hashable:
        return repr((self.prices, self.most, self.budget)), self.kept_pools

    def pool_price(self, candidate: Candidate) -> float:
        return 0.0 if candidate.identity in self.kept_pools else self.price_per_new_pool

    def value(self, fleet: Fleet) -> float:
        return (
            _cost(fleet, self.prices)
            + self.price_per_gpu_used * fleet.gpus_used
            + sum(map(self.pool_price, candidates_in(fleet)))
        )

    def allows(self, fleet: Fleet) -> bool:
        is_affordable = not self.budget or _cost(fleet, self.budget.prices) <= self.budget.most
        return is_affordable and all(fleet.nodes(name) <= most for name, most in self.most.items())


@dataclass(frozen=True)
class FleetResult:
    fleet: Fleet | None
    lower_bound: float
    """It bounds the goal's value. It is infinite only if no fleet exists."""


def candidate_of(option: PoolOption) -> Candidate:
    return cast(Candidate, option.key)


def candidates_in(fleet: Fleet) -> list[Candidate]:
    return [candidate_of(pool.option) for pool in fleet.pools]


def _cost(fleet: Fleet, prices: Mapping[str, float]) -> float:
    return sum(price * fleet.nodes(name) for name, price in prices.items())
