"""Fitting work that can wait on the nodes that the other bands need anyway.

It is first spread by an estimate of each band's work. Where that takes more nodes than the other
bands alone, the room in each level is found by simulation, and the work is spread over that.
"""

from dataclasses import replace

from fleetplan.capacities.threshold import last_true
from fleetplan.scenario import Period
from fleetplan.scenario.levels import FedShares, deadlines_of, filling_shares, gpus_for
from fleetplan.search.fleet import find_fleet
from fleetplan.search.goal import Goal
from fleetplan.search.horizon import Horizon
from fleetplan.search.orders import OrderResult
from fleetplan.search.precisions import in_one_precision
from fleetplan.search.tolerances import ANY_GAP, Tolerances
from fleetplan_solvers.cuts import Nodes

ROOM_STEPS = 32  # A level's room is found to this part of the rate that would do all the work.


def without_waiting_work(horizon: Horizon) -> OrderResult:
    """No way of spreading that work costs less."""
    state = horizon.state
    nothing = dict.fromkeys(deadlines_of(state.scenario), (0.0,) * horizon.supply.levels)
    fed = {
        (n, period.name): nothing
        for n, quarters in enumerate(horizon.periods)
        for period in quarters
    }
    urgent_only = Horizon(state.revised(fed_shares=fed), horizon.variant)
    return in_one_precision(urgent_only, Tolerances.of(state.runtime))


def spread_over_room(urgent_only: OrderResult) -> dict[tuple[int, str], FedShares]:
    """The waiting work's spread in each future and quarter whose ordered nodes hold it."""
    horizon, found = urgent_only.horizon, {}
    for future, outcome in enumerate(urgent_only.schedule.outcomes if urgent_only.schedule else ()):
        for quarter in horizon.supply.quarters:
            if fed := _spread(horizon, future, quarter, outcome.nodes):
                found[future, horizon.periods[future][quarter].name] = fed
    return found


def _spread(
    horizon: Horizon, future: int, quarter: int, nodes: list[dict[str, int]]
) -> FedShares | None:
    """Levels are measured from the lightest up, until they hold it all."""
    scenario, supply, whole = (
        horizon.state.scenario,
        horizon.supply,
        horizon.periods[future][quarter],
    )
    waiting = [band for band in scenario.bands if band.name in deadlines_of(scenario)]
    gpus = {band.name: gpus_for(scenario, band, whole) for band in waiting}
    room_gpus = [0.0] * supply.levels
    for level, snapshot in reversed(list(enumerate(supply.snapshots_of(quarter)))):
        period = horizon.snapshots[future][snapshot]
        room_gpus[level] = sum(gpus.values()) * _room(
            horizon, snapshot, period, whole, nodes[snapshot]
        )
        busy_gpus = [max(room_gpus) - room for room in room_gpus]
        fed = filling_shares(scenario, whole, supply.grouping, busy_gpus)
        taken = (
            sum(gpus[name] * shares[n] for name, shares in fed.items())
            for n in range(supply.levels)
        )
        if all(used <= room for used, room in zip(taken, room_gpus, strict=True)):
            return fed
    return None


def _room(horizon: Horizon, snapshot: int, level: Period, whole: Period, nodes: Nodes) -> float:
    """The most of the waiting bands that fits beside the level's others, in times their peaks."""
    runtime, waiting = horizon.state.runtime, deadlines_of(horizon.state.scenario)
    tolerances = Tolerances(runtime.options.gap, ANY_GAP, outlasts_deadline=False)
    step = 1 / level.share_of_time / ROOM_STEPS

    def fits(steps: int) -> bool:
        fed = {band: whole.peak_rps[band] * steps * step for band in waiting}
        point = horizon.point(replace(level, peak_rps=level.peak_rps | fed), snapshot)
        return bool(find_fleet(point, Goal(point.usual_prices, nodes), tolerances).fleet)

    # One step more than all the work leaves some time to spare before its deadline.
    return step * (last_true(fits, range(1, ROOM_STEPS + 2), ROOM_STEPS // 4) or 0)
