"""The fleet problem as a mixed-integer program.

Nodes are counted by shape, a way of cutting one into slots of the replicas' sizes, so the model
does not grow with the fleet. Nothing is lost by it: a pool's replicas can always be dealt evenly
over the nodes of one shape. A replica that is wider than a node has a shape of several nodes with
one slot, so each node that is lost takes one such replica.
"""

import math
from dataclasses import dataclass

from fleetplan_solvers.fleet import FleetProblem, NodeKind, PoolOption
from fleetplan_solvers.linear import Expression, count_variable, new_model, total


@dataclass(frozen=True)
class Shape:
    node_kind: str
    zone: int
    slots: tuple[int, ...]  # the GPUs in each
    nodes: int = 1


@dataclass(frozen=True)
class PoolVariables:
    option: PoolOption
    in_span: list[Expression]  # 1 for the span that its live replicas are in
    above_least: list[Expression]  # live replicas beyond that span's least
    densest: dict[int, Expression]  # 1 for the most replicas that it has on any one node
    largest_zone: Expression  # the most replicas that it has in any one zone
    placed: dict[Shape, Expression]  # its replicas on the nodes of each shape

    @property
    def runs(self) -> Expression:
        return total(self.in_span)

    @property
    def replicas(self) -> Expression:
        return total(self.placed.values())

    @property
    def alive(self) -> Expression:
        spans = zip(self.option.spans, self.in_span, self.above_least, strict=True)
        return total(span.least * chosen + above for span, chosen, above in spans)

    @property
    def share(self) -> Expression:
        spans = zip(self.option.spans, self.in_span, self.above_least, strict=True)
        return total(
            min(span.share_at_least, 1) * chosen + span.share_per_replica * above
            for span, chosen, above in spans
        )


class Formulation:
    def __init__(self, problem: FleetProblem) -> None:
        self.problem = problem
        self.model = new_model("fleet")
        self.copies = {
            shape: count_variable(self.model, f"nodes_t{number}_z{shape.zone}_{_label(shape)}")
            for number, kind in enumerate(problem.node_kinds)
            for shape in self._shapes(kind)
        }
        self.in_use = {
            kind.name: count_variable(self.model, f"in_use_t{number}", most=1)
            for number, kind in enumerate(problem.node_kinds)
        }
        self.is_formed = {
            group: count_variable(self.model, f"group{number}", most=1)
            for number, group in enumerate(problem.groups)
        }
        self.pools = [self._pool(f"p{n}", option) for n, option in enumerate(problem.options)]
        self.minimise_cost()
        self.serve_every_demand()
        self.fill_slots()
        self.keep_budget()
        for pool in self.pools:
            self.size_pool(pool)
            self.survive_losses(pool)
            self.spread_over_nodes(pool)
            self.spread_over_zones(pool)
        for kind in problem.node_kinds:
            self.limit_nodes(kind)
            self.order_zones(kind)
            self.leave_nodes_to_lose(kind)

    def minimise_cost(self) -> None:
        """Nodes times their prices, and whatever breaks ties."""
        problem = self.problem
        cost = total(kind.price * self._paid_nodes(kind) for kind in problem.node_kinds) + total(
            problem.price_per_gpu_used * pool.option.gpus_per_replica * pool.replicas
            + pool.option.price * pool.runs
            for pool in self.pools
        )
        self.model.setObjective(cost)
        if problem.max_objective is not None:
            self.model += cost <= problem.max_objective

    def serve_every_demand(self) -> None:
        """Each demand is in one group. Only those groups run pools, whose shares reach 1."""
        for demand in self.problem.demands:
            self.model += (
                total(formed for group, formed in self.is_formed.items() if demand in group) == 1
            )
        for group, is_formed in self.is_formed.items():
            pools = [pool for pool in self.pools if pool.option.demands == group]
            self.model += total(pool.share for pool in pools) >= is_formed
            for pool in pools:
                self.model += pool.runs <= is_formed

    def size_pool(self, pool: PoolVariables) -> None:
        """A pool is in one span at most, and only on a kind of node that is in use."""
        self.model += pool.runs <= self.in_use[pool.option.node_kind]
        for span, chosen, above in zip(
            pool.option.spans, pool.in_span, pool.above_least, strict=True
        ):
            if span.most > span.least:
                self.model += above <= (span.most - span.least) * chosen

    def survive_losses(self, pool: PoolVariables) -> None:
        """replicas = alive + nodes lost x most on a node + zones lost x most in a zone + others."""
        cover = self.problem.cover
        self.model += pool.replicas == (
            pool.alive
            + cover.nodes * total(count * chosen for count, chosen in pool.densest.items())
            + cover.zones * pool.largest_zone
            + cover.replicas * pool.runs
        )

    def spread_over_nodes(self, pool: PoolVariables) -> None:
        """Replicas on a shape <= its nodes x the most that the pool has on one node."""
        if not pool.densest:
            return
        self.model += total(pool.densest.values()) == pool.runs
        for count in pool.densest:
            denser = total(
                self._most_replicas(pool.option, more) * chosen
                for more, chosen in pool.densest.items()
                if more > count
            )
            for shape, placed in pool.placed.items():
                if count < shape.slots.count(pool.option.gpus_per_replica):
                    self.model += placed <= count * self.copies[shape] + denser

    def spread_over_zones(self, pool: PoolVariables) -> None:
        """Replicas in a zone <= the most that the pool has in one zone."""
        for zone in range(self.problem.cover.of_zones if self.problem.cover.zones else 0):
            in_zone = total(placed for shape, placed in pool.placed.items() if shape.zone == zone)
            self.model += in_zone <= pool.largest_zone

    def fill_slots(self) -> None:
        """Replicas of one size on a shape <= its copies x its slots of that size."""
        for shape, copies in self.copies.items():
            for size in sorted(set(shape.slots)):
                placed = total(
                    pool.placed.get(shape, 0)
                    for pool in self.pools
                    if pool.option.gpus_per_replica == size
                )
                self.model += placed <= shape.slots.count(size) * copies

    def keep_budget(self) -> None:
        """Nodes times the budget's prices <= the budget."""
        if budget := self.problem.budget:
            kinds = self.problem.node_kinds
            self.model += (
                total(budget.prices[kind.name] * self._paid_nodes(kind) for kind in kinds)
                <= budget.most
            )

    def limit_nodes(self, kind: NodeKind) -> None:
        """Nodes of a kind <= its max_nodes."""
        if kind.max_nodes is not None:
            self.model += self._paid_nodes(kind) <= kind.max_nodes

    def order_zones(self, kind: NodeKind) -> None:
        """Nodes in a zone >= those in the next. Zones are alike, so this only breaks symmetry."""
        for zone in range(1, self.problem.cover.of_zones):
            self.model += self._nodes_in(kind, zone - 1) >= self._nodes_in(kind, zone)

    def leave_nodes_to_lose(self, kind: NodeKind) -> None:
        """Live replicas fit on the nodes that are left. Implied, but it tightens the bound."""
        alive_gpus = total(
            pool.option.gpus_per_replica * pool.alive
            for pool in self.pools
            if pool.option.node_kind == kind.name
        )
        cover = self.problem.cover
        in_lost_zones = total(self._nodes_in(kind, zone) for zone in range(cover.zones))
        lost_nodes = cover.nodes * self.in_use[kind.name] + in_lost_zones
        self.model += alive_gpus <= kind.gpus * (self._working_nodes(kind) - lost_nodes)

    def _nodes_in(self, kind: NodeKind, zone: int) -> Expression:
        shapes = (
            shape for shape in self.copies if (shape.node_kind, shape.zone) == (kind.name, zone)
        )
        return total(shape.nodes * self.copies[shape] for shape in shapes)

    def _working_nodes(self, kind: NodeKind) -> Expression:
        return total(self._nodes_in(kind, zone) for zone in range(self.problem.cover.of_zones))

    def _paid_nodes(self, kind: NodeKind) -> Expression:
        return self._working_nodes(kind) + self.problem.cover.idle_nodes * self.in_use[kind.name]

    def _most_replicas(self, option: PoolOption, densest: int) -> int:
        cover = self.problem.cover
        outside_lost_zones = option.spans[-1].most + cover.nodes * densest + cover.replicas
        return outside_lost_zones * (1 + cover.zones)

    def _shapes(self, kind: NodeKind) -> list[Shape]:
        options = [option for option in self.problem.options if option.node_kind == kind.name]
        sizes = sorted({option.gpus_per_replica for option in options}, reverse=True)
        patterns = _slot_patterns(kind.gpus, [size for size in sizes if size <= kind.gpus])
        wide = [(size,) for size in sizes if size > kind.gpus]
        return [
            Shape(kind.name, zone, slots, math.ceil(sum(slots) / kind.gpus))
            for zone in range(self.problem.cover.of_zones)
            for slots in (*wide, *patterns)
        ]

    def _pool(self, name: str, option: PoolOption) -> PoolVariables:
        model, cover, size = self.model, self.problem.cover, option.gpus_per_replica
        shapes = [s for s in self.copies if s.node_kind == option.node_kind and size in s.slots]
        most_slots = max(shape.slots.count(size) for shape in shapes)
        most_on_a_node = min(most_slots, option.spans[-1].most + cover.replicas)
        return PoolVariables(
            option,
            in_span=[count_variable(model, f"{name}_from{s.least}", most=1) for s in option.spans],
            above_least=[
                count_variable(model, f"{name}_above{s.least}") if s.most > s.least else 0
                for s in option.spans
            ],
            densest={
                count: count_variable(model, f"{name}_densest{count}", most=1)
                for count in range(1, most_on_a_node + 1)
                if cover.nodes
            },
            largest_zone=count_variable(model, f"{name}_largest_zone") if cover.zones else 0,
            placed={s: count_variable(model, f"{name}_on_z{s.zone}_{_label(s)}") for s in shapes},
        )


def _slot_patterns(gpus: int, sizes: list[int]) -> list[tuple[int, ...]]:
    """The ways to cut a node into these sizes, largest first, leaving no room for the smallest."""
    if not sizes:
        return []
    size, *smaller = sizes
    if not smaller:
        return [(size,) * (gpus // size)]
    return [
        (size,) * count + rest
        for count in range(gpus // size + 1)
        for rest in _slot_patterns(gpus - count * size, smaller)
    ]


def _label(shape: Shape) -> str:
    return "_".join(map(str, shape.slots))
