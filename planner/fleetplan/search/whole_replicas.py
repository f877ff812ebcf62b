"""Keeping a wide replica on nodes that stand in one place, and that come and go together.

Rented nodes share no fabric with owned ones, and an hourly node would take its replica with it.
"""

import math

from fleetplan.search.goal import candidates_in
from fleetplan.search.tie_break import Choice


def widths_to_order_in(choice: Choice) -> dict[str, int]:
    """By node type, the nodes of whole replicas. Empty if the orders already come in those."""
    widths: dict[str, int] = {}
    for candidate in (candidate for fleet in choice.fleets for candidate in candidates_in(fleet)):
        if (nodes := candidate.config.replica.nodes) > 1:
            widths[candidate.node_type] = math.lcm(nodes, widths.get(candidate.node_type, 1))
    supply = choice.horizon.supply
    for outcome in choice.schedule.outcomes if widths else ():
        for lot, count in zip(supply.lots, outcome.counts, strict=True):
            if count % widths.get(lot.node_type.name, 1) and supply.stands_apart(lot):
                return widths
    return {}
