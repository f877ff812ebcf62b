"""The prices, limits and rules of account that a plan takes as given."""

from collections.abc import Iterator

from fleetplan.catalog import Gpu
from fleetplan.plans.words import counted, listed
from fleetplan.reports import phrases
from fleetplan.reports.formats import percent, whole
from fleetplan.reports.phrases import PRICE_UNITS
from fleetplan.scenario import Holding, NodeType, Offer, Scenario
from fleetplan.scenario.assumed import assumed_figures
from fleetplan.scenario.electricity import price_per_kwh, pue, types_drawing_power
from fleetplan.scenario.offers import USUAL_READY_MINUTES, Price

Row = tuple[str, str]


def _own_card_words(gpu: Gpu) -> str:
    figures = f"{gpu.bf16_tflops:g} TFLOPS in 16 bits and {gpu.bandwidth_tb_s:g} TB/s"
    return f"your own card, of {figures}, which works as {gpu.like} does"


def node_rows(scenario: Scenario, node: NodeType) -> Iterator[Row]:
    held = [_holding_words(scenario.currency, holding) for holding in node.holdings]
    facts = {
        phrases.board_words(scenario, node): True,
        _own_card_words(scenario.gpu_of(node)): scenario.gpu_of(node).like,
        f"draws {node.power_kw or 0:g} kW before cooling": node.power_kw,
        f"{node.rack_units} rack units high": node.rack_units,
        f"at most {node.max_nodes} nodes": node.max_nodes is not None,
        f"in hand: {listed(held)}": held,
    }
    yield node.name, "; ".join(words for words, applies in facts.items() if applies) + "."
    for offer in node.all_offers:
        yield f"{node.name}, {offer.name}", _offer_words(scenario.currency, offer)


def _holding_words(currency: str, holding: Holding) -> str:
    words = [f"{holding.count:,}", f"on {holding.offer}" if holding.offer else "owned"]
    if holding.first_period:
        words.append(f"from {holding.first_period}")
    if holding.last_period:
        words.append(f"until {holding.last_period}")
    if prices := _prices(currency, holding):
        words.append(f"at {listed(prices)}")
    if not holding.offer:
        words.append("(with no upkeep)" if holding.last_period else "(with no upkeep, and no end)")
    return " ".join(words)


def _offer_words(currency: str, offer: Offer) -> str:
    ready_minutes = USUAL_READY_MINUTES if offer.ready_minutes is None else offer.ready_minutes
    span = "at one time" if offer.is_hourly else "a quarter"
    terms = {
        f"billed by the hour, and ready in {ready_minutes:g} minutes": offer.is_hourly,
        f"a term of {counted(offer.term_quarters or 0, 'quarter')}": offer.term_quarters,
        f"{whole(offer.upfront_per_node)} up front": offer.upfront_per_node,
        **{
            f"{percent(tier.share)} off from {tier.from_nodes:,} nodes": True
            for tier in offer.discounts
        },
        f"one-off costs of {whole(offer.one_off_cost)} an order": offer.one_off_cost,
        f"tax of {percent(offer.tax_rate)}": offer.tax_rate,
        f"a deposit of {percent(offer.deposit or 0)}": offer.deposit is not None,
        f"a life of {counted(offer.life_quarters or 0, 'quarter')}": offer.life_quarters,
        f"resold for {whole(offer.resale_per_node)}": offer.resale_per_node,
        f"upkeep of {whole(offer.upkeep_per_node_month)} a month": offer.upkeep_per_node_month,
        "no upkeep": offer.kind == "buy" and not offer.upkeep_per_node_month,
        _delivery_words(offer): offer.lead_quarters,
        f"at least {offer.min_order_nodes:,} an order": offer.min_order_nodes > 1,
        f"at most {offer.max_nodes} {span}": offer.max_nodes is not None,
        f"a drift of {percent(offer.price_change_per_year)} a year": offer.price_change_per_year,
    }
    for change in offer.changes:
        limit = [] if change.max_nodes is None else [f"at most {change.max_nodes} {span}"]
        terms[f"from {change.period}, {listed([*_prices(currency, change), *limit])}"] = True
    price = f"{offer.kind.capitalize()} at {listed(_prices(currency, offer))}"
    return "; ".join([price, *(words for words, applies in terms.items() if applies)]) + "."


def _delivery_words(offer: Offer) -> str:
    quarters = counted(offer.lead_quarters, "quarter")
    if offer.lead_weeks:
        return f"delivery in {offer.lead_weeks:g} weeks, counted as {quarters}"
    return f"delivery in {quarters}"


def _prices(currency: str, price: Price) -> list[str]:
    amounts = {key: getattr(price, key) for key in price.stated_prices()}
    return [
        f"{currency} {f'{amount:,.4f}'.removesuffix('00').removesuffix('.00')} {PRICE_UNITS[key]}"
        for key, amount in amounts.items()
    ]


def accounting_rows(scenario: Scenario) -> Iterator[Row]:
    finance, site, currency = scenario.finance, scenario.site, scenario.currency
    billing = "Rented nodes are billed around the clock"
    if scenario.has_hourly_offers:
        billing += ", but for hourly ones, which are billed from when they are asked for"
    yield "Billing", f"A quarter is 2,190 hours. {billing}."
    if any(
        offer.kind != "rent" for node_type in scenario.node_types for offer in node_type.all_offers
    ):
        yield (
            "Amortisation",
            (
                "A purchase costs its price less resale, spread evenly over its life, plus "
                "interest at the discount rate on the capital tied up. A reservation counts for "
                "its quarters inside the horizon. What was paid for nodes in hand is not counted."
            ),
        )
    yield "Discount rate", f"{percent(finance.discount_rate)} a year."
    yield from _electricity(scenario)
    if site.price_per_kw_month:
        price = f"{currency} {site.price_per_kw_month:,g} a month"
        yield "Colocation", f"{price} for each kW that owned nodes draw, before cooling."
    yield from _limits(scenario)
    if finance.shortfall_price:
        yield "Shortfall", f"{currency} {finance.shortfall_price:g} for 1,000 unserved requests."
    yield (
        "Not counted",
        "Network, storage, routers, licences, tax and staff, beyond what the offers above state.",
    )


def _limits(scenario: Scenario) -> Iterator[Row]:
    finance, site, currency = scenario.finance, scenario.site, scenario.currency
    quarterly, yearly = finance.budget_per_quarter, finance.budget_per_year
    limits = {
        f"{site.max_kw or 0:,g} kW on site": site.max_kw,
        f"{site.max_nodes} nodes on site": site.max_nodes,
        f"{counted(site.racks or 0, 'rack')} of {site.units_per_rack} units": site.racks,
        f"{site.max_kw_per_rack or 0:g} kW a rack before cooling": site.max_kw_per_rack,
        f"{currency} {whole(yearly or 0)} of cash a fiscal year": yearly,
        f"{currency} {whole(quarterly or 0)} of cash a quarter": quarterly,
        **{
            f"{currency} {whole(budget.cash)} in {budget.period}": budget.cash
            for budget in finance.budgets
        },
    }
    if stated := [words for words, limit in limits.items() if limit is not None]:
        yield "Limits", f"At most {listed(stated)}."
    if finance.spent_this_year:
        yield "Spent already", f"{currency} {whole(finance.spent_this_year)} in the first year."


def _electricity(scenario: Scenario) -> Iterator[Row]:
    if types_drawing_power(scenario):
        price = f"{scenario.currency} {price_per_kwh(scenario):g} a kWh"
        yield "Electricity", f"{price} at a PUE of {pue(scenario):g}, for owned and bought nodes."
    for assumed in assumed_figures(scenario):
        yield assumed.key, f"Left out, so {assumed.value:g} is assumed: {assumed.source}."
