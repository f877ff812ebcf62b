"""What a search over levels is run again for: work that waits, pools that continue, handovers."""

import math
from operator import itemgetter

from fleetplan.plans.words import money
from fleetplan.scenario.levels import FedShares, deadlines_of
from fleetplan.search.continuity import pools_to_keep
from fleetplan.search.handovers import by_quarter, in_shared_pools, raises_for, with_handover_levels
from fleetplan.search.horizon import Horizon
from fleetplan.search.orders import surely_costs
from fleetplan.search.precisions import PrecisionSearch, in_one_precision
from fleetplan.search.state import SearchState
from fleetplan.search.tie_break import Choice
from fleetplan.search.tolerances import ROUGH_GAP, Tolerances, is_within
from fleetplan.search.troughs import spread_over_room, without_waiting_work
from fleetplan.search.variants import Variant
from fleetplan.search.whole_replicas import widths_to_order_in

SAME_POOLS = "a quarter keeps its pools and their arguments all day, so that they never restart"
ROOM_FOR_HANDOVERS = (
    "a GPU takes minutes to switch between kinds of traffic, so where one rises as another falls "
    "the plan has room for both"
)


class Reviser:
    """No revision is made twice, so the repair loop still ends."""

    def __init__(self) -> None:
        self._has_sought_room = False
        self._bound_without_waiting_work = 0.0
        self._first_costs: dict[str, float] = {}
        """Each variant's least cost with every level free, before any long run."""
        self._bound_on_free_levels: float | None = None
        """Likewise, on the cost in any variant."""
        self._has_kept_pools: set[str] = set()
        self._raises_tried: list[dict[tuple[int, str], FedShares]] = []
        self._widths_tried: list[dict[str, int]] = []

    def revised(self, search: PrecisionSearch, choice: Choice) -> SearchState | None:
        """None if the choice stands."""
        state = search.state
        if state.supply.levels == 1:
            return self._in_whole_replicas(state, choice)
        if roomier := self._with_room(state, [choice.horizon], choice.schedule.expected_cost):
            return roomier
        if self._bound_on_free_levels is None:
            self._bound_on_free_levels = search.lower_bound
        return (
            self._with_kept_pools(state, choice)
            or self._with_cover(state, choice)
            or self._in_whole_replicas(state, choice)
        )

    def rescued(self, search: PrecisionSearch) -> SearchState | None:
        """Where no fleet was found, the troughs may hold more than the first spread gave them."""
        if search.state.supply.levels == 1 or not search.eligible:
            return None
        return self._with_room(
            search.state, [search.horizons[v] for v in search.eligible], math.inf
        )

    def restrictions(self, state: SearchState, variant: str, cost: float) -> list[str]:
        """The restrictions that may have added to this cost, in words."""
        found: list[str] = []
        if self._has_sought_room and not is_within(0, cost, self._bound_without_waiting_work):
            found.append("work that can wait was spread over the troughs in one way")
        is_held = variant in self._has_kept_pools or any(state.table.held_back.values())
        rule, free = None, self._first_costs.get(variant, cost)
        if self._raises_tried and (state.fed_shares or state.kept_pools):
            rule, free = ROOM_FOR_HANDOVERS, self._bound_on_free_levels or 0
        elif is_held:
            rule = SAME_POOLS
        if rule and not is_within(0, cost, free):
            added = f"{state.scenario.currency} {money(cost - free)}"
            found.append(f"{rule}, which adds at most {added}")
        if state.widths:
            found.append("nodes were rented only for whole replicas")
        return found

    def _with_room(
        self, state: SearchState, horizons: list[Horizon], cost: float
    ) -> SearchState | None:
        if self._has_sought_room or not deadlines_of(state.scenario):
            return None
        self._has_sought_room = True
        if state.runtime.is_out_of_time:
            return None
        state.runtime.begin("Finding the room in the troughs", len(state.supply.snapshots))
        urgent_only = min(map(without_waiting_work, horizons), key=lambda result: result.cost)
        self._bound_without_waiting_work = urgent_only.lower_bound
        if math.isfinite(cost) and is_within(0, cost, urgent_only.cost):
            return None
        fed = spread_over_room(urgent_only)
        return state.revised(fed_shares=fed) if fed else None

    def _with_kept_pools(self, state: SearchState, choice: Choice) -> SearchState | None:
        name = choice.variant.name
        self._first_costs.setdefault(name, choice.schedule.expected_cost)
        if name in self._has_kept_pools or not (
            kept := pools_to_keep(choice.horizon, choice.fleets)
        ):
            return None
        self._has_kept_pools.add(name)
        return state.revised(kept_pools={(name, load): pools for load, pools in kept.items()})

    def _in_whole_replicas(self, state: SearchState, choice: Choice) -> SearchState | None:
        if not (widths := widths_to_order_in(choice)) or widths in self._widths_tried:
            return None
        self._widths_tried.append(widths)
        return state.in_whole_replicas(widths)

    def _with_cover(self, state: SearchState, choice: Choice) -> SearchState | None:
        """The cheapest way to leave no pool short at a handover.

        Levels are raised: as they are, with bands in shared pools, or only next to the handovers.
        """
        horizon, variant = choice.horizon, choice.variant
        chosen = horizon.chosen_fleets(choice.schedule, choice.fleets)
        shares, hours = raises_for(horizon, by_quarter(horizon, chosen))
        if not shares or shares in self._raises_tried:
            return None
        self._raises_tried.append(shares)
        self._has_kept_pools.discard(variant.name)
        # Pools that were kept before may have ruled the shared ones out.
        shared = in_shared_pools(Horizon(state.with_any_pools(), variant))
        best = _raised(state.revised(fed_shares=shares), variant)
        for way in (shared, with_handover_levels(state, hours)):
            # Unlike bands may cost several times as much in one pool, which is slow to search.
            if way and not surely_costs(Horizon(way, variant), best[0]):
                best = min(best, _raised(way, variant), key=itemgetter(0))
        return best[1]


def _raised(state: SearchState, variant: Variant) -> tuple[float, SearchState]:
    """A rough cost, with every raise that the fleets of this state call for."""
    tolerances = Tolerances.of(state.runtime).within(ROUGH_GAP)
    found = in_one_precision(Horizon(state, variant), tolerances)
    if found.schedule:
        fleets = by_quarter(found.horizon, found.horizon.chosen_fleets(found.schedule))
        if shares := raises_for(found.horizon, fleets).shares:
            return _raised(state.revised(fed_shares=shares), variant)
    return found.cost, state
