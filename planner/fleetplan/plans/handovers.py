"""Changes of level at which GPUs pass from one pool to another, with no room to start early."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fleetplan.plans.failures import loading_s
from fleetplan.plans.plan import Level, PlannedPeriod
from fleetplan.plans.words import counted
from fleetplan.scenario import Scenario
from fleetplan.scenario.levels import level_changes
from fleetplan.units import HOURS_PER_DAY


class Handover(NamedTuple):
    gpus: int
    period: str
    hour: int
    starting_s: float


def handovers(scenario: Scenario, period: PlannedPeriod) -> Iterator[Handover]:
    grouping = [level.hours for level in period.levels]
    for hour, pair in level_changes(grouping).items() if grouping else ():
        before, after = (period.levels[number] for number in pair)
        if gpus := _gpus_lacking(scenario, before, after):
            gib = max(
                pool.memory.weights_gib * pool.replica_gpus / pool.nodes_per_replica
                for pool in after.pools
            )
            yield Handover(gpus, period.period, hour, loading_s(scenario.resilience, gib))


def handover_cautions(scenario: Scenario, periods: Sequence[PlannedPeriod]) -> Iterator[str]:
    found = [handover for period in periods for handover in handovers(scenario, period)]
    if worst := max(found, key=lambda handover: handover.gpus, default=None):
        yield (
            f"at some changes of level, GPUs pass from one pool to another: at most "
            f"{counted(worst.gpus, 'GPU')}, at {worst.hour % HOURS_PER_DAY:02}:00 in "
            f"{worst.period}. The new replicas cannot start until the old have left, so one of "
            f"the pools is short for {worst.starting_s / 60:.0f} minutes or more, and may miss its "
            "limits; `fleetplan export` gives the times. With day.levels: 1 that never happens"
        )


def _gpus_lacking(scenario: Scenario, before: Level, after: Level) -> int:
    """To run the pools of both levels at once, on the nodes of both."""
    lacking = 0
    for node_type in scenario.node_types:
        first, second = (
            Counter(
                {pool.name: pool.gpus for pool in level.pools if pool.node_type == node_type.name}
            )
            for level in (before, after)
        )
        nodes = max(level.nodes.get(node_type.name, 0) for level in (before, after))
        lacking += max((first | second).total() - nodes * node_type.gpus, 0)
    return lacking
