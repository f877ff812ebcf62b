"""The same job planned with one thing changed, on what the search has already learnt.

Fleets and cuts speak of nodes and not of prices, so they hold under any offers and limits. Only
another margin needs its pools simulated anew.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

from fleetplan.capacities.candidate import Candidate
from fleetplan.capacities.candidates import Candidates
from fleetplan.finance.accounts import Taken, orders_of, period_cost
from fleetplan.plans.money import Order, PeriodCost
from fleetplan.plans.verdict import Variation
from fleetplan.scenario import NodeType, Offer, Scenario
from fleetplan.search.horizon import Horizon
from fleetplan.search.orders import OrderResult, find_orders, find_orders_if
from fleetplan.search.state import ChosenFleet, SearchState
from fleetplan.search.tolerances import (
    FIXED_CHARGES_GAP,
    LARGE_VARIATION_GAP,
    Tolerances,
    is_within,
)
from fleetplan.simulation.pass_rule import Stage
from fleetplan.simulation.streams import Load
from fleetplan_solvers.orders import OrderProblem, Schedule

OfferKey = tuple[str, str]  # a node type's name, and its offer's


@dataclass(frozen=True)
class Planned:
    horizon: Horizon
    schedule: Schedule
    lower_bound: float

    @property
    def minimised_cost(self) -> float:
        return self.schedule.expected_cost

    @cached_property
    def taken(self) -> Taken:
        return self.horizon.taken(self.schedule)

    @cached_property
    def orders(self) -> tuple[Order, ...]:
        return orders_of(self.taken)

    @cached_property
    def costs(self) -> list[PeriodCost]:
        state = self.horizon.state
        return [period_cost(state.scenario, self.taken, n) for n in state.forecast_quarters]

    @property
    def last_delivery(self) -> int:
        return max((lot.serves.start for lot, _ in self.taken), default=0)

    def steady_costs(self, last: int) -> list[PeriodCost]:
        """The costs of the steady quarters up to `last`, for the nodes that are ready by then."""
        supply = self.horizon.supply
        counted = zip(supply.lots, self.schedule.outcomes[0].counts, strict=True)
        ready = [(lot, count) for lot, count in counted if count and lot.serves.start <= last]
        quarters = (number for number in self.horizon.steady_quarters if number <= last)
        return [period_cost(supply.scenario, ready, number) for number in quarters]

    @property
    def total(self) -> float:
        return sum(cost.total for cost in self.costs)

    @property
    def fleets(self) -> list[ChosenFleet]:
        return self.horizon.chosen_fleets(self.schedule)

    @property
    def gap(self) -> float:
        is_proved = is_within(0, self.minimised_cost, self.lower_bound)
        return 0 if is_proved else 1 - max(self.lower_bound, 0) / self.minimised_cost

    def against(self, plan: "Planned") -> Variation:
        return Variation(
            total=self.total,
            cash=sum(cost.cash for cost in self.costs),
            extra_cost=self.minimised_cost - plan.minimised_cost,
            gap=self.gap,
            orders=self.orders,
        )


class _SamePools(Candidates):
    """A plan's kinds of pool: the same node types, precisions, replicas and bands."""

    def __init__(self, scenario: Scenario, planned: Planned) -> None:
        super().__init__(scenario, planned.horizon.state.candidates.traffic)
        self._kept = {pool.candidate.identity for fleet in planned.fleets for pool in fleet.pools}

    def for_load(self, load: Load) -> Iterator[Candidate]:
        return (
            candidate for candidate in super().for_load(load) if candidate.identity in self._kept
        )


def cheapest(horizon: Horizon, confirms_under: float = math.inf, gap: float = 0) -> Planned | None:
    """Orders that cost more than `confirms_under` are left at the usual stage of the pass rule."""
    return _confirmed(horizon, partial(find_orders, horizon), confirms_under, gap)


def cheapest_if(
    horizon: Horizon,
    fixed: Mapping[int, int] | None = None,
    loosen: Callable[[OrderProblem], OrderProblem] | None = None,
    gap: float = 0,
) -> Planned | None:
    """The cheapest orders for a searched horizon, with some lots decided or limits loosened."""
    search = partial(find_orders_if, horizon, fixed=fixed, loosen=loosen)
    return _confirmed(horizon, search, math.inf, gap)


def without_offers(horizon: Horizon, closed: Collection[OfferKey]) -> Horizon:
    """Nodes in hand stay, also those that came on these offers."""
    scenario = horizon.state.scenario
    node_types = tuple(_with_closed_offers(node, closed) for node in scenario.node_types)
    return horizon.on_terms_of(scenario.model_copy(update={"node_types": node_types}))


def at_margin(planned: Planned, margin: float) -> Horizon:
    """Only the plan's kinds of pool are kept. Ruling out the others again takes 5 times as long."""
    state = planned.horizon.state
    headroom = state.scenario.headroom.model_copy(update={"performance": margin})
    candidates = _SamePools(state.scenario.model_copy(update={"headroom": headroom}), planned)
    anew = SearchState(candidates, state.runtime).regrouped(state.grouping)
    anew = anew.in_whole_replicas(state.widths).revised(fed_shares=state.fed_shares)
    return Horizon(anew, planned.horizon.variant)


def open_offers(scenario: Scenario) -> dict[OfferKey, Offer]:
    return {
        (node_type.name, offer.name): offer
        for node_type in scenario.node_types
        for offer in node_type.all_offers
        if node_type.max_nodes != 0 and (offer.max_nodes != 0 or offer.changes)
    }


def offers_in(orders: Iterable[Order]) -> set[OfferKey]:
    return {(order.node_type, order.offer) for order in orders}


def _with_closed_offers(node_type: NodeType, closed: Collection[OfferKey]) -> NodeType:
    return node_type.with_offers(
        offer.closed() if (node_type.name, offer.name) in closed else offer
        for offer in node_type.all_offers
    )


def _confirmed(
    horizon: Horizon, search: Callable[[Tolerances], OrderResult], confirms_under: float, gap: float
) -> Planned | None:
    """None if there are no such orders, or if the deadline has come.

    A large fleet is not confirmed: that is slow, and a replica is a small part of its cost.
    """
    state, tolerances = horizon.state, _tolerances(horizon, gap)
    while not state.runtime.is_out_of_time and (found := search(tolerances)).schedule:
        planned = Planned(horizon, found.schedule, found.lower_bound)
        if state.runtime.is_out_of_time:
            break
        pools = (pool for fleet in planned.fleets for pool in fleet.pools)
        is_enough = horizon.is_large or found.cost > confirms_under
        if is_enough or state.table.all_pass(pools, Stage.FULL):
            return planned
        state.drop_refuted_fleets()
    return None


def _tolerances(horizon: Horizon, gap: float) -> Tolerances:
    if horizon.is_slow_to_prove:
        gap = max(gap, FIXED_CHARGES_GAP)
    if horizon.is_large:
        gap = max(gap, LARGE_VARIATION_GAP)
    return Tolerances(horizon.state.runtime.options.gap, gap, outlasts_deadline=False)
