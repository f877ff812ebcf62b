"""What is wrong with a fleet file, given its scenario."""

from collections import Counter
from collections.abc import Iterator

from fleetplan.catalog import PRECISION_NAMES
from fleetplan.catalog.profile import Setting
from fleetplan.errors import suggest
from fleetplan.inputs.refusal import Finding, KeyPath, quote
from fleetplan.inputs.text import known_name
from fleetplan.plans.fleet import Layout
from fleetplan.plans.fleet_file import SHARE_ROUNDING, FleetFile, WrittenPool
from fleetplan.plans.words import counted
from fleetplan.scenario import Scenario
from fleetplan.scenario.checks.engine import missing_settings, unusable_policy
from fleetplan.scenario.checks.speculation import drafting_findings
from fleetplan.scenario.splits import ranks_fault


def fleet_findings(fleet: FleetFile, scenario: Scenario) -> list[Finding]:
    return list(_unknown_names(fleet, scenario)) or [
        *_pool_findings(fleet, scenario),
        *_share_findings(fleet),
        *_placement_findings(fleet, scenario),
    ]


def _unknown_names(fleet: FleetFile, scenario: Scenario) -> Iterator[Finding]:
    types = [node_type.name for node_type in scenario.node_types]
    bands = [band.name for band in scenario.bands]
    precisions = [*(precision.name for precision in scenario.precisions), *PRECISION_NAMES]
    pools = [pool.name or "" for pool in fleet.pools]
    places: list[tuple[KeyPath, str, list[str]]] = []
    places += [(("nodes", name), name, types) for name in fleet.nodes or {}]
    for n, pool in enumerate(fleet.pools):
        places.append((("pools", n, "node_type"), pool.node_type, types))
        places.append(
            (("pools", n, "precision"), known_name(pool.precision, precisions), precisions)
        )
        places += [(("pools", n, "bands"), band, bands) for band in pool.bands]
        places += [(("pools", n, "input_ranges"), b, [*pool.bands]) for b in pool.input_ranges]
        if pools[n] in pools[:n]:
            yield ("pools", n, "name"), f"{quote(pools[n])} is named twice", "rename one"
    for n, layout in enumerate(fleet.placement or ()):
        places.append((("placement", n, "node_type"), layout.node_type, types))
        places += [(("placement", n, "replicas"), name, pools) for name in layout.replicas]
    for keys, name, known in places:
        if name not in known:
            yield keys, f"{quote(name)} is unknown", suggest(name, known)


def _pool_findings(fleet: FleetFile, scenario: Scenario) -> Iterator[Finding]:
    types = {node_type.name: node_type for node_type in scenario.node_types}
    models = {band.name: scenario.model_of(band).name for band in scenario.bands}
    hybrids = {band.name for band in scenario.bands if scenario.model_of(band).recurrent}
    for n, pool in enumerate(fleet.pools):
        node = types[pool.node_type]
        for fault in pool.parallelism.faults(node.gpus, node.fabric):
            yield ("pools", n, "tp"), fault, "change tp, pp or ep"
        served = (band for band in scenario.bands if band.name in pool.bands)
        for fault in filter(None, (ranks_fault(pool.parallelism, band) for band in served)):
            yield ("pools", n, "ep"), fault, "set ep to tp, or leave it out"
        if len({models[band] for band in pool.bands}) > 1:
            yield (
                ("pools", n, "bands"),
                "these use different models",
                "give each model its own pool",
            )
        args = pool.engine_args
        if (args.max_num_seqs or 0) > (args.max_num_batched_tokens or args.max_num_seqs or 0):
            message = "max_num_seqs is above max_num_batched_tokens, which the engine refuses"
            yield ("pools", n, "engine_args"), message, "lower max_num_seqs"
        if args.enable_prefix_caching and hybrids.intersection(pool.bands):
            message = "prefix caching with recurrent state is not modelled"
            yield ("pools", n, "engine_args", "enable_prefix_caching"), message, "set it to false"
        for band in (band for band, (low, high) in pool.input_ranges.items() if low > high):
            yield ("pools", n, "input_ranges", band), "ends before it starts", "swap the two"
        if args.num_speculative_tokens:
            yield from _draft_findings(
                scenario, ("pools", n, "engine_args", "num_speculative_tokens")
            )
        yield from missing_settings(scenario.engine, _settings_asked(pool, ("pools", n)))
        yield from unusable_policy(scenario, pool.routing_policy, ("pools", n, "routing_policy"))


def _draft_findings(scenario: Scenario, keys: KeyPath) -> Iterator[Finding]:
    speculative = scenario.engine.speculative
    if not speculative or not speculative.measured_draft_tokens:
        message = "needs a method and an acceptance length"
        yield keys, message, "give the scenario engine.speculative, with these draft_tokens"
        return
    for place, message, fix in drafting_findings(scenario, speculative):
        yield keys, f"in the scenario, {'.'.join(map(str, place))}: {message}", fix


def _settings_asked(pool: WrittenPool, keys: KeyPath) -> list[tuple[KeyPath, Setting]]:
    args, inside = pool.engine_args, (*keys, "engine_args")
    asked: list[tuple[object, KeyPath, Setting]] = [
        (pool.pp > 1, (*keys, "pp"), "pipeline_stages"),
        (args.scheduling_policy == "priority", inside, "priority_scheduling"),
        (args.long_prefill_token_threshold, inside, "long_prefill_token_threshold"),
    ]
    return [(place, setting) for is_set, place, setting in asked if is_set]


def _share_findings(fleet: FleetFile) -> Iterator[Finding]:
    stated: Counter[tuple[str, object]] = Counter()
    for n, pool in enumerate(fleet.pools):
        for band, share in pool.bands.items():
            stated.update({(part := (band, pool.input_ranges.get(band))): share or 0})
            if stated[part] > 1 + 2 * SHARE_ROUNDING:
                message = f"the shares of {band} come to {stated[part]:.0%}"
                yield ("pools", n, "bands"), message, "make them sum to 1"


def _placement_findings(fleet: FleetFile, scenario: Scenario) -> Iterator[Finding]:
    if fleet.placement is None:
        return
    gpus = {node_type.name: node_type.gpus for node_type in scenario.node_types}
    pools = {pool.name: pool for pool in fleet.pools}
    for n, layout in enumerate(fleet.placement):
        held = [(pools[name], count) for name, count in layout.replicas.items() if count]
        yield from _layout_findings(layout, held, gpus[layout.node_type], ("placement", n))
        for pool in (pool for pool, _ in held if pool.node_type != layout.node_type):
            yield ("placement", n), f"{pool.name} runs on {pool.node_type}", "move it there"
        if layout.zone >= scenario.resilience.zones > 1:
            yield ("placement", n, "zone"), "is beyond resilience.zones", "count zones from 0"
    for n, pool in enumerate(fleet.pools):
        placed = sum(layout.replicas_of(pool.name or "") for layout in fleet.placement)
        if placed != pool.replicas:
            message = f"is {pool.replicas}, and the placement holds {placed}"
            yield ("pools", n, "replicas"), message, "make them agree, or leave the placement out"
    for name in gpus if fleet.nodes is not None else ():
        placed = sum(layout.count for layout in fleet.placement if layout.node_type == name)
        if placed > (stated := (fleet.nodes or {}).get(name, 0)):
            message = f"has {stated} of {name}, and the placement uses {placed}"
            yield ("nodes",), message, "make them agree, or leave one out"


def _layout_findings(
    layout: Layout, held: list[tuple[WrittenPool, int]], node_gpus: int, keys: KeyPath
) -> Iterator[Finding]:
    nodes = max((pool.parallelism.nodes(node_gpus) for pool, _ in held), default=1)
    used = sum(pool.replica_gpus * count for pool, count in held)
    if layout.nodes_per_replica != nodes:
        message = f"a replica here takes {counted(nodes, 'node')}"
        yield keys, message, f"write nodes_per_replica: {nodes}, and count every node"
    elif used > nodes * node_gpus:
        has = "the node has" if nodes == 1 else f"{nodes} nodes have"
        message = f"these replicas take {used} GPUs, and {has} {nodes * node_gpus}"
        yield keys, message, "spread them over more nodes"
    elif layout.count % nodes:
        message = f"{layout.count} nodes do not make whole replicas of {nodes}"
        yield (*keys, "count"), message, f"write a multiple of {nodes}"
