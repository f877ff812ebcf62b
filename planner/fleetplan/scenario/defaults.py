"""What a short scenario leaves out, filled in before its keys are checked."""

from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from fleetplan.catalog import Model
from fleetplan.catalog.gpu import catalogued_gpu
from fleetplan.catalog.model_names import catalogued_model
from fleetplan.catalog.own_gpus import CAUTIOUS_GPU
from fleetplan.catalog.rentals import US_DOLLAR_LABELS, is_usd, usual_rental
from fleetplan.inputs.quantities import Amount, Name, PositiveCount
from fleetplan.inputs.section import Section
from fleetplan.inputs.text import name_key
from fleetplan.scenario.offers import RATE_KEYS

Values = dict[str, Any]

USUAL_GPU = "h100-sxm"  # the card with the most measurements behind its predictions
USUAL_PRECISIONS = ("fp16", "fp8")
LONE_NAMES = {"bands": "traffic", "api_prices": "provider"}
KEYS_FILLED_IF_LONE = {
    "NodeType": ("name", "gpu", "gpus"),
    **dict.fromkeys(("Band", "Offer", "ApiPrice"), ("name",)),
}
"""By section, the keys that only one of several entries must have."""
PRICE = "price_per_gpu_hour"
SUPPLY_KEYS = (*RATE_KEYS, "offers", "holdings")


class Defaults(Section):
    """What was left out and filled in. Each counts as assumed while it is the value in force."""

    precisions: tuple[Name, ...] | None = None
    """The names of the precisions."""
    gpu: Name | None = None
    """The lone node type's GPU."""
    gpus: PositiveCount | None = None
    """Its size."""
    price_per_gpu_hour: Amount | None = None
    """Its rent."""


def with_defaults(given: Values) -> Values:
    """What cannot be read is passed on as it is, for the schema to say what is wrong with it."""
    values = {key: _with_lone_name(value, LONE_NAMES.get(key)) for key, value in given.items()}
    assumed: Values = {}
    if "precisions" not in values:
        values["precisions"] = list(usual_precisions(values.get("model")))
        assumed["precisions"] = list(values["precisions"])
    match values.setdefault("node_types", [{}]):
        case [dict() as lone]:
            card = _own_card(lone, values.get("gpus"))
            usual = _usual_node(lone, card, str(values.get("currency", US_DOLLAR_LABELS[0])))
            name = card["name"] if card else _gpu_name(lone.get("gpu"))
            values["node_types"] = [{"name": name} | lone | usual]
            assumed |= usual
    if isinstance(values["node_types"], list):
        values["node_types"] = [_with_lone_offer_named(node) for node in values["node_types"]]
        if any(map(_has_fabric, values["node_types"])):
            values.setdefault("pp", None)
    earlier = values.get("assumed") or {}
    if assumed and isinstance(earlier, dict | Defaults):
        values["assumed"] = dict(earlier) | assumed
    return values


def usual_precisions(given: object) -> tuple[str, ...]:
    """A checkpoint that is quantised already runs only as it is."""
    quantization = None
    with suppress(ValidationError):
        model = catalogued_model(given) if isinstance(given, str) else given
        quantization = Model.model_validate(model).quantization
    return (quantization.precision_name,) if quantization else USUAL_PRECISIONS


def _own_card(node_type: Values, cards: object) -> Values | None:
    wanted = name_key(str(node_type.get("gpu")))
    entries = [card for card in cards if isinstance(card, dict)] if isinstance(cards, list) else []
    return next((card for card in entries if name_key(str(card.get("name", ""))) == wanted), None)


def _usual_node(node_type: Values, card: Values | None, currency: str) -> Values:
    """The keys that it lacks. No price is assumed for the user's own card, or beside offers."""
    nearest = (card.get("like") or CAUTIOUS_GPU) if card else node_type.get("gpu")
    rental = usual_rental(_gpu_name(nearest))
    usual: Values = {"gpu": USUAL_GPU, "gpus": rental.gpus}
    if not card and is_usd(currency) and node_type.keys().isdisjoint(SUPPLY_KEYS):
        usual[PRICE] = rental.usd_per_gpu_hour
    return {key: value for key, value in usual.items() if key not in node_type}


def has_supply(node_type: Values) -> bool:
    return any(node_type.get(key) not in (None, [], ()) for key in SUPPLY_KEYS)


def _gpu_name(given: object) -> str:
    """The usual one also stands in for an unknown one, which is then the only complaint."""
    gpu = catalogued_gpu(str(given))
    return gpu.name if gpu else USUAL_GPU


def _has_fabric(node_type: Any) -> bool:
    keys = dict(node_type) if isinstance(node_type, dict | Section) else {}
    return bool(keys.get("fabric"))


def _with_lone_offer_named(node_type: Any) -> Any:
    match node_type:
        case {"offers": [{"kind": str(kind)}] as offers}:
            return node_type | {"offers": _with_lone_name(offers, kind.strip().lower())}
    return node_type


def _with_lone_name(entries: Any, name: str | None) -> Any:
    match entries:
        case [dict() as lone] if name:
            return [{"name": name} | lone]
    return entries
