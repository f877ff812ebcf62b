"""When each group of replicas is asked for, when it serves, and when it leaves.

New replicas start ahead of their level. Where they need GPUs that others hold, the two are swapped,
and for those minutes every other replica of both levels runs.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetplan.deployment.kubernetes.engine_pods import EnginePod
from fleetplan.deployment.kubernetes.replica_groups import (
    ReplicaGroup,
    gpus_per_node,
    replica_groups,
)
from fleetplan.deployment.rollout import Rollout
from fleetplan.deployment.routing.gateway import changing_routes
from fleetplan.deployment.schedule.clock import Minutes, Span, minutes_in, minutes_of, spans_of
from fleetplan.plans.failures import fullest_node_gib, loading_s
from fleetplan.plans.fleet import Pool
from fleetplan.plans.handovers import replicas_needed
from fleetplan.scenario.levels import deadlines_of, level_changes
from fleetplan.units import HOURS_PER_WEEK, MINUTES_PER_HOUR, MINUTES_PER_WEEK, SECONDS_PER_MINUTE

POLLING_S = 10  # between KEDA's looks at the clock
ROUTES_MINUTES = 2  # Assumed: for a CronJob's pod to start, and the gateway to follow its patch.


class Shift(NamedTuple):
    """One stretch for which a group runs, in minutes of the week."""

    asked: int
    ready: int
    end: int


@dataclass(frozen=True)
class Change:
    """What happens between one level and the next."""

    swapped: frozenset[str]
    """The labels of the nodes that cannot hold both levels' replicas."""
    swap: Span
    """From when the first of those replicas leave until the last of the new ones serve."""


@dataclass(frozen=True)
class Timetable:
    rollout: Rollout

    @cached_property
    def groups(self) -> list[ReplicaGroup]:
        return list(replica_groups(self.rollout))

    @cached_property
    def scheduled(self) -> list[ReplicaGroup]:
        return [group for group in self.groups if group.is_scheduled]

    @cached_property
    def lingering_minutes(self) -> int:
        """Replicas stay for as long as the last level's routes may send to them."""
        return ROUTES_MINUTES if changing_routes(self.rollout) else 0

    @cached_property
    def changes(self) -> dict[int, Change]:
        """The changes of level, by the hour of the week."""
        pairs = level_changes([level.demand.hours for level in self.rollout.levels])
        return {hour: self._change(hour, *pair) for hour, pair in pairs.items()}

    def running(self, group: ReplicaGroup) -> Minutes:
        return minutes_in(Span(shift.asked, shift.end) for shift in self._shifts(group))

    def ready(self, group: ReplicaGroup) -> Minutes:
        return minutes_in(Span(shift.ready, shift.end) for shift in self._shifts(group))

    def serving(self, pool: Pool) -> NDArray[np.int_]:
        """The pool's replicas that are ready, in each minute."""
        replicas = np.zeros(MINUTES_PER_WEEK, int)
        for group in self.groups:
            if group.pool.name == pool.name:
                replicas[self.ready(group)] += group.replicas
        return replicas

    def needed(self, pool: Pool, hour: int) -> int:
        """The replicas that the pool needs in an hour of the week."""
        rollout = self.rollout
        running = rollout.levels[rollout.level_of_hour[hour]].pools.get(pool.name)
        planned = rollout.plan.periods[rollout.number]
        if not running:
            return 0
        return replicas_needed(rollout.scenario, rollout.quarter.demand, planned, running, hour)

    def can_wait(self, pool: Pool) -> bool:
        return pool.bands.keys() <= deadlines_of(self.rollout.scenario).keys()

    def lead_s(self, label: str) -> float:
        """The time from asking for an hourly node until its replicas serve."""
        node_type, quarter = self.rollout.layouts[label].node_type, self.rollout.period.period
        orders = (
            o for o in self.rollout.plan.orders if (o.node_type, o.period) == (node_type, quarter)
        )
        return max(
            [self._start_s(label), *(order.hourly.lead_s for order in orders if order.hourly)]
        )

    def _start_s(self, label: str) -> float:
        """The time that a node's replicas take to load, at the level with the most weights."""
        pools = self.rollout.period.pools
        gib = {pool.name: pool.memory.weights_gib * pool.replica_gpus for pool in pools}
        most = fullest_node_gib(self.rollout.node_groups[label].by_level, gib)
        return loading_s(self.rollout.scenario.resilience, most)

    def _leaving_s(self, label: str) -> int:
        return max(self._graces_s[name] for name in self.rollout.layouts[label].replicas)

    @cached_property
    def _graces_s(self) -> dict[str, int]:
        by_pool = {group.pool.name: group for group in self.groups}
        return {name: EnginePod(self.rollout, group).grace_s for name, group in by_pool.items()}

    def _shifts(self, group: ReplicaGroup) -> Iterator[Shift]:
        if not group.is_scheduled:
            yield Shift(0, 0, MINUTES_PER_WEEK)
            return
        hours = (hour for level in group.levels for hour in self.rollout.levels[level].demand.hours)
        for start, end in spans_of(minutes_of(hours)):
            asked, ready = self._arrival(group, start // MINUTES_PER_HOUR)
            yield Shift(
                start + asked, start + ready, end + self._departure(group, end // MINUTES_PER_HOUR)
            )

    def _arrival(self, group: ReplicaGroup, hour: int) -> tuple[int, int]:
        """When it is asked for and when it serves, in minutes from that hour."""
        change, node_group = self.changes[hour], self.rollout.node_groups[group.label]
        if group.label in change.swapped:
            # A pod that waits takes the GPUs as they are freed, unless it could take a spare's, or
            # pinned ones that are still in use.
            is_held_back = group.pinned_gpus or self.rollout.spare_labels
            waiting_s = self._leaving_s(group.label) if is_held_back else 0
            return change.swap.start + math.ceil(waiting_s / SECONDS_PER_MINUTE), change.swap.end
        before = self.rollout.level_of_hour[hour - 1]
        is_new = node_group.is_hourly and not node_group.by_level[before].replicas
        lead_s = self.lead_s(group.label) if is_new else self._start_s(group.label)
        ready = min(change.swap.start, 0)
        return ready - _minutes(lead_s), ready

    def _departure(self, group: ReplicaGroup, hour: int) -> int:
        change = self.changes[hour % HOURS_PER_WEEK]
        if group.label in change.swapped:
            return change.swap.start
        return max(change.swap.end, self.lingering_minutes)

    def _change(self, hour: int, before: int, after: int) -> Change:
        either = [group for group in self.groups if {before, after} & {*group.levels}]
        swapped = frozenset(
            label
            for label in self.rollout.node_groups
            if not self._fit([group for group in either if group.label == label])
        )
        if not swapped:
            return Change(swapped, Span(0, 0))
        length = max(_minutes(self._leaving_s(label) + self._start_s(label)) for label in swapped)
        serving = [g for g in either if g.label not in swapped or {before, after} <= {*g.levels}]
        # The hour that misses them least gives way, or else that of the lighter level.
        if (self._lack(hour - 1, serving), -before) < (self._lack(hour, serving), -after):
            return Change(swapped, Span(-length, 0))
        return Change(swapped, Span(self.lingering_minutes, self.lingering_minutes + length))

    def _fit(self, groups: list[ReplicaGroup]) -> bool:
        """Whether one node can hold its part of all these groups at once."""
        pinned = [gpu for group in groups for gpu in group.pinned_gpus]
        used = sum(group.on_each_node * gpus_per_node(group.pool) for group in groups)
        has_room = not groups or used <= self.rollout.node_type(groups[0].pool).gpus
        return has_room and len(set(pinned)) == len(pinned)

    def _lack(self, hour: int, serving: list[ReplicaGroup]) -> float:
        """The largest share of its replicas that a pool is short of, unless its work can wait."""
        ready: Counter[str] = Counter()
        for group in serving:
            ready[group.pool.name] += group.replicas
        needs = {
            p.name: self.needed(p, hour) for p in self.rollout.period.pools if not self.can_wait(p)
        }
        return max([0, *(1 - ready[name] / needed for name, needed in needs.items() if needed)])


def _minutes(seconds: float) -> int:
    """Cron has no seconds, and KEDA may notice the minute late."""
    return math.ceil((seconds + POLLING_S) / SECONDS_PER_MINUTE)
