"""How many replicas a drain or a rollout may take from a pool."""

from itertools import starmap

from fleetplan.deployment.rollout import Rollout
from fleetplan.plans.failures import replicas_alive
from fleetplan.plans.fleet import Pool
from fleetplan_solvers.fleet import Cover


def least_available(rollout: Rollout, pool: Pool) -> int:
    """The most replicas that the pool must keep at any level."""
    return max(starmap(_kept, rollout.levels_of(pool)))


def most_unavailable(rollout: Rollout, pool: Pool) -> int:
    """The replicas that the pool can spare at every level."""
    return min(
        at_level.replicas - _kept(level, at_level) for level, at_level in rollout.levels_of(pool)
    )


def _kept(rollout: Rollout, pool: Pool) -> int:
    """Where the plan has nodes for upgrades, a drain may not use up the cover for a failure."""
    if nodes := rollout.scenario.resilience.upgrade_nodes:
        return replicas_alive(pool.name, rollout.period.placement, Cover(nodes=nodes))
    if rollout.spare_labels:
        return pool.replicas - 1  # They go to a spare one by one.
    return pool.replicas_alive
