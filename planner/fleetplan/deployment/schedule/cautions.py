"""Where the schedule differs from the plan: pools that a swap leaves short, and further nodes."""

from collections import Counter
from collections.abc import Iterator
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from fleetplan.deployment.schedule.clock import Minutes, times_words
from fleetplan.deployment.schedule.timetable import Timetable
from fleetplan.plans.failures import cover_of, replicas_alive
from fleetplan.plans.fleet import Pool
from fleetplan.plans.words import counted, duration_words
from fleetplan.scenario.profiles import WEEK
from fleetplan.units import MINUTES_PER_HOUR


def schedule_warnings(timetable: Timetable) -> Iterator[str]:
    for pool in timetable.rollout.period.pools if timetable.scheduled else ():
        yield from _swap_warnings(timetable, pool)
    yield from _further_nodes(timetable)
    rollout = timetable.rollout
    if rollout.spare_labels and (hourly := rollout.hourly_labels):
        lead = duration_words(max(map(timetable.lead_s, hourly)))
        yield f"cold spares stand in only for the base; a lost hourly node is back after {lead}"


def hourly_node_hours(timetable: Timetable) -> float:
    """Those of a week, from when each node is asked for until its replicas are told to leave."""
    minutes = 0
    for label in timetable.rollout.hourly_labels:
        held = [timetable.running(group) for group in timetable.groups if group.label == label]
        minutes += timetable.rollout.layouts[label].count * np.any(held, axis=0).sum()
    return minutes / MINUTES_PER_HOUR


def _swap_warnings(timetable: Timetable, pool: Pool) -> Iterator[str]:
    serving = timetable.serving(pool)
    needed = np.repeat([timetable.needed(pool, hour) for hour in WEEK], MINUTES_PER_HOUR)
    if (short := serving < needed).any():
        worst = min(np.flatnonzero(short), key=lambda minute: serving[minute] / needed[minute])
        words = (
            f"while GPUs pass between pools ({times_words(short)}), {pool.name} has as few as "
            f"{serving[worst]} of the {counted(int(needed[worst]), 'replica')} that it needs"
        )
        if timetable.can_wait(pool):
            lost = (needed - serving)[short].sum() / needed.sum()
            yield f"{words}. That is {lost:.1%} of the week's work, which its queue must make up"
        else:
            harm = "may miss its limits" if serving[worst] else "fails every request"
            yield f"{words}, and {harm} then; planned with day.levels: 1, no GPU changes pools"
    if (uncovered := (_surviving(timetable, pool) < needed) & ~short).any():
        yield (
            f"while GPUs pass between pools ({times_words(uncovered)}), {pool.name} is not covered "
            "against a failure"
        )


def _surviving(timetable: Timetable, pool: Pool) -> NDArray[np.int_]:
    """What the worst failure would leave of its ready replicas, in each minute."""
    rollout = timetable.rollout
    groups = [group for group in timetable.groups if group.pool.name == pool.name]

    def alive(is_ready: Minutes) -> int:
        held = dict.fromkeys(rollout.layouts, 0)
        for group in compress(groups, is_ready):
            held[group.label] += group.on_each_node
        placement = [
            layout.model_copy(update={"replicas": {pool.name: held[label]}})
            for label, layout in rollout.layouts.items()
        ]
        return replicas_alive(pool.name, placement, cover_of(rollout.scenario.resilience))

    by_minute = np.transpose([timetable.ready(group) for group in groups])
    states, state_of_minute = np.unique(by_minute, axis=0, return_inverse=True)
    return np.array([alive(state) for state in states])[state_of_minute]


def _further_nodes(timetable: Timetable) -> Iterator[str]:
    """A base node cannot change its zone with the level, and a cold spare is held all day."""
    rollout, further = timetable.rollout, Counter[str]()
    for number, level in enumerate(rollout.period.levels):
        held = Counter(dict.fromkeys(rollout.spare_labels, rollout.scenario.resilience.count))
        for node_group in rollout.node_groups.values():
            if (layout := node_group.by_level[number]).replicas or not node_group.is_hourly:
                held[layout.node_type] += layout.count
        further |= held - Counter(level.nodes)
    for name, count in further.items():
        yield (
            f"at some levels the schedule holds {counted(count, 'node')} of {name} more than the "
            "plan pays for, since a spare or a base node cannot change its part with the hour"
        )
