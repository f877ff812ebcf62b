"""The ways to split a model over GPUs that a scenario allows, and what rules one out."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from fleetplan.catalog import Engine, Model
from fleetplan.catalog.features import Feature, has_feature
from fleetplan.replica import Parallelism
from fleetplan.scenario.bands import Band
from fleetplan.scenario.nodes import NodeType
from fleetplan.scenario.schema import Scenario

MOST_NODES_UNASKED = 16  # They hold any open model in 16 bits on GPUs of 24 GiB.
SPLIT_WORDS = {
    Feature.SEVERAL_NODES: "a replica across nodes",
    Feature.RANKS: "data-parallel attention",
    Feature.DEALT_EXPERTS: "expert parallelism",
}


def asked_splits(scenario: Scenario, node: NodeType, model: Model) -> list[Parallelism]:
    """One that cannot stand on the node is kept where the user named it, to be refused by name."""
    usual = [tp for tp in range(1, node.gpus + 1) if tp & (tp - 1) == 0 or model.heads % tp == 0]
    ep_sizes = scenario.ep if scenario.ep and model.experts else (1,)
    sizes = product(sorted(set(scenario.tp or usual)), scenario.pp or (1,), ep_sizes)
    return [
        split
        for split in dict.fromkeys(map(Parallelism._make, sizes))
        if scenario.tp or split.tp == 1 or not any(split.faults(node.gpus, node.fabric))
    ]


def widened_splits(
    scenario: Scenario, node: NodeType, model: Model, nodes: int
) -> Iterator[Parallelism]:
    """Those that fill these nodes, by whichever of `pp` and `ep` the scenario leaves open."""
    gpus, engine = nodes * node.gpus, scenario.engine
    has = partial(has_feature, engine.name, engine.planned_version)
    has_stages = engine.has("pipeline_stages") and has(Feature.PIPELINE_STAGES)
    for split in asked_splits(scenario, node, model):
        if scenario.pp is None and has_stages and gpus % split.gpus == 0:
            yield split._replace(pp=gpus // split.gpus)
        if scenario.ep is None and model.experts and gpus % split.pp == 0:
            dealt = split._replace(ep=gpus // split.pp)
            if has(Feature.RANKS if dealt.ranks > 1 else Feature.DEALT_EXPERTS):
                yield dealt


def lacking_feature(engine: Engine, split: Parallelism, node: NodeType) -> Feature | None:
    """What the split needs that no exported command for this engine can ask for."""
    is_needed = {
        Feature.RANKS: split.ranks > 1,
        Feature.DEALT_EXPERTS: split.ep > 1,
        Feature.SEVERAL_NODES: bool(node.fabric) and split.nodes(node.gpus) > 1,
    }
    has = partial(has_feature, engine.name, engine.planned_version)
    return next((feature for feature in is_needed if is_needed[feature] and not has(feature)), None)


def lack_words(engine: Engine, feature: Feature) -> str:
    return f"{SPLIT_WORDS[feature]} is not exported for {engine.name} {engine.planned_version}"


def split_fault(engine: Engine, node: NodeType, split: Parallelism, band: Band) -> str | None:
    """Why no plan may serve the band with this split, however well it fits."""
    feature = lacking_feature(engine, split, node)
    return lack_words(engine, feature) if feature else ranks_fault(split, band)


def ranks_fault(split: Parallelism, band: Band) -> str | None:
    """The engine deals requests out to its ranks by their load, whatever each has cached."""
    if band.searches_beams and (split.ranks > 1 or split.pp > 1):
        return f"the beam search of {band.name} is not modelled across ranks or pipeline stages"
    if split.ranks > 1 and band.simulates_cache:
        return f"the prefix cache of {band.name} is not modelled across data-parallel ranks"
    return None
