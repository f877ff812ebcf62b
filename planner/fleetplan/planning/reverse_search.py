"""The reverse search: the fleet that carries the most on given nodes, or for a given sum."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

from fleetplan.capacities.candidates import Candidates
from fleetplan.capacities.screening import screen_configs
from fleetplan.capacities.threshold import LEAST_MULTIPLE, STEP, highest_value
from fleetplan.finance.accounts import Taken
from fleetplan.planning.pool_specs import PoolNames, write_placement, write_pools
from fleetplan.plans.fleet_file import FleetFile
from fleetplan.runtime.resources import Runtime
from fleetplan.scenario import Scenario, periods
from fleetplan.scenario.levels import Hours
from fleetplan.scenario.limits import MOST_RPS
from fleetplan.search.diagnosis import unservable_bands
from fleetplan.search.fleet import fleet_on
from fleetplan.search.handovers import FleetsByQuarter, by_quarter, in_shared_pools, raises_for
from fleetplan.search.horizon import Horizon
from fleetplan.search.precisions import in_one_precision
from fleetplan.search.state import ChosenFleet, SearchState
from fleetplan.search.tolerances import ANY_GAP, Tolerances
from fleetplan.search.variants import Variant, precisions_in, variants_of
from fleetplan.simulation.pass_rule import Stage
from fleetplan_solvers.cuts import Nodes


@dataclass(frozen=True)
class Arrangement:
    multiple: float
    fleets: list[FleetFile]
    """One for each level of the quarter."""
    taken: Taken
    """The orders over the horizon, if the nodes had to be ordered."""


Found = tuple[FleetsByQuarter, Taken]
FleetsFor = Callable[[Horizon], Found | None]
"""Finds each level's fleet for a horizon's traffic, with the orders; or None."""


def best_on_nodes(
    scenario: Scenario, number: int, nodes_in: Mapping[Hours, Nodes], runtime: Runtime
) -> Arrangement | None:
    """The most of one quarter's traffic that the nodes of each of its levels carry."""
    types = [node_type.name for node_type in scenario.node_types]
    by_level = [{name: nodes.get(name, 0) for name in types} for nodes in nodes_in.values()]

    def fleets_for(horizon: Horizon) -> Found | None:
        chosen = []
        for snapshot, nodes in zip(horizon.supply.snapshots_of(number), by_level, strict=True):
            point = horizon.base_points[snapshot]
            if not (fleet := fleet_on(point, nodes)):
                return None
            chosen.append(ChosenFleet(horizon.snapshots[0][snapshot], point.load, fleet, nodes))
        used = precisions_in([at_level.fleet for at_level in chosen])
        if not (band := next((band for band, names in used.items() if len(names) > 1), None)):
            return {number: chosen}, ()
        # A band keeps one precision, as in a plan.
        names = sorted(horizon.variant.allowed[band])
        return next(filter(None, (fleets_for(horizon.narrowed({band: [n]})) for n in names)), None)

    return _highest(scenario, number, fleets_for, runtime, grouping=list(nodes_in))


def best_for_budget(
    scenario: Scenario, number: int, budget: float, runtime: Runtime
) -> Arrangement | None:
    """The most of the whole forecast that the budget carries, with one quarter's fleets.

    The budget is a limit in the order model, so any orders that it finds will do.
    """
    tolerances = Tolerances.of(runtime).within(ANY_GAP)

    def fleets_for(horizon: Horizon) -> Found | None:
        found = in_one_precision(horizon, tolerances)
        if found.schedule is None:
            return None
        chosen = found.horizon.chosen_fleets(found.schedule)
        if horizon.state.table.all_pass((p for fleet in chosen for p in fleet.pools), Stage.FULL):
            return by_quarter(horizon, chosen), horizon.taken(found.schedule)
        horizon.state.drop_refuted_fleets()
        return fleets_for(horizon)

    return _highest(scenario, number, fleets_for, runtime, budget)


def most_multiple(scenario: Scenario) -> float:
    """Beyond it a scenario's rates are refused."""
    return MOST_RPS / max(rps for period in periods(scenario) for rps in period.peak_rps.values())


def why_nothing(scenario: Scenario, runtime: Runtime) -> tuple[str, ...]:
    """What keeps any fleet from serving the bands, however light their traffic."""
    variants = variants_of(scenario)
    if not (allowed := [variant for variant in variants if not variant.ruled_out]):
        return tuple(f"{variant.name}: {variant.ruled_out}" for variant in variants)
    screenings = screen_configs(Candidates(scenario), periods(scenario), runtime)
    return tuple(unservable_bands(screenings, allowed))


def _highest(
    scenario: Scenario,
    number: int,
    fleets_for: FleetsFor,
    runtime: Runtime,
    most_cash: float | None = None,
    grouping: Sequence[Hours] = (),
) -> Arrangement | None:
    """The highest multiple of the base future's traffic, over the forecast's own quarters.

    The likeliest precision goes first, and the others need only beat it.
    """
    forecast = scenario.forecast and scenario.forecast.model_copy(update={"after": "ends"})
    base = scenario.model_copy(update={"futures": (), "forecast": forecast})
    state = SearchState(Candidates(base), runtime, most_cash)
    if grouping:
        state = state.regrouped(grouping)
    horizons = [
        Horizon(state, variant) for variant in variants_of(scenario) if not variant.ruled_out
    ]
    best: Arrangement | None = None
    for horizon in sorted(horizons, key=Horizon.last_quarters_bound):
        arranged_for = cache(partial(_arrangement, fleets_for, number, horizon))
        start = best.multiple * STEP if best else 1.0
        least = start if best else LEAST_MULTIPLE
        if multiple := highest_value(arranged_for, least, most_multiple(scenario), start):
            best = arranged_for(multiple)
    return best


def _arrangement(
    fleets_for: FleetsFor, number: int, horizon: Horizon, multiple: float
) -> Arrangement | None:
    state, names = horizon.state, PoolNames()
    stage = f"Trying {multiple:.3g} times the traffic in {horizon.variant.name}"
    state.runtime.begin(stage, len(horizon.supply.quarters))
    if not (found := _with_cover(fleets_for, state, horizon.variant, multiple)):
        return None
    fleets, taken = found
    return Arrangement(multiple, [_written(level, state, names) for level in fleets[number]], taken)


def _with_cover(
    fleets_for: FleetsFor, state: SearchState, variant: Variant, multiple: float
) -> Found | None:
    """As in a plan, no pool is short while GPUs pass to another."""
    horizon = Horizon(state, variant, multiple)
    found = fleets_for(horizon)
    if not found or not (shares := raises_for(horizon, found[0]).shares):
        return found
    ways = [state.revised(fed_shares=shares)]
    if not (state.kept_pools or state.fed_shares):
        ways.insert(0, in_shared_pools(horizon))
    return next(
        filter(None, (_with_cover(fleets_for, way, variant, multiple) for way in ways)), None
    )


def _written(chosen: ChosenFleet, state: SearchState, names: PoolNames) -> FleetFile:
    specs = write_pools(chosen, map(state.table.setup, chosen.pools), names)
    written = {
        "period": chosen.period.name,
        "pools": [pool.model_dump() for pool in specs],
        "nodes": {name: count for name, count in chosen.nodes.items() if count},
        "placement": write_placement(chosen, specs),
    }
    return FleetFile.model_validate(written)
