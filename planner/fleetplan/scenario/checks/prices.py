"""Prices and draws so far from the usual that they were surely written in another unit."""

from collections.abc import Iterator
from statistics import median_high
from typing import NamedTuple

from fleetplan.catalog.rentals import US_DOLLAR_LABELS
from fleetplan.inputs.refusal import Finding, KeyPath
from fleetplan.scenario.electricity import USD_PER_KWH, usual_node_kw
from fleetplan.scenario.nodes import NodeType
from fleetplan.scenario.offers import PRICE_KEYS
from fleetplan.scenario.schema import Scenario
from fleetplan.units import HOURS_PER_MONTH

# Cents for dollars are 100 times too much, and the dearest real prices under 4 times the usual.
MOST_TIMES_USUAL = 30
# An hour's price for a month's is 730 times too little, and a lost "k" 1,000 times.
MOST_TIMES_BELOW_USUAL = 500
# Round figures for an H100: it commonly rents for 3 to 4.50, and eight were quoted at 317,000.
USD_PER_GPU_HOUR = 3.5
USD_PER_GPU_BOUGHT = 40_000
USD_PER_KW_MONTH = 180  # A round figure for colocation.
MOST_KW_PER_RACK = 2000  # In watts, a rack that holds a GPU server has more.
# Worth between half a US dollar and two, which is near enough to share its usual prices.
DOLLAR_SIZED = (*US_DOLLAR_LABELS, "EUR", "€", "GBP", "£", "CHF", "CAD", "AUD", "NZD", "SGD")
UNITS = {
    "price_per_gpu_hour": "one GPU for an hour",
    "price_per_node_hour": "the whole node for an hour",
    "price_per_node_month": "the whole node for a month",
    "purchase_price_per_node": "the whole node, as in 300k",
    "upfront_per_node": "one node",
    "upkeep_per_node_month": "one node for a month",
    "price_per_kwh": "one kWh, not a MWh or a kW for a month",
    "price_per_kw_month": "one kW for a month, not a kWh or a whole rack",
}
EXTRA_KEYS = ("upfront_per_node", "upkeep_per_node_month")  # Any small amount of these is honest.


class _Price(NamedTuple):
    keys: KeyPath
    amount: float
    usual_usd: float


def prices_are_usual(scenario: Scenario) -> Iterator[Finding]:
    """In a currency of unknown worth, the prices of the nodes stand in for a rate of exchange."""
    prices = list(_stated_prices(scenario))
    if scenario.currency.upper() in DOLLAR_SIZED:
        per_usd, basis = 1.0, f"in {scenario.currency}"
        otherwise = "if your prices are in another currency, set `currency`"
    elif rates := [
        price.amount / price.usual_usd for price in prices if price.keys[-1] in PRICE_KEYS
    ]:
        per_usd, basis = median_high(rates), "beside the scenario's other prices"
        otherwise = f"if it is right, check that the others are in {scenario.currency}"
    else:
        return
    for keys, amount, usual_usd in prices:
        key, times = str(keys[-1]), amount / usual_usd / per_usd
        if (fault := _fault(times)) and (times > 1 or key not in EXTRA_KEYS):
            fix = f"give the price of {UNITS[key]}, and not in cents or thousands; {otherwise}"
            yield keys, f"{amount:,.10g} is {fault} what is usual {basis}", fix


def draws_are_usual(scenario: Scenario) -> Iterator[Finding]:
    if (rack_kw := scenario.site.max_kw_per_rack or 0) > MOST_KW_PER_RACK:
        message = f"{rack_kw:,g} is more than any rack is given"
        yield ("site", "max_kw_per_rack"), message, "give one rack's limit in kW, not W"
    for index, node_type in enumerate(scenario.node_types):
        stated_kw, usual_kw = node_type.power_kw, usual_node_kw(scenario, node_type)
        if stated_kw and (fault := _fault(stated_kw / usual_kw)):
            message = f"{stated_kw:,g} is {fault} the {usual_kw:g} kW that such a node draws"
            yield ("node_types", index, "power_kw"), message, "give one node's draw in kW, not W"


def _fault(times_usual: float) -> str | None:
    if times_usual > MOST_TIMES_USUAL:
        return f"{times_usual:,.0f} times"
    if times_usual < 1 / MOST_TIMES_BELOW_USUAL:
        return f"{times_usual:.2g} of"
    return None


def _stated_prices(scenario: Scenario) -> Iterator[_Price]:
    """All but those of 0, which are meant."""
    if scenario.site.price_per_kwh:
        yield _Price(("site", "price_per_kwh"), scenario.site.price_per_kwh, USD_PER_KWH)
    if colocation := scenario.site.price_per_kw_month:
        yield _Price(("site", "price_per_kw_month"), colocation, USD_PER_KW_MONTH)
    for index, node_type in enumerate(scenario.node_types):
        usual = _usual_usd(node_type)
        for keys, terms in _priced_sections(node_type, ("node_types", index)):
            for key in (*PRICE_KEYS, *EXTRA_KEYS):
                if amount := getattr(terms, key, None):
                    yield _Price((*keys, key), amount, usual[key])


def _priced_sections(node_type: NodeType, keys: KeyPath) -> Iterator[tuple[KeyPath, object]]:
    yield keys, node_type
    for index, holding in enumerate(node_type.holdings):
        yield (*keys, "holdings", index), holding
    for index, offer in enumerate(node_type.offers):
        yield (*keys, "offers", index), offer
        for number, change in enumerate(offer.changes):
            yield (*keys, "offers", index, "changes", number), change


def _usual_usd(node_type: NodeType) -> dict[str, float]:
    node_hour = USD_PER_GPU_HOUR * node_type.gpus
    node_month, purchase = node_hour * HOURS_PER_MONTH, USD_PER_GPU_BOUGHT * node_type.gpus
    return {
        "price_per_gpu_hour": USD_PER_GPU_HOUR,
        "price_per_node_hour": node_hour,
        "price_per_node_month": node_month,
        "purchase_price_per_node": purchase,
        "upfront_per_node": purchase,
        "upkeep_per_node_month": node_month,
    }
