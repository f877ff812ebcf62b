"""The cheapest orders that follow a first quarter's orders which are already placed."""

from collections.abc import Mapping
from dataclasses import replace

from fleetplan.planning.solution import Solution
from fleetplan.planning.variations import OfferKey, Planned, cheapest_if
from fleetplan_solvers.orders import OrderProblem


def cheapest_after(solution: Solution, placed: Mapping[OfferKey, int]) -> Planned | None:
    """Nothing is taken from those orders, and only rentals that come at once are added to them.

    Hourly nodes commit to nothing, and are chosen anew.
    None if the job cannot then be done, or if the deadline has come.
    """
    lots = solution.horizon.supply.lots
    counts = {
        number: placed.get((lot.node_type.name, lot.offer.name), 0)
        for number, lot in enumerate(lots)
        if lot.offer and not lot.held and not lot.ordered and lot.level is None
    }
    fixed = {number: count for number, count in counts.items() if lots[number].is_first_stage}

    def with_rentals_kept(problem: OrderProblem) -> OrderProblem:
        sources = list(problem.sources)
        for number in counts.keys() - fixed.keys():
            least, source = counts[number], sources[number]
            sources[number] = replace(source, held=least, most=max(source.most, least))
        return replace(problem, sources=sources)

    return cheapest_if(solution.horizon, fixed, with_rentals_kept)
