"""When the nodes in hand serve, and the terms on which more can be had in each quarter."""

from collections.abc import Iterator
from typing import NamedTuple

from fleetplan.scenario.horizon import (
    period_index,
    period_names,
    quarter_name,
    steady_quarters,
)
from fleetplan.scenario.nodes import Holding, NodeType
from fleetplan.scenario.offers import Offer, Price
from fleetplan.scenario.schema import Scenario
from fleetplan.units import QUARTERS_PER_YEAR


def quarters_served(scenario: Scenario, node_type: NodeType, holding: Holding) -> range:
    """The quarters in which it serves, counted from the plan's first. They may pass the horizon."""
    start = period_index(scenario, holding.first_period) if holding.first_period else 0
    if holding.last_period:
        stop = period_index(scenario, holding.last_period) + 1
    elif offer := node_type.offer_of(holding):
        stop = start + offer.quarters_served
    else:
        stop = len(period_names(scenario)) + steady_quarters(scenario)
    return range(max(start, 0), stop)


def retirement_notes(scenario: Scenario) -> Iterator[str]:
    """A note for each holding whose end is not stated, if that is a guess or inside the plan."""
    for node_type in scenario.node_types:
        for holding in node_type.holdings:
            if holding.last_period or not holding.offer or not holding.count:
                continue
            stop = quarters_served(scenario, node_type, holding).stop
            held = f"{node_type.name}: the holding of {holding.count:,} on {holding.offer}"
            last = quarter_name(scenario, stop - 1)
            if not holding.first_period:
                yield (
                    f"{held} is assumed to be new, and to serve until {last}; "
                    "give its first_period or last_period"
                )
            elif stop < len(period_names(scenario)):
                yield f"{held} retires after {last}; a later last_period keeps it longer"


class Terms(NamedTuple):
    """What an offer asks for the orders of one quarter."""

    price: Price
    """The last that was stated, which `drift` multiplies."""
    drift: float
    max_nodes: int | None


def terms_in(scenario: Scenario, offer: Offer, quarter: int) -> Terms:
    price: Price = offer
    stated_in, max_nodes = 0, offer.max_nodes
    dated = [(period_index(scenario, change.period), change) for change in offer.changes]
    for since, change in sorted(dated, key=lambda pair: pair[0]):
        if since <= quarter and change.stated_prices():
            price, stated_in = change, since
        if since <= quarter and change.max_nodes is not None:
            max_nodes = change.max_nodes
    years = (quarter - stated_in) / QUARTERS_PER_YEAR
    return Terms(price, (1 + offer.price_change_per_year) ** years, max_nodes)
