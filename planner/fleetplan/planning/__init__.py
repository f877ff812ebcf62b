"""From a scenario to a plan. These names are the one door into the search."""

from fleetplan.planning.other_terms import solve_after
from fleetplan.planning.placed_orders import cheapest_after
from fleetplan.planning.planner import Solved, make_plan
from fleetplan.planning.reverse_search import (
    best_for_budget,
    best_on_nodes,
    most_multiple,
    why_nothing,
)
from fleetplan.planning.variations import OfferKey, offers_in, open_offers
from fleetplan.search.variants import Variant, variant_of, variants_of

__all__ = [
    "OfferKey",
    "Solved",
    "Variant",
    "best_for_budget",
    "best_on_nodes",
    "cheapest_after",
    "make_plan",
    "most_multiple",
    "offers_in",
    "open_offers",
    "solve_after",
    "variant_of",
    "variants_of",
    "why_nothing",
]
