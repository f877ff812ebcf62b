"""How soon a loss is noticed, by vllm-router's health checks and by Kubernetes.

The router checks one replica after another, so each silent replica delays the checks of the others.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from fleetplan.errors import Problem
from fleetplan.plans.failures import failure_alone, fullest_node_gib, loading_s, replicas_alive
from fleetplan.plans.fleet import Layout, Pool
from fleetplan.plans.words import counted
from fleetplan.scenario import Resilience
from fleetplan.scenario.policy import USUAL_DETECTION_S

INTERVAL_S = 1  # The router takes whole seconds, so this is its least.
MOST_FAILURES = 3  # This is the router's default.
LONGEST_TIMEOUT_S = 5  # So is this.
ANSWER_S = 0.01  # Assumed: what a live engine takes to answer a check, on average.
# Kubernetes lets a node be silent for 50 s. It looks every 5 s, and takes a look each to see the
# last heartbeat, to mark the node and to taint it. The last 5 s are for making the new pods.
NODE_MARKED_S = 70
NODE_UNREADY_S = 60  # Its pods leave their Services as soon as it is marked.
BETWEEN_NODES_S = 10  # It taints lost nodes one by one, at its --node-eviction-rate.
FIELD = "resilience.detection_s"


@dataclass(frozen=True)
class Loss:
    """The failure that silences most of a pool."""

    pool: str
    replicas: int
    silent: int


@dataclass(frozen=True)
class HealthCheck:
    """A replica is dropped once `failures` checks in a row have had no answer in time."""

    failures: int
    timeout_s: int

    def worst_s(self, loss: Loss) -> float:
        """The loss comes just after a round of checks. Rounds then follow without a pause."""
        round_s = loss.silent * self.timeout_s + loss.replicas * ANSWER_S
        return math.ceil(round(10 * (INTERVAL_S + self.failures * round_s), 6)) / 10


SHARPEST = HealthCheck(failures=1, timeout_s=1)


def loss_of(pool: str, resilience: Resilience, placement: Sequence[Layout]) -> Loss:
    replicas = sum(layout.replicas_of(pool) for layout in placement)
    alive = replicas_alive(pool, placement, failure_alone(resilience))
    return Loss(pool, replicas, replicas - alive)


def detection_s(resilience: Resilience, placement: Sequence[Layout]) -> float:
    """The scenario's time, or the least that this fleet's routers achieve if that is longer."""
    asked_s = USUAL_DETECTION_S if resilience.detection_s == "auto" else resilience.detection_s
    checked_s = map(SHARPEST.worst_s, _losses(resilience, placement))
    return max([asked_s, _lost_worker_s(resilience, placement), *checked_s])


def replaced_s(resilience: Resilience, placement: Sequence[Layout], weights_gib: float) -> float:
    """The time from a failure until a replacement has read these weights and serves."""
    further_nodes = max(failure_alone(resilience).nodes - 1, 0)
    moved_s = resilience.reschedule_s + further_nodes * BETWEEN_NODES_S
    begins_s = max(moved_s, detection_s(resilience, placement))
    return begins_s + loading_s(resilience, weights_gib)


def cold_start_s(
    resilience: Resilience, placement: Sequence[Layout], pools: Sequence[Pool]
) -> float | None:
    """The time until a cold spare has taken the fullest node's place."""
    if resilience.spare != "cold" or not pools:
        return None
    gib = {pool.name: pool.memory.weights_gib * pool.replica_gpus for pool in pools}
    return round(replaced_s(resilience, placement, fullest_node_gib(placement, gib)))


def health_check(loss: Loss, within_s: float, most_failures: int = MOST_FAILURES) -> HealthCheck:
    """Of the checks that are quick enough, the one that is most patient with a busy engine."""
    settings = product(range(1, most_failures + 1), range(1, LONGEST_TIMEOUT_S + 1))
    quick = (
        check for setting in settings if (check := HealthCheck(*setting)).worst_s(loss) <= within_s
    )
    return max(
        quick, key=lambda candidate: (candidate.failures * candidate.timeout_s, candidate.failures)
    )


def detection_problems(
    resilience: Resilience, placements: Sequence[Sequence[Layout]] = ()
) -> Iterator[Problem]:
    """With no placements yet, a time is too short only if no fleet at all could achieve it."""
    if resilience.detection_s == "auto":
        return
    losses = [loss for placement in placements for loss in _losses(resilience, placement)]
    worst = max(losses, key=SHARPEST.worst_s, default=Loss("a pool", 1, 1))
    if (least_s := SHARPEST.worst_s(worst)) > resilience.detection_s:
        caveat = "" if losses else "; each further replica that fails with it adds a second"
        yield Problem(
            f"no health check achieves {resilience.detection_s:g} s: the router checks replicas "
            f"one after another, and takes up to {least_s:g} s when a failure silences "
            f"{counted(worst.silent, 'replica')} of {worst.pool}",
            field=FIELD,
            fix=f"set it to auto, or to {least_s:g} or more{caveat}",
        )
    least_s = max((_lost_worker_s(resilience, placement) for placement in placements), default=0)
    if least_s > resilience.detection_s:
        yield Problem(
            f"no health check achieves {resilience.detection_s:g} s: a replica that has lost one "
            f"of its nodes answers checks until it is stopped, after {least_s:g} s",
            field=FIELD,
            fix=f"set it to auto, or to {least_s:g} or more; or shorten resilience.reschedule_s",
        )


def _lost_worker_s(resilience: Resilience, placement: Sequence[Layout]) -> float:
    """A replica's first node answers checks while it waits for a lost one, for 300 s in vLLM.

    So the routers drop the replica only when it is stopped, to be started elsewhere.
    """
    is_wide = any(layout.nodes_per_replica > 1 and layout.count for layout in placement)
    return resilience.reschedule_s if is_wide and failure_alone(resilience).nodes else 0


def _losses(resilience: Resilience, placement: Sequence[Layout]) -> list[Loss]:
    pools = dict.fromkeys(name for layout in placement for name in layout.replicas)
    return [loss_of(pool, resilience, placement) for pool in pools]
