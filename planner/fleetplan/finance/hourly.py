"""Hourly offers as lots: one for each level, and one for each rise from a level to the next."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fleetplan.finance.lots import Lot
from fleetplan.plans.failures import loading_s
from fleetplan.plans.money import HourlyUse
from fleetplan.scenario.levels import Hours, level_changes
from fleetplan.scenario.offers import USUAL_READY_MINUTES
from fleetplan.units import HOURS_PER_QUARTER, HOURS_PER_WEEK, SECONDS_PER_HOUR, SECONDS_PER_MINUTE

WEEKS_PER_QUARTER = HOURS_PER_QUARTER / HOURS_PER_WEEK


def hourly_lots(whole: Lot, grouping: Sequence[Hours], weights_gib: float) -> Iterator[Lot]:
    """The lots that replace a whole quarter's lot. `weights_gib` is the most that a node reads."""
    assert whole.offer
    stated = whole.offer.ready_minutes
    ready_s = SECONDS_PER_MINUTE * (USUAL_READY_MINUTES if stated is None else stated)
    lead_s = round(ready_s + loading_s(whole.scenario.resilience, weights_gib))

    def paid_for(hours_a_week: float, level: int, level_before: int | None = None) -> Lot:
        return replace(
            whole,
            rate=whole.rate * hours_a_week / HOURS_PER_WEEK,
            hours=hours_a_week * WEEKS_PER_QUARTER,
            level=level,
            level_before=level_before,
            levels=len(grouping),
            lead_s=lead_s,
        )

    for level, hours in enumerate(grouping):
        yield paid_for(len(hours), level)
    for (before, level), times in Counter(level_changes(grouping).values()).items():
        yield paid_for(times * lead_s / SECONDS_PER_HOUR, level, before)


def hourly_use(taken: Sequence[tuple[Lot, int]]) -> HourlyUse:
    """How an hourly order is used, from the lots of one offer in one quarter."""
    first, _ = taken[0]
    serving = {lot.level: count for lot, count in taken if not lot.is_a_start}
    return HourlyUse(
        nodes_by_level=tuple(serving.get(level, 0) for level in range(first.levels)),
        lead_s=first.lead_s,
        node_hours=sum(lot.hours * count for lot, count in taken),
        starting_node_hours=sum(lot.hours * count for lot, count in taken if lot.is_a_start),
    )
