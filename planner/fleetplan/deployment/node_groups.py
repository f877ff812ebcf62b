"""Which node holds what at each level. A plan lays out each level alone, and names no node."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from fleetplan.plans.fleet import Layout
from fleetplan.plans.plan import Level, PlannedPeriod
from fleetplan.scenario import NodeType, Scenario
from fleetplan.scenario.levels import level_changes

Held = dict[str, int]  # replicas on one node, by pool

# A GPU that one pool must give up before another can start is worse than many that only switch.
SWAP_WEIGHT = 100


@dataclass(frozen=True)
class NodeGroup:
    """Nodes that hold the same replicas as each other at every level, and so share a label."""

    by_level: tuple[Layout, ...]
    """These differ only in their replicas."""
    is_hourly: bool = False

    @property
    def count(self) -> int:
        return self.by_level[0].count

    @property
    def states(self) -> list[tuple[Layout, list[int]]]:
        """Each of its distinct layouts, with the levels that have it."""
        numbers: dict[int, list[int]] = {}
        for number, layout in enumerate(self.by_level):
            numbers.setdefault(self.by_level.index(layout), []).append(number)
        return [(self.by_level[first], levels) for first, levels in numbers.items()]

    def with_more(self, nodes: int) -> "NodeGroup":
        grown = (
            layout.model_copy(update={"count": layout.count + nodes}) for layout in self.by_level
        )
        return replace(self, by_level=tuple(grown))

    @property
    def fullest(self) -> Layout:
        """A layout with the most that it ever holds of each pool, which may not fit at once."""
        most: Counter[str] = Counter()
        for layout in self.by_level:
            most |= Counter(layout.replicas)
        return self.by_level[0].model_copy(update={"replicas": dict(most)})


class _Kind(NamedTuple):
    """What a node cannot change during the day. Nodes that share a replica count as one."""

    zone: int
    nodes_per_replica: int

    @classmethod
    def of(cls, layout: Layout) -> "_Kind":
        return cls(layout.zone, layout.nodes_per_replica)


@dataclass(frozen=True)
class _Nodes:
    count: int
    is_hourly: bool
    held: dict[int, Held]
    """What they hold at each of the levels that have been matched so far."""


def node_groups_of(scenario: Scenario, period: PlannedPeriod) -> Iterator[NodeGroup]:
    """The groups of the nodes that hold a replica at some level."""
    if not (levels := period.levels):
        for layout in filter(_is_used, period.placement):
            yield NodeGroup((layout.model_copy(update={"replicas": _held(layout)}),))
        return
    for node_type in scenario.node_types:
        used = [
            [
                layout
                for layout in level.placement
                if layout.node_type == node_type.name and _is_used(layout)
            ]
            for level in levels
        ]
        base = _base_by_kind(levels, used, _working_base(scenario, levels[0], node_type))
        for kind in sorted({_Kind.of(layout) for layouts in used for layout in layouts}):
            wanted = [
                [layout for layout in layouts if _Kind.of(layout) == kind] for layouts in used
            ]
            room = node_type.gpus * kind.nodes_per_replica
            for nodes in _matched(levels, wanted, base[kind], room):
                count = nodes.count * kind.nodes_per_replica
                empty = Layout(node_type=node_type.name, count=count, replicas={}, **kind._asdict())
                held = (nodes.held.get(number, {}) for number in range(len(levels)))
                layouts = (empty.model_copy(update={"replicas": replicas}) for replicas in held)
                yield NodeGroup(tuple(layouts), nodes.is_hourly)


def _held(layout: Layout) -> Held:
    return {name: count for name, count in layout.replicas.items() if count}


def _is_used(layout: Layout) -> bool:
    return bool(layout.count) and any(layout.replicas.values())


def _working_base(scenario: Scenario, level: Level, node_type: NodeType) -> int:
    """The nodes that are paid for all day, less the cold spares."""
    spares = scenario.resilience.count if scenario.resilience.spare == "cold" else 0
    base = level.nodes.get(node_type.name, 0) - level.hourly_nodes.get(node_type.name, 0)
    return max(base - spares, 0)


def _base_by_kind(levels: Sequence[Level], used: list[list[Layout]], nodes: int) -> Counter[_Kind]:
    """The base, in sets of nodes. It stands where it is needed for the most hours."""
    hours: Counter[tuple[_Kind, int]] = Counter()
    for level, layouts in zip(levels, used, strict=True):
        kinds = Counter(_Kind.of(layout) for layout in layouts for _ in range(layout.node_sets))
        for kind, count in kinds.items():
            hours.update({(kind, number): len(level.hours) for number in range(count)})
    base: Counter[_Kind] = Counter()
    for (kind, _), _ in hours.most_common():
        if kind.nodes_per_replica <= nodes:
            base[kind] += 1
            nodes -= kind.nodes_per_replica
    return base


def _matched(
    levels: Sequence[Level], wanted: list[list[Layout]], base: int, room_gpus: int
) -> list[_Nodes]:
    """Match each level's layouts to nodes, as a transportation problem.

    It goes from the smallest level up, so that a level uses every hourly node of a smaller one.
    """
    counts = [sum(layout.node_sets for layout in layouts) for layouts in wanted]
    gpus = {pool.name: pool.replica_gpus for level in levels for pool in level.pools}
    changes = Counter(map(frozenset, level_changes([level.hours for level in levels]).values()))

    def cost(nodes: _Nodes, number: int, held: Held) -> float:
        return sum(
            (1 + changes[frozenset((other, number))])
            * _cost_of_change(earlier, held, gpus, room_gpus)
            for other, earlier in nodes.held.items()
        )

    found = [_Nodes(base, False, {})] if base else []
    for number in sorted(range(len(levels)), key=counts.__getitem__):
        places = [(layout.node_sets, _held(layout)) for layout in wanted[number]]
        lacking = counts[number] - sum(nodes.count for nodes in found)
        if lacking > 0:
            found.append(_Nodes(lacking, True, {}))
        elif lacking < 0:
            places.append((-lacking, {}))
        costs = [[cost(nodes, number, held) for _, held in places] for nodes in found]
        flows = _transport([nodes.count for nodes in found], [count for count, _ in places], costs)
        found = [
            replace(found[row], count=count, held=found[row].held | {number: places[column][1]})
            for row, column, count in flows
        ]
    return found


def _cost_of_change(first: Held, second: Held, gpus: dict[str, int], room_gpus: int) -> int:
    """The GPUs that start or stop between two layouts of a node, and those that swap pools."""

    def gpus_for(held: Counter[str]) -> int:
        return sum(gpus[name] * count for name, count in held.items())

    either, both = Counter(first) | Counter(second), Counter(first) & Counter(second)
    return SWAP_WEIGHT * max(gpus_for(either) - room_gpus, 0) + gpus_for(either - both)


def _transport(
    supplies: list[int], demands: list[int], costs: list[list[float]]
) -> list[tuple[int, int, int]]:
    """The cheapest flows from rows to columns. The simplex method's are whole, and few."""
    if not supplies:
        return []
    rows, columns = len(supplies), len(demands)
    sums = [np.kron(np.eye(rows), np.ones(columns)), np.kron(np.ones(rows), np.eye(columns))]
    best = linprog(
        np.ravel(costs), A_eq=np.vstack(sums), b_eq=supplies + demands, method="highs-ds"
    )
    flows = np.rint(best.x).reshape(rows, columns)
    return [(int(row), int(column), int(flows[row, column])) for row, column in np.argwhere(flows)]
