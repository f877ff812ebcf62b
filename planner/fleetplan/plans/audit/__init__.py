"""An independent check of a plan, from its scenario, orders and placement alone.

It shares no code with the search or the solvers, on purpose: what it repeats, it repeats plainly.
"""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import combinations, combinations_with_replacement

from fleetplan.catalog import Precision
from fleetplan.plans.audit.levels import audit_levels
from fleetplan.plans.audit.money import audit_money
from fleetplan.plans.fleet import ANY_LENGTH, Layout, Pool
from fleetplan.plans.plan import Plan, PlannedPeriod
from fleetplan.scenario import Band, NodeType, Resilience, Scenario
from fleetplan.scenario.quality import is_good_enough

SHARE_TOLERANCE = 1e-6
USERS_TOLERANCE = 0.1  # A check rounds them to a tenth.


def audit(plan: Plan) -> list[str]:
    """Everything that is wrong with the plan. The list is empty for a sound one."""
    faults = [
        f"{period.period}: {fault}"
        for period in plan.by_level
        for check in (_placement, _shares, _policies, _drafts, _users, _failure_cover)
        for fault in check(plan.scenario, period)
    ]
    return [*faults, *_precisions(plan), *audit_levels(plan), *audit_money(plan)]


def _placement(scenario: Scenario, period: PlannedPeriod) -> Iterator[str]:
    pools = {pool.name: pool for pool in period.pools}
    types = {node_type.name: node_type for node_type in scenario.node_types}
    nodes: Counter[str] = Counter()
    placed: Counter[str] = Counter()
    for layout in period.placement:
        nodes[layout.node_type] += layout.count
        held = [(pools[name], count) for name, count in layout.replicas.items() if name in pools]
        sets = layout.count // layout.nodes_per_replica
        placed.update({name: count * sets for name, count in layout.replicas.items()})
        yield from _room(layout, held, types.get(layout.node_type))
        if held and layout.zone >= scenario.resilience.zones > 1:
            yield f"a {layout.node_type} node stands in zone {layout.zone}, which does not exist"
        if any(pool.node_type != layout.node_type for pool, _ in held):
            yield f"a {layout.node_type} node holds a replica of another node type"
    if nodes != Counter(period.nodes):
        yield f"the placement has {dict(nodes)} nodes, and the plan pays for {period.nodes}"
    if placed != Counter({name: pool.replicas for name, pool in pools.items()}):
        yield f"the placement has {dict(placed)} replicas, which is not what the pools have"


def _room(layout: Layout, held: list[tuple[Pool, int]], node: NodeType | None) -> Iterator[str]:
    nodes, node_gpus = layout.nodes_per_replica, node.gpus if node else 0
    used = [max(pool.tp, pool.ep) * pool.pp for pool, count in held for _ in range(count)]
    if sum(used) > nodes * node_gpus:
        yield f"a {layout.node_type} node holds more replicas than it has GPUs for"
    if nodes > 1 and (used != [nodes * node_gpus] or layout.count % nodes):
        yield f"{layout.node_type} nodes are in sets of {nodes} that one replica does not fill"
    if nodes > 1 and not (node and node.fabric):
        yield f"a replica spans {layout.node_type} nodes, which have no fabric"
    for pool, _ in held:
        if pool.tp > node_gpus:
            yield f"the TP of {pool.name} crosses a node"
        if pool.nodes_per_replica != nodes:
            yield f"{pool.name} has {nodes} node(s) a replica, and says {pool.nodes_per_replica}"


def _shares(scenario: Scenario, period: PlannedPeriod) -> Iterator[str]:
    for band in (band for band in scenario.bands if period.demand_rps.get(band.name)):
        parts = [
            (*pool.input_ranges.get(band.name, (1, math.inf)), pool.bands.get(band.name, 0))
            for pool in period.pools
        ]
        edges = {1} | {most + 1 for _, most, _ in parts if most < ANY_LENGTH}
        for tokens in edges:
            share = sum(share for least, most, share in parts if least <= tokens <= most)
            if abs(share - 1) > SHARE_TOLERANCE:
                yield f"the pools serve {share:.2%} of {band.name}"
        for pool in (pool for pool in period.pools if band.name in pool.bands):
            checks = [
                check
                for check in period.checks
                if (check.pool, check.band) == (pool.name, band.name)
            ]
            if not checks or not all(check.passed for check in checks):
                yield f"{band.name} has not passed a replay in {pool.name}"


def _policies(scenario: Scenario, period: PlannedPeriod) -> Iterator[str]:
    asked = scenario.routing.policy
    for pool in period.pools:
        policy = pool.routing_policy
        if policy != asked and (asked != "auto" or policy == "least-loaded"):
            yield f"{pool.name} is routed by {policy}, which routing.policy: {asked} does not allow"


def _drafts(scenario: Scenario, period: PlannedPeriod) -> Iterator[str]:
    speculative = scenario.engine.speculative
    for pool in period.pools:
        args = pool.engine_args
        drafts = args.num_speculative_tokens or 0
        if drafts not in (speculative.draft_tokens if speculative else (0,)):
            yield f"{pool.name} has a draft length of {drafts}, which the scenario does not allow"
        if drafts and (args.max_num_seqs or 0) * (1 + drafts) > (args.max_num_batched_tokens or 0):
            yield f"the token budget of {pool.name} does not hold its sequences' drafts"


def _users(scenario: Scenario, period: PlannedPeriod) -> Iterator[str]:
    """A slow pool is sent less, so its latencies alone prove nothing."""
    for pool in period.pools:
        for band in pool.bands.keys() & period.demand_users.keys():
            checks = [
                check for check in period.checks if (check.pool, check.band) == (pool.name, band)
            ]
            users = period.demand_users[band] * pool.bands[band] * (1 + scenario.headroom.demand)
            replayed = [check.users for check in checks if check.users]
            if not replayed and not pool.stated:
                yield f"the throughput of {band}'s users was not judged in {pool.name}"
            if any(got.users < users - USERS_TOLERANCE for got in replayed):
                yield f"{pool.name} was replayed with fewer than its {users:,.0f} users of {band}"


def _failure_cover(scenario: Scenario, period: PlannedPeriod) -> Iterator[str]:
    resilience = scenario.resilience
    for pool in period.pools:
        replayed = min(
            (
                check.activity.replicas
                for check in period.checks
                if check.pool == pool.name and check.activity
            ),
            default=math.inf,
        )
        if (left := min(_survivors(pool, period, resilience))) < replayed:
            yield f"a failure leaves {pool.name} {left} replicas, fewer than were replayed"
        idle = sum(
            layout.count
            for layout in period.placement
            if layout.node_type == pool.node_type and not layout.replicas
        )
        if resilience.spare == "cold" and idle < resilience.count:
            yield f"{pool.name} has {idle} cold spare(s) of its node type"


def _survivors(pool: Pool, period: PlannedPeriod, resilience: Resilience) -> Iterator[int]:
    """The replicas left after each set of losses. A zone's nodes with as many of them are alike.

    A replica of several nodes counts as one node, since it is lost with the first of them.
    """
    losing = resilience.lose if resilience.spare == "hot" else "none"
    lost_gpus, lost_nodes, lost_zones = (
        resilience.count if losing == unit else 0 for unit in ("gpu", "node", "zone")
    )
    for dark in combinations(range(resilience.zones), lost_zones):
        nodes: Counter[int] = Counter()
        for layout in period.placement:
            if layout.zone not in dark and layout.replicas.get(pool.name):
                nodes[layout.replicas[pool.name]] += layout.count // layout.nodes_per_replica
        standing = sum(replicas * count for replicas, count in nodes.items())
        down = min(lost_nodes + resilience.upgrade_nodes, nodes.total())
        for losses in combinations_with_replacement(nodes, down):
            if Counter(losses) <= nodes:
                yield standing - sum(losses) - lost_gpus


def _precisions(plan: Plan) -> Iterator[str]:
    scenario, free = plan.scenario, set()
    offered = {precision.name: precision for precision in scenario.precisions}
    for band in scenario.bands:
        used = {
            pool.precision
            for period in plan.by_level
            for pool in period.pools
            if band.name in pool.bands
        }
        free |= set() if band.precisions else used
        if len(used) > 1:
            yield f"{band.name} changes precision"
        for name in used:
            if name not in (band.precisions or offered) or not _has_the_quality(
                plan, band, offered[name]
            ):
                yield f"{band.name} does not allow {name}"
    if len(free) > 1 and not scenario.mix_precisions:
        yield "the fleet mixes precisions"


def _has_the_quality(plan: Plan, band: Band, precision: Precision) -> bool:
    """Under 1.0.0 a floor was set against the quality as written, and had no default."""
    if plan.is_of_first_release:
        return (precision.quality or 0) >= (band.min_quality or 0)
    return is_good_enough(band, precision)
