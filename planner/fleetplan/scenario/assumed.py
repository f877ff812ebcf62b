"""The defaults that a plan rests on, each with its source."""

from collections.abc import Iterator

from fleetplan.catalog.own_gpus import NARROW_PEAKS
from fleetplan.catalog.rentals import usual_rental
from fleetplan.inputs.section import Section
from fleetplan.scenario.defaults import PRICE, USUAL_PRECISIONS
from fleetplan.scenario.electricity import (
    DRAW_SOURCE,
    PRICE_SOURCE,
    PUE_SOURCE,
    USD_PER_KWH,
    USUAL_PUE,
    types_drawing_power,
    types_on_site,
    usual_node_kw,
)
from fleetplan.scenario.horizon import fiscal_year_of, period_index
from fleetplan.scenario.levels import has_profiles
from fleetplan.scenario.offers import USUAL_READY_MINUTES
from fleetplan.scenario.schema import Scenario

HEIGHT_SOURCE = "as much for each GPU as in NVIDIA's DGX servers"
BALANCE_SOURCE = "what the offer's deposit leaves to pay on delivery"


class Assumed(Section):
    """A figure that the scenario leaves out, and that the plan's cost or limits rest on."""

    key: str
    """As `--set` takes it."""
    value: float | str
    source: str


def assumed_defaults(scenario: Scenario) -> Iterator[Assumed]:
    """The defaults that were filled in, and that nothing has replaced since."""
    names = tuple(precision.name for precision in scenario.precisions)
    if scenario.assumed and scenario.assumed.precisions == names:
        source = "the usual choice" if names == USUAL_PRECISIONS else "the checkpoint's own"
        yield Assumed(key="precisions", value=f"[{', '.join(names)}]", source=source)
    sources = {"gpu": "the card with the most measurements", "gpus": "usual for that card"}
    for key, source in sources.items():
        yield from _of_the_node(scenario, key, source)
    if price := assumed_price(scenario):
        yield price
    yield from _borrowed_figures(scenario)
    yield from _ready_times(scenario)


def _ready_times(scenario: Scenario) -> Iterator[Assumed]:
    for node in scenario.node_types if has_profiles(scenario) else ():
        for offer in (
            offer for offer in node.offers if offer.is_hourly and offer.ready_minutes is None
        ):
            key = f"node_types.{node.name}.offers.{offer.name}.ready_minutes"
            yield Assumed(
                key=key, value=USUAL_READY_MINUTES, source="the slower of two reports on AWS"
            )


def assumed_price(scenario: Scenario) -> Assumed | None:
    """The rent in US dollars a GPU-hour, if it is assumed. Every cost then rests on it."""
    node = scenario.node_types[0]
    if scenario.gpu_of(node).like:
        return None
    rental = usual_rental(node.gpu)
    scaled = "" if node.price_per_gpu_hour == rental.usd_per_gpu_hour else "scaled from "
    return next(_of_the_node(scenario, PRICE, scaled + rental.source), None)


def default_notes(scenario: Scenario) -> Iterator[str]:
    """Only the price is a warning, since the plan's own tables show the rest."""
    if price := assumed_price(scenario):
        yield (
            f"no price is given, so USD {price.value:.2f} a GPU-hour is assumed ({price.source}); "
            f"put in your own as {price.key}"
        )


def _borrowed_figures(scenario: Scenario) -> Iterator[Assumed]:
    """What the user's own cards take from `like`, where the plan can use it."""
    formats = {precision.weights for precision in scenario.precisions}
    idle = {key for key, weights in NARROW_PEAKS.items() if weights not in formats}
    for entry in scenario.gpus:
        node_types = [node for node in scenario.node_types if node.gpu == entry.name]
        gpu = entry.resolved
        for key, figure in entry.borrowed.items():
            if node_types and key not in idle:
                source = f"{'in proportion, ' if key in NARROW_PEAKS else ''}from {gpu.like}"
                yield Assumed(key=f"gpus.{entry.name}.{key}", value=figure, source=source)
        for node_type in node_types:
            if node_type.gpus > 1 and not (node_type.link or entry.link):
                key = f"node_types.{node_type.name}.link"
                source = "the slowest link" if gpu.default_link == "pcie" else f"from {gpu.like}"
                yield Assumed(key=key, value=gpu.default_link, source=source)


def _of_the_node(scenario: Scenario, key: str, source: str) -> Iterator[Assumed]:
    node, value = scenario.node_types[0], getattr(scenario.assumed, key, None)
    if value is not None and value == getattr(node, key):
        yield Assumed(key=f"node_types.{node.name}.{key}", value=value, source=source)


def assumed_figures(scenario: Scenario) -> Iterator[Assumed]:
    yield from _assumed_power(scenario)
    yield from _assumed_heights(scenario)
    yield from _assumed_cash(scenario)


def _assumed_power(scenario: Scenario) -> Iterator[Assumed]:
    node_types = types_drawing_power(scenario)
    if node_types and scenario.site.price_per_kwh is None:
        yield Assumed(key="site.price_per_kwh", value=USD_PER_KWH, source=PRICE_SOURCE)
    if node_types and scenario.site.pue is None:
        yield Assumed(key="site.pue", value=USUAL_PUE, source=PUE_SOURCE)
    for node_type in node_types:
        if node_type.power_kw is None:
            key = f"node_types.{node_type.name}.power_kw"
            yield Assumed(key=key, value=usual_node_kw(scenario, node_type), source=DRAW_SOURCE)


def _assumed_heights(scenario: Scenario) -> Iterator[Assumed]:
    for node_type in types_on_site(scenario):
        if scenario.site.racks is not None and node_type.rack_units is None:
            key = f"node_types.{node_type.name}.rack_units"
            yield Assumed(key=key, value=scenario.height_units(node_type), source=HEIGHT_SOURCE)


def _assumed_cash(scenario: Scenario) -> Iterator[Assumed]:
    finance, year = scenario.finance, fiscal_year_of(scenario, 0)
    starts_mid_year = fiscal_year_of(scenario, -1) == year
    if starts_mid_year and finance.budget_per_year is not None and finance.spent_this_year is None:
        source = f"the plan starts inside {year}, and may spend that year's whole budget"
        yield Assumed(key="finance.spent_this_year", value=0, source=source)
    for node_type in scenario.node_types:
        for number, holding in enumerate(node_type.holdings):
            is_due = holding.first_period and period_index(scenario, holding.first_period) >= 0
            balance = node_type.balance_of(holding)
            if is_due and balance and holding.balance_per_node is None:
                key = f"node_types.{node_type.name}.holdings.{number}.balance_per_node"
                yield Assumed(key=key, value=balance, source=BALANCE_SOURCE)
