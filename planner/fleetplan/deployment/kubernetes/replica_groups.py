"""The replicas that make one Deployment or LeaderWorkerSet: a pool's, on one layout's nodes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from fleetplan.deployment.kubernetes.objects import GROUP_LABEL, LAYOUT_LABEL, POOL_LABEL
from fleetplan.deployment.node_groups import NodeGroup
from fleetplan.deployment.rollout import Rollout
from fleetplan.plans.fleet import Layout, Pool


@dataclass(frozen=True)
class ReplicaGroup:
    pool: Pool
    slug: str
    label: str
    node_group: NodeGroup
    on_each_node: int
    pinned_gpus: tuple[int, ...] = ()
    """If there are any, the group is one replica on each node, on these GPUs."""
    above: int = 0
    """The pool's replicas on each node that belong to groups which run at more levels."""
    levels: tuple[int, ...] = (0,)
    """The levels at which it has all its replicas. At the others it has none."""

    @property
    def is_wide(self) -> bool:
        return self.pool.nodes_per_replica > 1

    @property
    def name(self) -> str:
        if self.is_wide:  # Its StatefulSets' names begin with this, and may have only 52 letters.
            return f"{self.slug}---{self.label.rpartition('-')[2]}"
        first = self.pinned_gpus[0] if self.pinned_gpus else self.above
        slot = f"-{first}" if first or self.pinned_gpus else ""
        return f"{self.slug}--{self.label}{slot}"

    @property
    def layout(self) -> Layout:
        return self.node_group.fullest

    @property
    def is_scheduled(self) -> bool:
        return len(self.levels) < len(self.node_group.by_level)

    @property
    def replicas(self) -> int:
        return self.on_each_node * self.layout.node_sets

    @property
    def selector(self) -> dict[str, str]:
        return {POOL_LABEL: self.slug, LAYOUT_LABEL: self.label, GROUP_LABEL: self.name}


def replica_groups(rollout: Rollout) -> Iterator[ReplicaGroup]:
    for label, layout in rollout.layouts.items():
        pools = [pool for pool in rollout.period.pools if pool.name in layout.replicas]
        if _could_break_a_pair(rollout, pools):
            yield from _pinned(rollout, pools, label)
        else:
            yield from (group for pool in pools for group in _tiers(rollout, pool, label))


def gpus_per_node(pool: Pool) -> int:
    """The GPUs that one replica takes on each of its nodes."""
    return pool.replica_gpus // pool.nodes_per_replica


def _could_break_a_pair(rollout: Rollout, pools: list[Pool]) -> bool:
    """NVIDIA's device plugin gives two GPUs as a bridged pair if it can, but one from any pair."""
    needs_a_pair = any(pool.tp == 2 and rollout.link(pool) == "nvlink-pairs" for pool in pools)
    return needs_a_pair and any(gpus_per_node(pool) % 2 for pool in pools)


def _tiers(rollout: Rollout, pool: Pool, label: str) -> Iterator[ReplicaGroup]:
    """A group for each step in its replicas on a node, since the cap on a pod cannot change."""
    node_group, slug = rollout.node_groups[label], rollout.pool_slugs[pool.name]
    counts = [layout.replicas.get(pool.name, 0) for layout in node_group.by_level]
    for low, high in pairwise(sorted({0, *counts})):
        levels = tuple(level for level, count in enumerate(counts) if count >= high)
        yield ReplicaGroup(pool, slug, label, node_group, high - low, above=low, levels=levels)


def _pinned(rollout: Rollout, pools: list[Pool], label: str) -> Iterator[ReplicaGroup]:
    """A group for each replica on a node, on fixed GPUs.

    Where a node has room for each pool's most at once, no replica changes its GPUs by level.
    """
    node_group, levels = rollout.node_groups[label], defaultdict(list)
    most = node_group.fullest.replicas
    has_room = (
        sum(most[p.name] * gpus_per_node(p) for p in pools) <= rollout.node_type(pools[0]).gpus
    )
    for level, layout in enumerate(node_group.by_level):
        for place in _places(pools, layout.replicas, most if has_room else layout.replicas):
            levels[place].append(level)
    for (name, gpus), runs_at in levels.items():
        slug = rollout.pool_slugs[name]
        yield ReplicaGroup(
            rollout.pools[name], slug, label, node_group, 1, gpus, levels=tuple(runs_at)
        )


def _places(
    pools: list[Pool], held: dict[str, int], room: dict[str, int]
) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Each replica's pool and GPUs.

    Bridges join GPUs 0 and 1, 2 and 3, and so on, so replicas of an even size go first.
    """
    first = 0
    for pool in sorted(pools, key=lambda pool: (gpus_per_node(pool) % 2, pool.name)):
        for number in range(room.get(pool.name, 0)):
            if number < held.get(pool.name, 0):
                yield pool.name, tuple(range(first, first + gpus_per_node(pool)))
            first += gpus_per_node(pool)
