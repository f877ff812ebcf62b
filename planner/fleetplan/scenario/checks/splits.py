"""Whether each band has a way to split its model that goes with the rest of the scenario."""

from collections.abc import Iterator
from itertools import chain, product
from math import ceil

from fleetplan.catalog import Precision
from fleetplan.catalog.features import FIRST_VERSIONS, Feature
from fleetplan.inputs.refusal import Finding, KeyPath
from fleetplan.replica import Parallelism, Replica, fit_memory
from fleetplan.scenario import splits
from fleetplan.scenario.bands import Band
from fleetplan.scenario.nodes import NodeType
from fleetplan.scenario.schema import Scenario

SMALL_BUDGET_TOKENS = 128  # The planner tries it, and it leaves the most room for a cache.


def split_findings(scenario: Scenario) -> Iterator[Finding]:
    """A model that fits no split at all is no clash: the planner answers that there is no fleet."""
    findings = (finding for band in scenario.bands for finding in _band_findings(scenario, band))
    yield from dict.fromkeys(findings)


def _band_findings(scenario: Scenario, band: Band) -> list[Finding]:
    model, findings = scenario.model_of(band), []
    for node in scenario.node_types:
        node_counts = range(1, splits.MOST_NODES_UNASKED + 1) if node.fabric else ()
        wider = (splits.widened_splits(scenario, node, model, nodes) for nodes in node_counts)
        allowed = chain(splits.asked_splits(scenario, node, model), *wider)
        for split, precision in product(allowed, scenario.precisions):
            clashes = list(_clashes(scenario, band, node, split))
            if _fits(scenario, band, node, split, precision, with_drafts=not clashes):
                if not clashes:
                    return []
                findings += clashes
    return findings


def _fits(
    scenario: Scenario,
    band: Band,
    node: NodeType,
    split: Parallelism,
    precision: Precision,
    with_drafts: bool,
) -> bool:
    """It errs towards a fit, so that nothing is refused that the planner could serve."""
    budget = scenario.engine.max_num_batched_tokens or SMALL_BUDGET_TOKENS
    replica = Replica(
        model=scenario.model_of(band),
        gpu=scenario.gpu_of(node),
        link=scenario.link_of(node),
        precision=precision,
        engine=scenario.engine.model_copy(update={"max_num_batched_tokens": budget}),
        **split._asdict(),
        node_gpus=node.gpus,
        fabric=node.fabric,
        draft_tokens=_fewest_drafts(scenario) if with_drafts else 0,
    )
    tokens = scenario.engine.max_model_len or ceil(sum(band.mean_lengths))
    return fit_memory(replica, min(tokens, replica.max_context_tokens)).fits


def _fewest_drafts(scenario: Scenario) -> int:
    speculative = scenario.engine.speculative
    return min(speculative.draft_tokens) if speculative else 0


def _clashes(
    scenario: Scenario, band: Band, node: NodeType, split: Parallelism
) -> Iterator[Finding]:
    yield from _engine_clashes(scenario, node, split)
    yield from _band_clashes(scenario, band, split)
    if _fewest_drafts(scenario):
        yield from _draft_clashes(scenario, band, split)


def _engine_clashes(scenario: Scenario, node: NodeType, split: Parallelism) -> Iterator[Finding]:
    engine = scenario.engine
    if not (feature := splits.lacking_feature(engine, split, node)):
        return
    keys: KeyPath = ("ep",)
    if feature is Feature.SEVERAL_NODES:
        keys = ("node_types", scenario.node_types.index(node), "fabric")
    first = FIRST_VERSIONS[engine.name].get(feature)
    fix = f"set engine.version to {first} or later" if first else "plan it for vllm"
    yield keys, splits.lack_words(engine, feature), fix


def _band_clashes(scenario: Scenario, band: Band, split: Parallelism) -> Iterator[Finding]:
    if not (fault := splits.ranks_fault(split, band)):
        return
    place = ("bands", scenario.bands.index(band))
    if band.searches_beams:
        fix = "use samples, or a replica that needs neither pp nor an ep above tp"
        yield (*place, "beam_width"), fault, fix
    else:
        fix = "state the band's prefix_hit_rate, or split the model with pp and an ep of 1"
        yield (*place, "session" if band.session else "prefix_hit_rate"), fault, fix


def _draft_clashes(scenario: Scenario, band: Band, split: Parallelism) -> Iterator[Finding]:
    speculative, keys = scenario.engine.speculative, ("engine", "speculative", "draft_tokens")
    needs = f"{scenario.model_of(band).name} needs"
    fix = "add 0 to them, or choose nodes or a precision with which one node holds the model"
    if split.pp > 1:
        yield keys, f"{needs} pipeline stages, with which speculation is not modelled", fix
    elif split.ep > 1 and speculative and speculative.method == "draft-model":
        yield keys, f"{needs} expert parallelism, with which a draft model is not modelled", fix
