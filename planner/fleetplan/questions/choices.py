"""Reading `--by` into the scenarios that it asks about."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.refusal import quote
from fleetplan.inputs.text import name_key
from fleetplan.loading import revise_scenario
from fleetplan.planning import Variant, variants_of
from fleetplan.questions.offers import rentals_of
from fleetplan.questions.option import Choice
from fleetplan.questions.revisions import in_variant
from fleetplan.questions.supply_choices import by_offer, of_node_type
from fleetplan.scenario import Scenario

BY_PRECISION = "precision"
BY_NODE_TYPE = "node-type"
BY_OFFER = "offer"
BY_RISK = "risk"
BY_IF = "if"
MOST_CASES = 20  # Each is a whole plan, and more do not fit on a screen.
THOUSANDS_GROUP = re.compile(r"0\d\d")
BY_FIX = (
    "write precision, node-type, offer, speculation, risk, "
    "or KEY=A,B,C as in bands.chat.peak_rps=10,20,40"
)
# Under any other key the options run the same hardware and software, and share the model's error.
RIVAL_KEYS = re.compile(
    r"precisions|tp|pp|ep|model|engine(\.name|\.version|\.speculative.*)?"
    r"|node_types(\..+\.(gpu|link|fabric))?|bands\..+\.(model|precisions)"
)


@dataclass(frozen=True)
class Question:
    by: str
    """What differs between the choices."""
    choices: list[Choice]
    baselines: frozenset[str] = frozenset()
    """Savings are against the cheapest of these that works, or else the first choice that does."""
    has_rivals: bool = True
    """Whether the choices may run on other hardware or software, with errors of their own."""


def read_by(scenario: Scenario, by: str) -> Question:
    key, is_setting, values = (part.strip() for part in by.partition("="))
    if is_setting:
        choices = _settings(scenario, key, list(split_outside_brackets(values, ",")))
        return Question(key, choices, has_rivals=bool(RIVAL_KEYS.fullmatch(key)))
    if name_key(key) in ("precision", "precisions"):
        names = [variant.name for variant in variants_of(scenario) if not variant.by_length]
        full = (
            precision.name
            for precision in scenario.precisions
            if precision.weights == precision.kv_cache == "bf16"
        )
        return Question(BY_PRECISION, [of_precision(scenario, n) for n in names], frozenset(full))
    if name_key(key) in ("node_type", "node_types"):
        choices = [of_node_type(scenario, node_type.name) for node_type in scenario.node_types]
        return Question(BY_NODE_TYPE, choices)
    if name_key(key) in ("offer", "offers"):
        choices, rentals = by_offer(scenario), rentals_of(scenario)
        return Question(BY_OFFER, choices, frozenset(c.name for c in choices if c.offers & rentals))
    if name_key(key) in ("speculation", "speculative"):
        return _by_draft_length(scenario)
    raise InputError(Problem(f"{quote(by)} is nothing to compare by", field="--by", fix=BY_FIX))


def of_precision(scenario: Scenario, name: str) -> Choice:
    """One that is ruled out only by its quality is still planned, to show what it would cost."""
    variant = _variant(scenario, name)
    if not variant.can_be_planned:
        bands = tuple(band.model_copy(update={"min_quality": 0}) for band in scenario.bands)
        lenient = _variant(scenario.model_copy(update={"bands": bands}), name)
        barred = (band for band, allowed in variant.allowed.items() if not allowed)
        variant = variant.narrowed({band: lenient.allowed[band] for band in barred})
    narrowed = in_variant(scenario, variant) if variant.can_be_planned else None
    return Choice(name, narrowed, variant.ruled_out)


def _by_draft_length(scenario: Scenario) -> Question:
    """Off, each length for every pool, and the planner's choice for each pool."""
    speculative = scenario.engine.speculative
    if not speculative or not (
        lengths := [length for length in speculative.draft_tokens if length]
    ):
        fix = "give the scenario engine.speculative, with draft_tokens above 0"
        raise InputError(Problem("there is no speculation to compare", field="--by", fix=fix))
    choices = [
        Choice(
            str(length), revise_scenario(scenario, [f"engine.speculative.draft_tokens={length}"])
        )
        for length in (0, *lengths)
    ]
    if len(speculative.draft_tokens) > 1 and len(scenario.bands) > 1:
        choices.append(Choice("by pool", scenario))
    return Question("draft_tokens", choices, frozenset({"0"}))


def _variant(scenario: Scenario, name: str) -> Variant:
    return next(variant for variant in variants_of(scenario) if variant.name == name)


def _settings(scenario: Scenario, key: str, values: list[str]) -> list[Choice]:
    if not key or len(values) < 2 or not all(values) or len(set(values)) < len(values):
        message = "needs a key and two or more different values"
        raise InputError(Problem(message, field="--by", fix=BY_FIX))
    if len(values) > MOST_CASES:
        message = f"has {len(values):,} values, over the limit of {MOST_CASES}"
        raise InputError(Problem(message, field="--by", fix="ask the others in another run"))
    if split := next(filter(THOUSANDS_GROUP.fullmatch, values), None):
        message = f"{quote(split)} is the end of a number that its comma splits in two"
        raise InputError(Problem(message, field="--by", fix="write numbers without commas"))
    try:
        return [Choice(value, revise_scenario(scenario, [f"{key}={value}"])) for value in values]
    except InputError as error:
        raise InputError(*(replace(problem, file="--by") for problem in error.problems)) from None


def split_outside_brackets(text: str, separator: str) -> Iterator[str]:
    depth = start = 0
    for position, character in enumerate(text):
        if character in "[{":
            depth += 1
        elif character in "]}":
            depth -= 1
        elif character == separator and not depth:
            yield text[start:position].strip()
            start = position + 1
    yield text[start:].strip()
