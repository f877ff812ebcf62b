"""The repair loop: solve, check the fleets, lower what failed, and go on until all pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fleetplan.capacities.candidates import Candidates
from fleetplan.planning.deployments import confirm, deploy, with_room
from fleetplan.planning.families import Family, families_of
from fleetplan.planning.revisions import Reviser
from fleetplan.planning.solution import DeployedPool, Deployment, Solution
from fleetplan.replay.reach import part_that_passes_a_replay
from fleetplan.search.futures import RiskAssessment, base_lower_bound
from fleetplan.search.precisions import PrecisionSearch
from fleetplan.search.state import ChosenFleet, SearchState
from fleetplan.search.tie_break import Choice, break_ties
from fleetplan.simulation.demand import Traffic

MOST_JOINS = 6  # Each failed window of a log that joins the search starts it again.


@dataclass(frozen=True)
class _Failure:
    pools: Sequence[DeployedPool] = ()
    """The pools that failed a replay. There are none if one failed the planner's rule first."""


def solve_and_repair(
    state: SearchState, running: frozenset[object]
) -> tuple[PrecisionSearch, Solution | None]:
    """It ends, since each repair lowers a capacity by 1% or more. `running` is today's pools."""
    search, runtime, joins = PrecisionSearch(state, running), state.runtime, 0
    reviser, unrevised = Reviser(), None
    while True:
        if not (cheapest := search.solve()):
            # The limits may leave no room for the last revision, or for the first spread.
            if not (other := unrevised or reviser.rescued(search)):
                return search, None
            search, unrevised = PrecisionSearch(other, running), None
            continue
        choice = break_ties(cheapest, running)
        if revised := reviser.revised(search, choice):
            search, unrevised = PrecisionSearch(revised, running), search.state
            continue
        outcome = _check(choice, search)
        if isinstance(outcome, Solution):
            cost = choice.schedule.expected_cost
            restrictions = reviser.restrictions(search.state, choice.variant.name, cost)
            return search, replace(outcome, restrictions=tuple(restrictions))
        may_join = joins < MOST_JOINS and not runtime.is_out_of_time
        if may_join and (traffic := _with_failed_windows(search.state, outcome.pools)):
            state = SearchState(Candidates(state.scenario, traffic), runtime)
            search, joins = PrecisionSearch(state, running), joins + 1
            reviser, unrevised = Reviser(), None
            continue
        parts = runtime.map(lambda p: part_that_passes_a_replay(p.replayed, runtime), outcome.pools)
        for pool, part in zip(outcome.pools, parts, strict=True):
            search.state.table.refute(pool.loaded, part)
        search.forget_refuted(choice.variant)


def _check(choice: Choice, search: PrecisionSearch) -> Solution | _Failure:
    """The other futures are priced, and their fleets checked, once the base's have passed."""
    state, risk, lower_bound = search.state, None, search.lower_bound
    base = choice.horizon.chosen_fleets(choice.schedule, choice.fleets)
    if isinstance(deployments := _confirm_and_replay(state, base, families_of(base)), _Failure):
        return deployments
    if len(choice.horizon.futures) > 1:
        assessment = RiskAssessment(choice.horizon, choice.schedule)
        risk = assessment.risk(lower_bound)
        if isinstance(others := _confirm_and_replay(state, assessment.fleets), _Failure):
            return others
        lower_bound = base_lower_bound(risk, search.bound_on_the_base())
    deployments = with_room(
        state, deployments[: len(state.forecast_quarters) * state.supply.levels]
    )
    return Solution(choice.variant, choice.horizon, choice.schedule, deployments, risk, lower_bound)


def _confirm_and_replay(
    state: SearchState, chosen: Sequence[ChosenFleet], families: Sequence[Family] = ()
) -> tuple[Deployment, ...] | _Failure:
    state.runtime.begin("Confirming the fleet on long runs", 1)
    if (shared := confirm(state, chosen, families)) is None:
        return _Failure()
    deployments = deploy(state, chosen, families, shared)
    failed = [pool for fleet in deployments for pool in fleet.pools if not pool.replayed.passed]
    return _Failure(failed) if failed else deployments


def _with_failed_windows(state: SearchState, failed: Sequence[DeployedPool]) -> Traffic | None:
    """None if the search has already seen every window of a log in which a pool failed."""
    checks = (check for pool in failed for check in pool.replayed.checks)
    windows = [(c.band, c.worst_window_s) for c in checks if c.worst_window_s and not c.passed]
    return state.candidates.traffic.with_windows(windows)
