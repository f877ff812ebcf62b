"""Where Kubernetes cannot do what the plan counts on."""

from collections.abc import Iterator
from itertools import starmap

from fleetplan.deployment.kubernetes.disruption import most_unavailable
from fleetplan.deployment.kubernetes.engine_pods import EnginePod
from fleetplan.deployment.kubernetes.manifests import engine_pods
from fleetplan.deployment.rollout import Rollout
from fleetplan.plans.detection import NODE_MARKED_S, cold_start_s
from fleetplan.plans.fleet import Pool
from fleetplan.plans.words import duration_words


def cluster_warnings(rollout: Rollout) -> Iterator[str]:
    yield from _disruption_warnings(rollout)
    yield from _cold_spare_warnings(engine_pods(rollout))
    if (asked_s := rollout.scenario.resilience.reschedule_s) < NODE_MARKED_S:
        yield (
            f"Kubernetes takes up to {NODE_MARKED_S} s to move a lost node's replicas, and the "
            f"plan allows {asked_s:g}; shorten its --node-monitor-grace-period by the difference"
        )
    planned_s, real_s = rollout.period.cold_start_s, kubernetes_cold_start_s(rollout)
    if planned_s and real_s and real_s > planned_s:
        yield f"a cold spare serves after {real_s:,.0f} s, where this plan says {planned_s:,.0f}"


def kubernetes_cold_start_s(rollout: Rollout) -> float | None:
    """It is worked out again, since a plan of 1.0.0 leaves out the time that Kubernetes takes."""
    periods, resilience = (level.period for level in rollout.levels), rollout.scenario.resilience
    starts_s = (cold_start_s(resilience, period.placement, period.pools) for period in periods)
    return max(filter(None, starts_s), default=None)


def _disruption_warnings(rollout: Rollout) -> Iterator[str]:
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
    return all(
        at_level.replicas == at_level.replicas_alive for _, at_level in rollout.levels_of(pool)
    )


def _blocks_drains(rollout: Rollout, pool: Pool) -> bool:
    layouts = (node_group.by_level[rollout.level] for node_group in rollout.node_groups.values())
    most = max(layout.replicas.get(pool.name, 0) for layout in layouts)
    return not rollout.spare_labels and most > most_unavailable(rollout, pool)


def _cold_spare_warnings(pods: list[EnginePod]) -> Iterator[str]:
    for pod in (pod for pod in pods if pod.group.is_wide and pod.rollout.spare_labels):
        yield (
            f"a cold spare joins {pod.group.pool.name} only once the lost node is tainted "
            "node.kubernetes.io/out-of-service, and its replica's other pods have stopped, which "
            f"takes up to {duration_words(pod.grace_s)}; the plan counts neither wait"
        )
