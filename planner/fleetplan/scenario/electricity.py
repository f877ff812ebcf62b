"""What owned and bought nodes draw, and its price, with what is assumed where none is stated."""

from collections.abc import Iterator

from fleetplan.catalog.rentals import is_usd
from fleetplan.inputs.refusal import Finding
from fleetplan.scenario.holdings import quarters_served
from fleetplan.scenario.horizon import period_names
from fleetplan.scenario.nodes import NodeType
from fleetplan.scenario.schema import Scenario
from fleetplan.units import W_PER_KW

# docs/orders.md gives each source in full.
USD_PER_KWH = 0.12
PRICE_SOURCE = "about the median US state's retail price, from the EIA"
USUAL_PUE = 1.3
PUE_SOURCE = "the top of the range for sites built for GPUs, from Disintermediate"
NODE_DRAW_OVER_GPUS = 10.2 / (8 * 0.7)  # A DGX H100 draws 10.2 kW, and has 8 GPUs of 700 W.
DRAW_SOURCE = "its GPUs' rating, scaled as in NVIDIA's DGX H100"


def price_per_kwh(scenario: Scenario) -> float:
    """The assumed price is in US dollars: `price_is_known` refuses its use in other currencies."""
    stated = scenario.site.price_per_kwh
    return USD_PER_KWH if stated is None else stated


def pue(scenario: Scenario) -> float:
    return scenario.site.pue or USUAL_PUE


def node_kw(scenario: Scenario, node_type: NodeType) -> float:
    """An owned node's draw before PUE. None is assumed where power is free and unlimited."""
    if node_type.power_kw is not None:
        return node_type.power_kw
    site = scenario.site
    is_limited = site.max_kw is not None or site.max_kw_per_rack is not None
    matters = price_per_kwh(scenario) or site.price_per_kw_month or is_limited
    return usual_node_kw(scenario, node_type) if matters else 0.0


def usual_node_kw(scenario: Scenario, node_type: NodeType) -> float:
    return round(gpus_kw(scenario, node_type) * NODE_DRAW_OVER_GPUS, 2)


def gpus_kw(scenario: Scenario, node_type: NodeType) -> float:
    return node_type.gpus * scenario.gpu_of(node_type).power_w / W_PER_KW


def types_drawing_power(scenario: Scenario) -> list[NodeType]:
    """The node types that may stand on site inside the horizon, with a draw that counts."""
    return [node_type for node_type in types_on_site(scenario) if node_kw(scenario, node_type)]


def types_on_site(scenario: Scenario) -> list[NodeType]:
    return [node for node in scenario.node_types if _may_stand_on_site(scenario, node)]


def price_is_known(scenario: Scenario) -> Iterator[Finding]:
    if scenario.site.price_per_kwh is not None or is_usd(scenario.currency):
        return
    if node_types := types_drawing_power(scenario):
        yield (
            ("site", "price_per_kwh"),
            f"is missing: {node_types[0].name} nodes that are owned or bought use electricity, "
            f"and a price is assumed only in USD, not in {scenario.currency}",
            "add site: {price_per_kwh: ...} with what a kWh costs you, or 0 if it is not charged",
        )


def _may_stand_on_site(scenario: Scenario, node_type: NodeType) -> bool:
    quarters = len(period_names(scenario))
    for holding in node_type.holdings:
        offer, served = node_type.offer_of(holding), quarters_served(scenario, node_type, holding)
        is_owned = offer is None or offer.kind == "buy"
        if is_owned and holding.count and served and served.start < quarters:
            return True
    return any(offer.kind == "buy" and offer.lead_quarters < quarters for offer in node_type.offers)
