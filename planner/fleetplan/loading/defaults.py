"""`--set` on a scenario with defaults: they can be named, and they follow what they rest on."""

from copy import deepcopy

from fleetplan.inputs.documents import Document
from fleetplan.inputs.refusal import KeyPath
from fleetplan.loading.changes import Change
from fleetplan.loading.linked_keys import (
    as_gap,
    forget_the_old_drafter,
    keep_one_streaming_limit,
    names_of,
    with_scores,
)
from fleetplan.loading.overrides import apply_overrides
from fleetplan.scenario.defaults import PRICE, SUPPLY_KEYS, Values, has_supply, with_defaults
from fleetplan.scenario.offers import RATE_KEYS

LONE_NODE = ("node_types", 0)


def apply_over_defaults(document: Document, overrides: list[str]) -> list[Change]:
    """Applies the overrides, and removes each default that may no longer suit, to be refilled."""
    if not overrides:
        return []
    values = document.values = with_defaults(document.values)
    before = deepcopy(values)
    changes = list(map(as_gap, apply_overrides(document, overrides)))
    keep_one_streaming_limit(document)
    forget_the_old_drafter(document)
    if ("precisions",) in document.overridden and values.get("precisions"):
        values["precisions"] = with_scores(values["precisions"], before["precisions"])
    if not isinstance(assumed := values.get("assumed"), dict):
        return changes
    _review_precisions(values, assumed, document.overridden)
    _review_node(_lone_node(values), _lone_node(before), assumed, document.overridden)
    of_rent = [
        change for change in changes if change.path in [(*LONE_NODE, key) for key in RATE_KEYS]
    ]
    if PRICE in assumed:  # A share more than an assumed price is still an assumed price.
        changes += [
            Change(f"assumed.{PRICE}", ("assumed", PRICE), change.factor) for change in of_rent
        ]
    return changes


def _review_precisions(values: Values, assumed: Values, overridden: set[KeyPath]) -> None:
    """The usual ones depend on the model, whose file has not been read yet."""
    usual = assumed.pop("precisions", None)
    is_set = any(path[0] == "precisions" for path in overridden)
    if not is_set and names_of(values["precisions"]) == usual:
        del values["precisions"]


def _review_node(node: Values, old: Values, assumed: Values, overridden: set[KeyPath]) -> None:
    is_replaced = not overridden.isdisjoint([LONE_NODE, LONE_NODE[:1]])
    for key in ("gpu", "gpus", PRICE):
        is_set = is_replaced or (*LONE_NODE, key) in overridden
        if is_set or key not in node or node[key] != assumed.get(key):
            assumed.pop(key, None)
    stale = set()
    if not is_replaced and node.get("gpu") != old.get("gpu"):
        stale = {"gpus", PRICE}
        if node.get("name") == old.get("gpu"):
            node.pop("name", None)
    if ("currency",) in overridden or has_supply(node | {PRICE: None}):
        stale.add(PRICE)
    stale &= assumed.keys()
    for key in stale:
        del node[key], assumed[key]
    if PRICE in stale:  # A stored scenario spells out the lists that its file left out.
        for key in (key for key in SUPPLY_KEYS if node.get(key) == []):
            del node[key]


def _lone_node(values: Values) -> Values:
    match values.get("node_types"):
        case [dict() as lone]:
            return lone
    return {}
