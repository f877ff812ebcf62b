"""A Lagrangian relaxation, which gives a lower bound and points to good fleets.

Pools are priced by the GPU, as if nodes could be divided. A limit on nodes becomes a Lagrange
multiplier, which is added to the price of those GPUs.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fleetplan_solvers.bounds import cheapest_cover, least_costs_with
from fleetplan_solvers.fleet import FleetProblem
from fleetplan_solvers.node_counts import Allowance, gpus_per_share
from fleetplan_solvers.partitions import Floats, Ints
from fleetplan_solvers.sizes import ROUNDING, Pick, Sizes

LEAST_PRICE = 1e-3  # of the dearest GPU's; so that free GPUs are not wasted either
REBATES = (0.5, 1.0)  # of a multiplier, which takes no account of a small pool's spares
NEAR_NODES = 2  # what spares and rounding may add; or as many replicas, where those are wider
NEAR_TIES = (-0.06, -0.02, 0.02, 0.06)  # in one kind's price


@dataclass(frozen=True)
class Relaxation:
    sizes: Sizes
    most_nodes: Floats

    @classmethod
    def of(cls, problem: FleetProblem) -> "Relaxation":
        return cls(Sizes.of(problem), Allowance.of(problem).most)

    @property
    def nears_a_limit(self) -> bool:
        """Whether the cheapest pools would come within a node or two of some max_nodes."""
        wanted, step_gpus = self._gpus_wanted, self._node_gpus.copy()
        np.maximum.at(step_gpus, self.sizes.kind, self.sizes.replica_gpus)
        return bool((wanted + NEAR_NODES * step_gpus > self._most_gpus)[wanted > 0].any())

    def unshared(self) -> "Relaxation":
        """The same relaxation, with no pool that demands share."""
        is_alone = np.array(
            [group.bit_count() == 1 for group in self.sizes.partitions.groups], bool
        )
        return Relaxation(self.sizes.where(is_alone[self.sizes.group]), self.most_nodes)

    def bounds_by_row(self) -> Floats:
        """For each row, a lower bound on the objective of a fleet that has such a pool."""
        return least_costs_with(self.sizes, self._costs(self._prices))

    def lower_bound(self) -> float:
        """A bound on the objective of the fleets within the problem's limits and cutoff."""
        return self._as_objective(
            least_costs_with(self.sizes, self._relaxed_costs).min(initial=np.inf)
        )

    def likeliest_cost(self) -> float:
        if (rows := self._cheapest(self._prices + self._multipliers)) is None:
            return np.inf
        return self._as_objective((self._relaxed_costs[rows] / self._shares[rows]).sum())

    def likeliest(self, near_ties: bool = False) -> list[Pick]:
        """The cheapest pools that split no demand, and where a limit binds those on both its sides.

        With `near_ties`, also those that would be the cheapest at slightly other prices.
        """
        prices, kinds = self._prices + self._multipliers, np.eye(len(self._prices))
        tried = [prices]
        for kind in kinds[(self._multipliers > 0) | near_ties]:
            tried += [prices * (1 + change * kind) for change in NEAR_TIES]
        for kind in kinds[self._multipliers > 0]:
            tried += [prices - rebate * kind * self._multipliers for rebate in REBATES]
        found = [rows for each in tried if (rows := self._cheapest(each)) is not None]
        return self.sizes.where(np.unique(np.concatenate(found))).picks() if found else []

    @cached_property
    def _node_gpus(self) -> Floats:
        return np.array([kind.gpus for kind in self.sizes.problem.node_kinds], float)

    @cached_property
    def _prices(self) -> Floats:
        problem = self.sizes.problem
        per_node = np.array([kind.price for kind in problem.node_kinds])
        prices: Floats = per_node / self._node_gpus + problem.price_per_gpu_used
        return prices

    @cached_property
    def _gpus(self) -> Floats:
        return self.sizes.gpus(self.most_nodes)

    @cached_property
    def _shares(self) -> Floats:
        return np.maximum(self.sizes.share, ROUNDING)

    @cached_property
    def _whole_rows(self) -> Ints:
        """The rows that carry all of a demand, and the last of a pool that outgrows its nodes."""
        fits, option = np.isfinite(self._gpus), self.sizes.option
        is_largest = np.append(~fits[1:] & (option[1:] == option[:-1]), False)[: len(fits)]
        return np.flatnonzero(fits & ((self.sizes.share >= 1) | is_largest))

    @cached_property
    def _most_gpus(self) -> Floats:
        kinds = self.sizes.problem.node_kinds
        return np.array([np.inf if k.max_nodes is None else k.max_nodes * k.gpus for k in kinds])

    @cached_property
    def _relaxed_costs(self) -> Floats:
        return self._costs(self._prices + self._multipliers)

    @cached_property
    def _gpus_wanted(self) -> Floats:
        """The GPUs of each kind that the cheapest pools take."""
        sizes, wanted = self.sizes, np.zeros(len(self._prices))
        if (rows := self._cheapest(self._prices)) is not None:
            np.add.at(wanted, sizes.kind[rows], self._gpus[rows] / self._shares[rows])
        return wanted

    @cached_property
    def _multipliers(self) -> Floats:
        """What one more GPU of each kind would save, where its max_nodes binds."""
        if (self._gpus_wanted <= self._most_gpus).all():
            return np.zeros(len(self._prices))
        lost = self.sizes.problem.cover.nodes + self.sizes.problem.cover.idle_nodes
        live_gpus = (self._most_gpus - lost * self._node_gpus).clip(min=0)
        return _duals(self.sizes, self._prices, live_gpus)

    def _as_objective(self, cost: float) -> float:
        """Add the cold spares, and take off the multipliers on all that the limits allow."""
        limited = self._multipliers > 0
        problem = self.sizes.problem
        idle = problem.cover.idle_nodes * min(kind.price for kind in problem.node_kinds)
        return float(cost + idle - self._multipliers[limited] @ self._most_gpus[limited])

    def _cheapest(self, prices: Floats) -> Ints | None:
        costs = self._costs(np.maximum(prices, LEAST_PRICE * prices.max()))
        return cheapest_cover(self.sizes, self._whole_rows, costs / self._shares)

    def _costs(self, prices: Floats) -> Floats:
        costs = np.nan_to_num(self._gpus, posinf=0) * prices[self.sizes.kind] + self.sizes.price
        return np.where(np.isinf(self._gpus), np.inf, costs)


def _duals(sizes: Sizes, prices: Floats, most_gpus: Floats) -> Floats:
    """The limits' duals, in the linear program that serves each group at its best rates."""
    from scipy.optimize import linprog

    rates = gpus_per_share(sizes)
    group, kind = np.nonzero(np.isfinite(rates))
    gpus = rates[group, kind]
    limited = np.flatnonzero(np.isfinite(most_gpus))
    found = linprog(
        gpus * prices[kind],
        A_ub=np.where(kind == limited[:, None], gpus, 0),
        b_ub=most_gpus[limited],
        A_eq=sizes.partitions.membership[:, group],
        b_eq=np.ones(sizes.partitions.demands),
    )
    multipliers = np.zeros(len(prices))
    if found.success:
        multipliers[limited] = np.maximum(-found.ineqlin.marginals, 0)
    return multipliers
