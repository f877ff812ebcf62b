"""Where nodes come from: an offer or a node type, with the rentals that bridge it."""

from collections.abc import Collection
from dataclasses import replace

from fleetplan.errors import InputError, Problem
from fleetplan.planning import OfferKey, open_offers
from fleetplan.plans.words import counted
from fleetplan.questions.offers import (
    arrives_in_time,
    bridging_only,
    offer_names,
    offering_only,
    rentals_of,
)
from fleetplan.questions.option import Choice
from fleetplan.scenario import Scenario
from fleetplan.scenario.checks.supply import shortfall_has_a_price

BEST_MIX = "best mix"


def by_offer(scenario: Scenario) -> list[Choice]:
    offers, names = open_offers(scenario), offer_names(scenario, taken=[BEST_MIX])
    commitments_first = sorted(offers, key=lambda key: offers[key].kind == "rent")
    choices = [of_offers(scenario, names[key], {key}) for key in commitments_first]
    if not choices:
        message, fix = "the scenario has no offer to compare", "give a node type a price or offers"
        raise InputError(Problem(message, field="--by", fix=fix))
    return [*choices, Choice(BEST_MIX, scenario, is_reference=True)] if choices[1:] else choices


def of_node_type(scenario: Scenario, name: str) -> Choice:
    """A type that can be had at once needs no bridge, and so stands alone."""
    offers = {key: offer for key, offer in open_offers(scenario).items() if key[0] == name}
    if any(offer.lead_quarters for offer in offers.values()):
        return of_offers(scenario, name, set(offers))
    return _alone(scenario, name, set(offers))


def of_offers(scenario: Scenario, name: str, keys: set[OfferKey]) -> Choice:
    """Offers to buy or reserve keep every rental. With a rental among them, others only bridge."""
    offers = [offer for key, offer in open_offers(scenario).items() if key in keys]
    leads = [offer.lead_quarters for offer in offers if arrives_in_time(scenario, offer)]
    if not leads:
        wait = counted(min(offer.lead_quarters for offer in offers), "quarter")
        return Choice(name, None, f"it takes {wait} to arrive, and the forecast ends before that")
    others = rentals_of(scenario) - keys
    bridged = _bridged(scenario, keys, others, max(leads))
    if any(offer.kind == "rent" for offer in offers):
        alone = _alone(scenario, name, keys)
        return replace(alone, scenario=bridged or alone.scenario, forced=alone.scenario)
    with_rentals = _offering(scenario, name, keys | others)
    return Choice(name, with_rentals, offers=frozenset(keys), forced=bridged)


def renting_alone(scenario: Scenario) -> Scenario | None:
    """The scenario with rentals only. None without any, or if a shortfall would be unpriced."""
    rentals = rentals_of(scenario)
    return _if_allowed(scenario, rentals) if rentals else None


def _alone(scenario: Scenario, name: str, keys: set[OfferKey]) -> Choice:
    if narrowed := _offering(scenario, name, keys):
        return Choice(name, narrowed, offers=frozenset(keys))
    return Choice(name, None, "none can be ordered, and none is in hand")


def _offering(scenario: Scenario, name: str, keys: Collection[OfferKey]) -> Scenario | None:
    try:
        return offering_only(scenario, keys)
    except InputError as error:  # With less on offer, a future may fall short and need a price.
        where = f"with only {name} on order"
        raise InputError(*(replace(problem, file=where) for problem in error.problems)) from None


def _bridged(
    scenario: Scenario, keys: set[OfferKey], rentals: set[OfferKey], quarters: int
) -> Scenario | None:
    if not (quarters and rentals):
        return _if_allowed(scenario, keys)
    if not (narrowed := _if_allowed(scenario, keys | rentals)):
        return None
    bridged = bridging_only(narrowed, rentals, quarters)
    return None if any(shortfall_has_a_price(bridged)) else bridged


def _if_allowed(scenario: Scenario, keys: Collection[OfferKey]) -> Scenario | None:
    """The scenario with only these offers, or None where its checks refuse that."""
    try:
        return offering_only(scenario, keys)
    except InputError:
        return None
