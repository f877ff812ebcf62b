"""The cases of `compare --by risk`, each as the `--if` text that asks it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fleetplan.errors import InputError
from fleetplan.inputs.quarters import add_quarters
from fleetplan.planning import OfferKey, offers_in, open_offers
from fleetplan.plans.by_level import pools_of
from fleetplan.plans.drafts import speculating
from fleetplan.plans.plan import Plan
from fleetplan.questions.cases import Case, scenario_if
from fleetplan.questions.offers import rentals_of
from fleetplan.scenario import Band, NodeType, Offer, Scenario, first_quarter, period_index, periods
from fleetplan.scenario.horizon import period_names
from fleetplan.scenario.limits import MOST_CV

DEMAND_ERROR = 0.3
DEMAND_SOURCE = "a forecast whose growth is 7 points a quarter off is that far out after a year"
LONGER_PROMPTS = 0.2
PROMPTS_SOURCE = "within one hour of Azure's public chat log, the mean prompt rises by 19%"
BURSTIER = 2
BURSTS_SOURCE = (
    "it doubles the spread of the gaps between requests; random arrivals have 1, and Azure's "
    "public logs have 1.1 (chat) and 13 (code)"
)
COPIES_SOURCE = "a log keeps its own bursts, which grow with demand if its copies are in phase"
SHORTER_PAUSES = -0.5
PAUSES_SOURCE = "published logs of coding agents have median pauses from 2 s to 10 s"
FEWER_ACCEPTED = 0.4
ACCEPTANCE_SOURCE = "one EAGLE-3 drafter has 1.96 drafts accepted on chat, and 1.19 on science"
SLOWER = 0.12  # the p90 error of mean TPOT in docs/accuracy.md
SLOWER_SOURCE = (
    f"it is {SLOWER:.0%} more than the plan allows for anywhere, and one benchmark in ten is "
    f"over {SLOWER:.0%} from its predicted speed"
)
DEARER_QUOTES = 0.1
QUOTES_SOURCE = "it is a round figure for a quote that lapses and is priced again"
RENT_CHANGE = 0.4
RENT_SOURCE = "H100 rents rose by 40% in the five months to March 2026; AWS cut by 44% in June 2025"
LATE_SOURCE = "a quarter is the least delay that a plan can show"
ANY_DATE = "2027Q1"  # for a lone quarter with no date, which needs one before it
PLAIN_NAME = re.compile(r"\w[\w-]*")


class RiskCase(NamedTuple):
    name: str
    settings: Sequence[str]
    """There are none where it does not apply."""
    source: str


def usual_cases(scenario: Scenario, plan: Plan) -> tuple[list[Case], list[str]]:
    """The cases, and the reason for each that applies and could not be asked."""
    cases, unasked = [], []
    for name, settings, source in _risk_cases(scenario, plan):
        if text := "; ".join(settings):
            try:
                cases.append(Case(name, text, scenario_if(scenario, text), source))
            except InputError as error:
                problem = error.problems[0]
                unasked.append(f"{name}: {problem.field or 'it'} {problem.message}")
    return cases, unasked


def _risk_cases(scenario: Scenario, plan: Plan) -> Iterator[RiskCase]:
    for change, side in ((DEMAND_ERROR, "more"), (-DEMAND_ERROR, "less")):
        setting = f"demand_factor={change:+.0%}"
        yield RiskCase(f"{DEMAND_ERROR:.0%} {side} demand", [setting], DEMAND_SOURCE)
    yield _longer_prompts(scenario)
    yield _burstier(scenario)
    yield _shorter_pauses(scenario)
    if speculating(pools_of(plan.periods)):
        yield _fewer_drafts_accepted(scenario)
    margin = max((pool.margin for pool in pools_of(plan.periods)), default=0) + SLOWER
    setting = f"headroom.performance={margin:.0%}"
    yield RiskCase(f"GPUs {margin:.0%} slower than predicted", [setting], SLOWER_SOURCE)
    taken, rentals = offers_in(plan.orders), rentals_of(scenario)
    quotes = taken - rentals
    settings = _repricing(scenario, quotes, DEARER_QUOTES)
    yield RiskCase(f"quoted prices {DEARER_QUOTES:.0%} higher", settings, QUOTES_SOURCE)
    if taken & rentals:
        settings = _repricing(scenario, rentals, RENT_CHANGE)
        yield RiskCase(f"rent prices {RENT_CHANGE:.0%} higher", settings, RENT_SOURCE)
    if quotes:
        settings = _repricing(scenario, rentals, -RENT_CHANGE)
        yield RiskCase(f"rent prices {RENT_CHANGE:.0%} lower", settings, RENT_SOURCE)
    late = [
        f"{_offer_key(scenario, *key)}.lead_quarters={offer.lead_quarters + 1}"
        for key, offer in open_offers(scenario).items()
        if key in quotes or (key in taken and offer.lead_quarters)
    ]
    yield RiskCase("delivery a quarter late", late, LATE_SOURCE)


def _longer_prompts(scenario: Scenario) -> RiskCase:
    """A log's lengths can only be made to grow, so they are longer by the last quarter."""
    forecast, names = scenario.forecast, period_names(scenario)
    stated = {row.band for row in (forecast.table if forecast else ()) if row.mean_input_tokens}
    logged = [band for band in scenario.bands if band.trace and band.name not in stated]
    name, steps, settings = f"prompts {LONGER_PROMPTS:.0%} longer", len(names) - 1, list[str]()
    if forecast and forecast.lengths_as_of:
        steps -= period_index(scenario, forecast.lengths_as_of)
    if logged and len(names) > 1:
        name += f" by {names[-1]}"
    elif logged and steps <= 0:
        steps, settings = 1, list(_lengths_of_a_quarter_ago(scenario))
    for band in scenario.bands:
        if band in logged:
            growth = (1 + band.input_growth_per_quarter) * (1 + LONGER_PROMPTS) ** (1 / steps) - 1
            settings.append(f"{_band_key(scenario, band)}.input_growth_per_quarter={growth:.1%}")
        else:
            settings.append(f"{_band_key(scenario, band)}.input_tokens={LONGER_PROMPTS:+.0%}")
        if band.session:
            key = f"{_band_key(scenario, band)}.session.added_tokens"
            settings.append(f"{key}={LONGER_PROMPTS:+.0%}")
    return RiskCase(name, settings, PROMPTS_SOURCE)


def _lengths_of_a_quarter_ago(scenario: Scenario) -> Iterator[str]:
    if not (first := first_quarter(scenario)):
        yield f"forecast.start={ANY_DATE}"
    yield f"forecast.lengths_as_of={add_quarters(first or ANY_DATE, -1)}"


def _burstier(scenario: Scenario) -> RiskCase:
    spreads = [
        f"{_band_key(scenario, band)}.arrival_cv={_wider_spread(band.arrival_cv):g}"
        for band in scenario.bands
        if not (band.trace or band.session or _has_users(scenario, band))
        if band.arrival_cv < MOST_CV
    ]
    phases = [
        f"{_band_key(scenario, band)}.trace_copies=in-phase"
        for band in scenario.bands
        if band.trace and band.trace_copies == "independent"
    ]
    return RiskCase(
        "burstier arrivals", spreads + phases, BURSTS_SOURCE if spreads else COPIES_SOURCE
    )


def _shorter_pauses(scenario: Scenario) -> RiskCase:
    settings = [
        f"{_band_key(scenario, band)}.think_time_s={SHORTER_PAUSES:+.0%}"
        for band in scenario.bands
        if _has_users(scenario, band)
    ]
    return RiskCase("users pause half as long", settings, PAUSES_SOURCE)


def _fewer_drafts_accepted(scenario: Scenario) -> RiskCase:
    assert scenario.engine.speculative
    stated = {"engine.speculative": scenario.engine.speculative.acceptance_length}
    stated |= {_band_key(scenario, band): band.acceptance_length for band in scenario.bands}
    settings = [
        f"{key}.acceptance_length={1 + (length - 1) * (1 - FEWER_ACCEPTED):.3g}"
        for key, length in stated.items()
        if length
    ]
    return RiskCase(f"{FEWER_ACCEPTED:.0%} fewer drafts accepted", settings, ACCEPTANCE_SOURCE)


def _has_users(scenario: Scenario, band: Band) -> bool:
    return any(band.name in period.cycles for period in periods(scenario))


def _wider_spread(cv: float) -> float:
    """Even arrivals become random ones."""
    return min(max(cv * BURSTIER, 1), MOST_CV)


def _repricing(scenario: Scenario, keys: set[OfferKey], change: float) -> list[str]:
    settings: list[str] = []
    for node_type in scenario.node_types:
        for offer in (
            offer for offer in node_type.all_offers if (node_type.name, offer.name) in keys
        ):
            place = _offer_key(scenario, node_type.name, offer.name)
            prices = [*offer.stated_prices(), "upfront_per_node"]
            settings += (f"{place}.{key}={change:+.0%}" for key in prices if getattr(offer, key))
            settings += (
                f"{place}.changes.{number}.{key}={change:+.0%}"
                for number, later in enumerate(offer.changes)
                for key in later.stated_prices()
                if getattr(later, key)
            )
            settings += _held_rates(scenario, node_type, offer)
    return settings


def _held_rates(scenario: Scenario, node_type: NodeType, offer: Offer) -> Iterator[str]:
    """Nodes in hand that pay the offer's rate keep the rate that they were signed at."""
    key = offer.stated_prices()[0]
    for number, held in enumerate(node_type.holdings):
        if held.offer == offer.name and offer.kind != "buy" and not held.stated_prices():
            rate = getattr(offer, key) * (1 - offer.discount_on(held.count)) * (1 + offer.tax_rate)
            place = _key("node_types", scenario.node_types, node_type)
            yield f"{place}.holdings.{number}.{key}={rate:.10g}"


def _offer_key(scenario: Scenario, type_name: str, offer_name: str) -> str:
    """A bare price stands on its node type."""
    node_type = next(node_type for node_type in scenario.node_types if node_type.name == type_name)
    place = _key("node_types", scenario.node_types, node_type)
    offer = next((offer for offer in node_type.offers if offer.name == offer_name), None)
    return _key(f"{place}.offers", node_type.offers, offer) if offer else place


def _band_key(scenario: Scenario, band: Band) -> str:
    return _key("bands", scenario.bands, band)


def _key(
    section: str, entries: Sequence[Band | NodeType | Offer], entry: Band | NodeType | Offer
) -> str:
    """An entry's key. It goes by position where its name could be read as part of a setting."""
    return f"{section}.{entry.name if PLAIN_NAME.fullmatch(entry.name) else entries.index(entry)}"
