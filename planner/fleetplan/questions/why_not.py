"""Reading `--why-not`, and setting each choice that it forces against the plan."""

import re
from collections.abc import Sequence
from dataclasses import replace

from fleetplan.catalog import PRECISION_NAMES, Precision
from fleetplan.catalog.gpu import MOST_REPLICA_GPUS
from fleetplan.catalog.precision import known_precision
from fleetplan.errors import InputError, Problem, suggest
from fleetplan.inputs.refusal import quote
from fleetplan.inputs.text import known_name
from fleetplan.planning import OfferKey, offers_in, open_offers, variant_of
from fleetplan.plans.by_level import pools_of
from fleetplan.plans.plan import Plan
from fleetplan.questions.choices import of_precision, split_outside_brackets
from fleetplan.questions.offers import offering_only, rentals_of
from fleetplan.questions.option import Choice
from fleetplan.questions.revisions import changed, in_variant
from fleetplan.questions.supply_choices import of_node_type, of_offers
from fleetplan.scenario import Scenario
from fleetplan.scenario.nodes import MOST_GPUS_PER_NODE
from fleetplan.scenario.offers import KEYS_OF_KIND

THE_PLAN = "the plan"
NODE_TYPE = "node type"
OFFER = "offer"
PRECISION = "precision"
LARGEST_SIZES = {"tp": MOST_GPUS_PER_NODE, "pp": MOST_GPUS_PER_NODE, "ep": MOST_REPLICA_GPUS}


def read_why_not(scenario: Scenario, text: str) -> Choice:
    """A node type, an offer or a kind of offer, a precision, TP, PP or EP; or one of each."""
    forced = _forced(scenario, text)
    label = ", ".join(
        f"{k.upper()}{name}" if k in LARGEST_SIZES else name for k, name in forced.items()
    )
    if sizes := {key: (int(forced[key]),) for key in LARGEST_SIZES if key in forced}:
        scenario = changed(scenario, **sizes)
    choice = _in_precision(scenario, forced.get(PRECISION))
    if choice.scenario and (supplied := _supplied(choice.scenario, forced, label)):
        choice = replace(supplied, ruled_out=supplied.ruled_out or choice.ruled_out)
    return replace(choice, name=label)


def choice_of(plan: Plan, forced: Sequence[Choice]) -> Choice:
    """The plan keeps to what it chose, or at another margin it could turn into a forced choice."""
    scenario = in_variant(plan.scenario, variant_of(plan))
    for key in LARGEST_SIZES:
        if any(
            getattr(option.scenario or scenario, key) != getattr(scenario, key) for option in forced
        ):
            sizes = {getattr(pool, key) for pool in pools_of(plan.periods)}
            scenario = changed(scenario, **{key: tuple(sorted(sizes))})
    if any(option.offers for option in forced):
        used = {order.node_type for order in plan.orders}
        # Another future may need any rental.
        rentals = {key for key in rentals_of(scenario) if key[0] in used or scenario.futures}
        return Choice(THE_PLAN, offering_only(scenario, offers_in(plan.orders) | rentals))
    return Choice(THE_PLAN, scenario)


def _in_precision(scenario: Scenario, name: str | None) -> Choice:
    if name is None:
        return Choice("", scenario)
    if all(precision.name != name for precision in scenario.precisions):
        more = (*scenario.precisions, Precision.model_validate(name))
        scenario = scenario.model_copy(update={"precisions": more})
    return of_precision(scenario, name)


def _supplied(scenario: Scenario, forced: dict[str, str], label: str) -> Choice | None:
    node_type, offer = forced.get(NODE_TYPE), forced.get(OFFER)
    if not offer:
        return of_node_type(scenario, node_type) if node_type else None
    named = _offers_by_word(scenario)[offer]
    if keys := {key for key in named if node_type in (None, key[0])}:
        return of_offers(scenario, label, keys)
    return Choice(label, None, f"{node_type or 'the scenario'} has no such offer")


def _offers_by_word(scenario: Scenario) -> dict[str, set[OfferKey]]:
    """A kind comes before an offer of the same name, which `TYPE/OFFER` still reaches."""
    offers = open_offers(scenario)
    words = {name: {key for key in offers if key[1] == name} for _, name in offers}
    words |= {"/".join(key): {key} for key in offers}
    return words | {kind: {k for k in offers if offers[k].kind == kind} for kind in KEYS_OF_KIND}


def _forced(scenario: Scenario, text: str) -> dict[str, str]:
    names = {
        NODE_TYPE: [node_type.name for node_type in scenario.node_types],
        OFFER: list(_offers_by_word(scenario)),
        PRECISION: [*(precision.name for precision in scenario.precisions), *PRECISION_NAMES],
    }
    is_one_name = any(text in known for known in names.values())
    forced: dict[str, str] = {}
    for word in [text] if is_one_name else split_outside_brackets(text, ","):
        kind, name = _kind_of(word, names)
        if forced.setdefault(kind, name) != name:
            message = f"{quote(text)} names more than one {kind}"
            raise InputError(Problem(message, field="--why-not", fix="repeat the option for each"))
    return forced


def _kind_of(word: str, names: dict[str, list[str]]) -> tuple[str, str]:
    for kind, known in names.items():
        name = known_precision(word, known) if kind == PRECISION else known_name(word, known)
        if name in known:
            return kind, name
    size = re.fullmatch(r"(?:([tpe]p)[ =-]?)?([1-9][0-9]{0,2})", word.lower())
    if size and int(size[2]) <= LARGEST_SIZES[key := size[1] or "tp"]:
        return key, size[2]
    sizes = ", ".join(f"{key}1 to {key}{most}" for key, most in LARGEST_SIZES.items())
    message = f"{quote(word)} is not a node type, an offer, a precision or a size ({sizes})"
    fix = suggest(word, [name for known in names.values() for name in known])
    raise InputError(Problem(message, field="--why-not", fix=fix))
