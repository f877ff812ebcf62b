"""The prices at which a cut is likeliest to rule out some number of nodes."""

from collections.abc import Mapping, Sequence

from fleetplan_solvers.linear import Solver, new_model, solve, total
from fleetplan_solvers.orders import Nodes

LEAST_WEIGHT = 0.02  # a kind that is free would be used without measure


def separating_prices(
    nodes: Nodes, fleets: Sequence[Nodes], usual: Mapping[str, float], solver: Solver
) -> tuple[dict[str, float], float]:
    """Prices that put `nodes` furthest below the cheapest of the fleets, and the share it is below.

    Each is a weight times the usual price, and the weights sum to 1.
    """
    model, dearest = new_model("separation"), max(usual.values())
    weights = {k: model.add_variable(f"weight{n}", LEAST_WEIGHT) for n, k in enumerate(usual)}
    cheapest = model.add_variable("cheapest", 0)
    own, *others = (
        total(weight * usual[kind] / dearest * counts[kind] for kind, weight in weights.items())
        for counts in (nodes, *fleets)
    )
    model.setObjective(own - cheapest)
    model += total(weights.values()) == 1
    for cost in others:
        model += cheapest <= cost
    if not solve(model, solver).found or not cheapest.varValue:
        return dict(usual), 0.0
    prices = {kind: weight.varValue * usual[kind] for kind, weight in weights.items()}
    return prices, 1 - own.valueOrDefault() / cheapest.varValue
