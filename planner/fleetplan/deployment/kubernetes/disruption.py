"""How many replicas a drain or a rollout may take from a pool."""

from collections.abc import Iterator
from itertools import starmap

from fleetplan.deployment.rollout import Rollout
from fleetplan.plans.failures import replicas_alive
from fleetplan.plans.fleet import Pool
from fleetplan_solvers.fleet import Cover


def least_available(rollout: Rollout, pool: Pool) -> int:
    return max(_kept(*own) for own in rollout.levels_of(pool))


def most_unavailable(rollout: Rollout, pool: Pool) -> int:
    """What it can spare at every level."""
    return min(own.replicas - _kept(level, own) for level, own in rollout.levels_of(pool))


def _kept(rollout: Rollout, pool: Pool) -> int:
    """Where the plan has nodes for upgrades, a drain may not use up the cover for a failure."""
    if nodes := rollout.scenario.resilience.upgrade_nodes:
        return replicas_alive(pool.name, rollout.period.placement, Cover(nodes=nodes))
    if rollout.spare_labels:
        return pool.replicas - 1  # They go to a spare one by one.
    return pool.replicas_alive


def disruption_warnings(rollout: Rollout) -> Iterator[str]:
    pools = rollout.period.pools
    if stuck := [p.name for p in pools if any(starmap(_blocks_drains, rollout.levels_of(p)))]:
        yield (
            f"{', '.join(stuck)} cannot spare a node, so a drain waits until another node has its "
            "label; resilience.upgrade_nodes plans for one"
        )
    if bare := [pool.name for pool in pools if _needs_all(rollout, pool)]:
        yield (
            f"the peak needs every replica of {', '.join(bare)}, so restart them off the peak, "
            "with apply.sh --force"
        )


def _needs_all(rollout: Rollout, pool: Pool) -> bool:
    return all(own.replicas == own.replicas_alive for _, own in rollout.levels_of(pool))


def _blocks_drains(rollout: Rollout, pool: Pool) -> bool:
    layouts = (roster.by_level[rollout.level] for roster in rollout.rosters.values())
    most = max(layout.replicas.get(pool.name, 0) for layout in layouts)
    return not rollout.spare_labels and most > most_unavailable(rollout, pool)
