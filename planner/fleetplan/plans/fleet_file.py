"""A fleet written by hand, or copied from a plan: read, and checked against a scenario."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from fleetplan.catalog import PRECISION_NAMES
from fleetplan.catalog.precision import known_precision
from fleetplan.catalog.profile import Setting
from fleetplan.errors import suggest
from fleetplan.inputs.documents import read_document
from fleetplan.inputs.quantities import Count, Name, Share
from fleetplan.inputs.refusal import Finding, KeyPath, quote, raise_problems
from fleetplan.inputs.section import Section
from fleetplan.inputs.text import known_name
from fleetplan.plans.by_level import pools_of
from fleetplan.plans.fleet import Layout, Pool, PoolSpec, pool_identity
from fleetplan.plans.plan import PlannedPeriod
from fleetplan.plans.plan_file import is_plan, period_number, plan_of, require_fleet
from fleetplan.plans.pool_names import pool_stem
from fleetplan.plans.words import counted
from fleetplan.scenario import Scenario, first_quarter, period_index
from fleetplan.scenario.checks.engine import missing_settings, unusable_policy
from fleetplan.scenario.checks.speculation import drafting_findings
from fleetplan.scenario.splits import ranks_fault

T = TypeVar("T")

SHARE_ROUNDING = 0.011  # thirds may be written 0.33 or 0.34


def _accept_names(given: object) -> object:
    names = [given] if isinstance(given, str) else given
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return dict.fromkeys(names)
    return given


def _without(given: Any, derived: set[str]) -> Any:
    """What a plan works out is ignored, so that one of its periods is a fleet file."""
    return (
        {k: v for k, v in given.items() if k not in derived} if isinstance(given, dict) else given
    )


class WrittenPool(PoolSpec):
    name: Name | None = None  # type: ignore[assignment]
    bands: Annotated[  # type: ignore[assignment]
        dict[Name, Share | None], BeforeValidator(_accept_names), Field(min_length=1)
    ]
    """Shares by band, or only the bands' names."""

    @model_validator(mode="before")
    @classmethod
    def _ignore_results(cls, given: Any) -> Any:
        return _without(given, set(Pool.model_fields) - set(cls.model_fields))


class FleetFile(Section):
    format: Literal["fleetplan.fleet/1"] = "fleetplan.fleet/1"
    period: Name | None = None
    """The quarter whose demand it is for."""
    pools: tuple[WrittenPool, ...]
    nodes: dict[Name, Count] | None = None
    placement: tuple[Layout, ...] | None = None

    @model_validator(mode="before")
    @classmethod
    def _ignore_results(cls, given: Any) -> Any:
        return _without(given, set(PlannedPeriod.model_fields) - set(cls.model_fields))


def fleet_of(period: PlannedPeriod) -> FleetFile:
    return FleetFile.model_validate(period.model_dump(exclude={"checks"}))


class LoadedFleets(NamedTuple):
    by_level: list[FleetFile]
    """A fleet file has one, for the whole day."""
    planned: PlannedPeriod | None


def load_fleets(path: Path, scenario: Scenario, period: str | None = None) -> LoadedFleets:
    """From a plan, the period asked for if it has it, and otherwise its first."""
    document, planned = read_document(path), None
    if is_plan(document):
        require_fleet(plan := plan_of(document))
        names = [each.period for each in plan.periods]
        planned = plan.periods[period_number(names, period if period in names else None)]
    written = map(fleet_of, planned.by_level) if planned else [document.validate(FleetFile)]
    fleets = [_spelled_as_in(scenario, own) for own in written]
    for fleet in fleets:
        raise_problems(document.problem(*finding) for finding in fleet_findings(fleet, scenario))
    return LoadedFleets(fleets, planned)


def running_pools(scenario: Scenario) -> frozenset[object]:
    """Those of the scenario's `current_fleet`."""
    if scenario.current_fleet is None:
        return frozenset()
    document = read_document(Path(scenario.current_fleet))
    if is_plan(document):
        plan, first = plan_of(document), first_quarter(scenario)
        passed = period_index(plan.scenario, first) if first and first_quarter(plan.scenario) else 0
        earlier = plan.periods[: max(passed, 1)]
        pools: Sequence[PoolSpec] = pools_of(earlier[-1:])
    else:
        pools = _spelled_as_in(scenario, document.validate(FleetFile)).pools
    return frozenset(pool_identity(p.node_type, p.precision, p.parallelism, p.bands) for p in pools)


def _spelled_as_in(scenario: Scenario, fleet: FleetFile) -> FleetFile:
    """Names in another letter case are the scenario's, and every pool gets a name."""
    types, bands, precisions = (
        [each.name for each in own]
        for own in (scenario.node_types, scenario.bands, scenario.precisions)
    )
    pools = []
    for number, pool in enumerate(fleet.pools, 1):
        shares = _respelled(pool.bands, bands)
        update = {
            "name": pool.name or f"{pool_stem(shares)}-{number}",
            "node_type": known_name(pool.node_type, types),
            "precision": known_precision(pool.precision, precisions),
            "bands": shares,
            "input_ranges": _respelled(pool.input_ranges, bands),
        }
        pools.append(pool.model_copy(update=update))
    nodes = fleet.nodes and _respelled(fleet.nodes, types)
    placement = fleet.placement and tuple(
        layout.model_copy(
            update={
                "node_type": known_name(layout.node_type, types),
                "replicas": _respelled(layout.replicas, [str(pool.name) for pool in pools]),
            }
        )
        for layout in fleet.placement
    )
    return fleet.model_copy(update={"pools": tuple(pools), "nodes": nodes, "placement": placement})


def _respelled(by_name: dict[str, T], names: list[str]) -> dict[str, T]:
    """Two spellings of one name stay apart, to be refused, where merging would lose a figure."""
    respelled = {known_name(name, names): value for name, value in by_name.items()}
    return respelled if len(respelled) == len(by_name) else by_name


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
    models = {band.name: (band.model or scenario.model).name for band in scenario.bands}
    hybrids = {band.name for band in scenario.bands if (band.model or scenario.model).recurrent}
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
