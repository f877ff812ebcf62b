"""Feasibility cuts: whether proposed nodes can carry a demand point, with the least simulation.

Most proposals cannot. To show that takes far fewer runs than to find the fewest nodes that can.
"""

from collections.abc import Callable, Sequence

from fleetplan.capacities.threshold import last_true
from fleetplan.search.demand_point import DemandPoint
from fleetplan.search.goal import Goal
from fleetplan.search.greedy import keep_if_it_passes
from fleetplan_solvers.cuts import Nodes
from fleetplan_solvers.fleet import FleetProblem
from fleetplan_solvers.presolve import Presolve, pools_that_fit

MOST_LIFTED = 64  # nodes by which a cut may reach beyond the proposal that it rules out

Proposal = Sequence[tuple[DemandPoint, Nodes]]


def answer_cheaply(proposal: Proposal) -> bool:
    """Add cuts or fleets, by the cheapest test that tells anything. False if none does.

    One cut ends a proposal, so the dearer tests are not spent on its other demand points.
    """
    tests: list[Callable[[DemandPoint, Nodes], bool]] = [_cut_by_bounds, _cut_by_pilots, _decide]
    for test in tests:
        untested = (pair for pair in proposal if _is_open(*pair))
        if [pair for pair in untested if test(*pair)]:
            return True
    return False


def _is_open(point: DemandPoint, nodes: Nodes) -> bool:
    is_ruled_out = any(cut.rules_out(nodes) for cut in point.cuts)
    return not (is_ruled_out or point.known_fleet_on(nodes) or point.state.runtime.is_out_of_time)


def _cut_by_bounds(point: DemandPoint, nodes: Nodes) -> bool:
    """It takes no simulation."""
    if is_too_few := _is_too_few(point, nodes):
        _add_cuts(point, nodes)
    return is_too_few


def _cut_by_pilots(point: DemandPoint, nodes: Nodes) -> bool:
    table, runtime = point.state.table, point.state.runtime
    while picks := pools_that_fit(_problem(point, nodes)):
        if runtime.is_out_of_time or not table.estimate_anew(map(point.fully_loaded, picks)):
            return False
    return _cut_by_bounds(point, nodes)


def _decide(point: DemandPoint, nodes: Nodes) -> bool:
    """Find a fleet on the nodes, or cut them off. False if the solver stopped first."""
    presolve, table = Presolve(), point.state.table
    while not point.state.runtime.is_out_of_time:
        picks, fleet = presolve.find(_problem(point, nodes), point.state.runtime.solver())
        if presolve.stopped:
            break
        if not picks:
            _add_cuts(point, nodes)
            return True
        is_estimated = not table.estimate_anew(map(point.fully_loaded, picks))
        if is_estimated and fleet and keep_if_it_passes(point, fleet):
            return True
    return False


def _add_cuts(point: DemandPoint, nodes: Nodes) -> None:
    """These nodes are too few. Each type's cut is lifted as far as the upper bounds allow."""
    for name in nodes:
        fewest = _most_that_are_too_few(point, nodes, name) + 1
        point.add_cut(Goal.fewest_of(name, nodes), fewest)


def _most_that_are_too_few(point: DemandPoint, nodes: Nodes, name: str) -> int:
    more = range(nodes[name] + 1, nodes[name] + MOST_LIFTED)
    lifted = last_true(lambda count: _is_too_few(point, {**nodes, name: count}), more, more.start)
    return lifted or nodes[name]


def _is_too_few(point: DemandPoint, nodes: Nodes) -> bool:
    return not point.known_fleet_on(nodes) and pools_that_fit(_problem(point, nodes)) == []


def _problem(point: DemandPoint, nodes: Nodes) -> FleetProblem:
    return point.problem(Goal(point.usual_prices, nodes))
